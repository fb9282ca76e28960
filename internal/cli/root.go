// Package cli holds the commands of the kubectl plugin.
package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"scalebridge.dev/scalebridge/internal/version"
)

// The exit codes, which are those of diff and grep: 1 is an answer, and 2 is trouble.
const (
	exitOK       = 0
	exitFindings = 1
	exitFailure  = 2
)

// errFindings ends a command that has already printed what it found.
var errFindings = errors.New("there are findings")

// environment is what all commands share.
type environment struct {
	genericiooptions.IOStreams
	flags *genericclioptions.ConfigFlags
	args  []string
}

// Run runs the plugin with a command line that begins with the program's name, and returns the exit code.
func Run(ctx context.Context, commandLine []string, streams genericiooptions.IOStreams) int {
	args := append([]string{}, commandLine[1:]...)
	// kubectl asks a program of this name for a plugin's completions, so a link to the plugin will do.
	if strings.HasPrefix(filepath.Base(commandLine[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := newRootCommand(&environment{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true), args: args})
	root.SetArgs(args)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitOK
	case errors.Is(err, errFindings):
		return exitFindings
	default:
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(streams.ErrOut, "error:", strings.TrimRight(line, "\n"))
		}
		return exitFailure
	}
}

func newRootCommand(env *environment) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-scalebridge",
		Short: "Find out why a HorizontalPodAutoscaler is not scaling, and mend it",
		Long: `Find out why a HorizontalPodAutoscaler is not scaling, and mend it.

hold and unhold need the Scalebridge server, and adopt its API. try and migrate need no cluster.
The rest work on any cluster.`,
		Example: `  # Check every HPA in the cluster
  kubectl scalebridge explain -A

  # Put the rollout guard in front of one, and take it away again
  kubectl scalebridge adopt hpa/web
  kubectl scalebridge release hpa/web`,
		Version:       version.Get(),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl scalebridge"},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetUsageTemplate(usageTemplate(root))
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetIn(env.In)
	root.SetOut(env.Out)
	root.SetErr(env.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	env.flags.AddFlags(root.PersistentFlags())
	root.AddCommand(
		newExplainCommand(env),
		newReportCommand(env),
		newTimelineCommand(env),
		newAdoptCommand(env),
		newReleaseCommand(env),
		newHoldCommand(env),
		newUnholdCommand(env),
		newProfileCommand(env),
		newTryCommand(env),
		newMigrateCommand(env),
		newCutoverCommand(env),
		newPrepareUninstallCommand(env),
		newVersionCommand(env),
		newOptionsCommand(env),
	)
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", env.completeFrom((*clients).namespaceResource, "")))
	return root
}

// usageTemplate leaves kubectl's twenty flags to the options command, as kubectl's own help does.
func usageTemplate(root *cobra.Command) string {
	return strings.NewReplacer(
		"{{if .HasAvailableLocalFlags}}", "{{if and .HasParent .HasAvailableLocalFlags}}",
		"{{if .HasAvailableInheritedFlags}}", "{{if false}}",
	).Replace(root.UsageTemplate()) + "\nUse \"kubectl scalebridge options\" for the flags of kubectl that apply to all commands.\n"
}

func newOptionsCommand(env *environment) *cobra.Command {
	return &cobra.Command{
		Use:   "options",
		Short: "List the flags of kubectl that apply to all commands",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprint(env.Out, cmd.InheritedFlags().FlagUsages()) },
	}
}

func newVersionCommand(env *environment) *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the plugin's version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if output != formatText {
				return output.print(env.Out, map[string]string{"version": version.Get()})
			}
			_, err := fmt.Fprintln(env.Out, version.Get())
			return err
		},
	}
	output.addFlag(cmd)
	return cmd
}
