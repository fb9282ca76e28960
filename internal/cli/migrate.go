package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/cli/manifest"
	"scalebridge.dev/scalebridge/internal/cli/migrate"
)

// buildsOnlyFlag makes migrate print the notes of migrate.CompareBuilds as JSON, and write no file.
const buildsOnlyFlag = "compare-builds-only"

type migrateOptions struct {
	*environment
	paths                          []string
	to, registry                   string
	recursive, inPlace, buildsOnly bool
	output                         outputFormat
	hooks                          migrate.Hooks
}

func newMigrateCommand(env *environment) *cobra.Command {
	o := &migrateOptions{environment: env}
	cmd := &cobra.Command{
		Use:   "migrate -f FILE|DIR|-",
		Short: "Mend old DeploymentConfig manifests, or turn them into Deployments",
		Long: `Mend old DeploymentConfig manifests, or turn them into Deployments. No cluster is needed.

By default, DeploymentConfigs that say "apiVersion: v1" and stale references of autoscalers get
the right apiVersion. Everything else stays as it was.

With --to deployment, each DeploymentConfig becomes a Deployment whose pods have the same labels,
autoscalers are pointed at it, and pre and post hooks become Jobs. Whatever has no equivalent is
listed on standard error. To replace a config that is running, use cutover.

Kustomize's patches and references are mended too, and --in-place lists whatever a kustomization
builds differently afterwards. Templates and Helm charts are left alone.`,
		Example: `  # Apply manifests that were written for OpenShift 3
  kubectl scalebridge migrate -f app.yaml | kubectl apply -f -

  # Mend a directory where it is
  kubectl scalebridge migrate -f manifests/ --in-place

  # Leave DeploymentConfigs behind
  kubectl scalebridge migrate -f . --to deployment --in-place --hooks argocd`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.paths, "filename", "f", nil, "A file, a directory, or - for standard input. May be repeated.")
	flags.BoolVarP(&o.recursive, "recursive", "R", true, "Also read the directories inside a directory.")
	flags.StringVar(&o.to, "to", "deploymentconfig", "The kind to write: deploymentconfig or deployment.")
	flags.BoolVar(&o.inPlace, "in-place", false, "Rewrite the files that change, in their own encoding, instead of printing.")
	flags.StringVar(&o.registry, "image-stream-registry", "", "With --to deployment: give containers with an ImageChange trigger the image REGISTRY/NAMESPACE/NAME:TAG.")
	flags.BoolVar(&o.buildsOnly, buildsOnlyFlag, false, "")
	cobra.CheckErr(flags.MarkHidden(buildsOnlyFlag))
	addHooksFlag(cmd, &o.hooks)
	o.output.addFlag(cmd)
	completeWith(cmd, "to", "deploymentconfig", "deployment")
	cmd.MarkFlagsMutuallyExclusive("in-place", "output")
	return cmd
}

func addHooksFlag(cmd *cobra.Command, hooks *migrate.Hooks) {
	cmd.Flags().Var(hooks, "hooks", "What pre and post hooks become beside a Deployment: a plain job, one annotated for helm or argocd, or none.")
	completeWith(cmd, "hooks", migrate.HookStyles...)
}

func (o *migrateOptions) run(ctx context.Context) error {
	options := migrate.Options{ImageStreamRegistry: o.registry, Namespace: *o.flags.Namespace, Hooks: o.hooks}
	switch strings.TrimSuffix(strings.ToLower(o.to), "s") {
	case "deployment":
		options.ToDeployment = true
	case "deploymentconfig", "dc":
	default:
		return fmt.Errorf("--to must be deploymentconfig or deployment, not %q", o.to)
	}
	switch {
	case len(o.paths) == 0:
		return errors.New("name the manifests with -f FILE, -f DIR, or -f - for standard input")
	case o.inPlace && slices.Contains(o.paths, manifest.Stdin):
		return errors.New("--in-place cannot rewrite standard input; name a file or a directory")
	case o.registry != "" && !options.ToDeployment:
		return errors.New("--image-stream-registry needs --to deployment; for DeploymentConfigs it is a flag of the server")
	case o.hooks != "" && !options.ToDeployment:
		return errors.New("--hooks needs --to deployment; a DeploymentConfig keeps its hooks")
	}

	files, err := manifest.LoadSources(o.paths, o.recursive, !o.inPlace, o.In)
	if err != nil {
		return err
	}
	result := migrate.Run(files, options)
	if o.buildsOnly {
		changes, err := migrate.CompareBuilds(o.paths, files, options)
		return cmp.Or(err, json.NewEncoder(o.Out).Encode(changes))
	}
	if o.inPlace {
		changes, err := o.compareBuilds(ctx)
		if err != nil {
			return err
		}
		result.Warnings = append(result.Warnings, changes...)
	}
	if err := o.write(files); err != nil {
		return err
	}
	for _, note := range result.Notes {
		fmt.Fprintln(o.ErrOut, note)
	}
	for _, warning := range result.Warnings {
		o.warn("%s", warning)
	}
	verb := "Mended"
	if options.ToDeployment {
		verb = "Converted"
	}
	fmt.Fprintf(o.ErrOut, "%s %s and %s.\n", verb, diagnose.Plural(result.Configs, "DeploymentConfig"), diagnose.Plural(result.References, "reference"))
	return nil
}

// compareBuilds runs kustomize in a process of its own, since nothing else keeps its notices off standard error.
func (o *migrateOptions) compareBuilds(ctx context.Context) (changes []migrate.Note, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var stderr strings.Builder
	child := exec.CommandContext(ctx, self, append([]string{"--" + buildsOnlyFlag + "=true"}, o.args...)...)
	child.Stderr = &stderr
	output, err := child.Output()
	if err != nil {
		return nil, fmt.Errorf("comparing what the kustomizations build: %w\n%s", err, &stderr)
	}
	err = json.Unmarshal(output, &changes)
	return changes, err
}

func (o *migrateOptions) write(files []*manifest.File) error {
	switch {
	case o.inPlace:
		for _, file := range files {
			if !file.Changed() {
				continue
			}
			if err := file.Save(); err != nil {
				return err
			}
			fmt.Fprintln(o.Out, file.Name, "rewritten")
		}
		return nil
	case o.output != formatText:
		var objects []any
		for _, file := range files {
			for _, document := range file.Documents {
				if !document.Top().Exists() {
					continue
				}
				data, err := document.Top().JSON()
				if err != nil {
					return err
				}
				objects = append(objects, json.RawMessage(data))
			}
		}
		return o.output.printObjects(o.Out, objects...)
	}
	text, err := manifest.Join(files)
	if err != nil {
		return err
	}
	_, err = io.WriteString(o.Out, text)
	return err
}
