package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"scalebridge.dev/scalebridge/internal/cli/cutover"
)

type cutoverOptions struct {
	*environment
	cutover.Cutover
	step   int32
	undo   bool
	dryRun dryRun
	output outputFormat
}

func newCutoverCommand(env *environment) *cobra.Command {
	o := &cutoverOptions{environment: env}
	cmd := &cobra.Command{
		Use:   "cutover dc/NAME",
		Short: "Replace a running DeploymentConfig with a Deployment, losing no ready pod",
		Long: `Replace a running DeploymentConfig with a Deployment, losing no ready pod.

It holds the autoscalers, starts the Deployment at the present count, and stops the config's pods
once the new ones are ready and their Services select them. Then it points the autoscalers at the
Deployment, and prints the manifest to commit. If the Deployment does not come up, it goes back.

After an interruption, run it again. It needs no Scalebridge server, so it works on OpenShift.`,
		Example: `  # See the steps, and whatever stands in their way
  kubectl scalebridge cutover dc/web --dry-run

  # Move two pods at a time, for a tight quota
  kubectl scalebridge cutover dc/web --step 2 > web.yaml

  # Go back to the config, and delete the Deployment
  kubectl scalebridge cutover dc/web --undo`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("step") {
				o.Step = &o.step
			}
			return o.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&o.step, "step", 0, "Run at most this many pods beyond the count. 0 moves all at once. Later runs keep it.")
	flags.BoolVar(&o.StopFirst, "stop-first", false, "Stop all old pods before a new one starts, which means downtime. Later runs keep it.")
	flags.BoolVar(&o.Overlap, "overlap", false, "Run old and new pods side by side, despite a ReadWriteOnce volume or a single pod with Recreate.")
	flags.BoolVar(&o.undo, "undo", false, "Move the pods and autoscalers back to the config, and delete the Deployment.")
	flags.DurationVar(&o.Timeout, "timeout", cutover.DefaultTimeout, "How long to wait without progress before going back.")
	addHooksFlag(cmd, &o.Hooks)
	o.dryRun.addFlag(cmd)
	o.output.addFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("stop-first", "step")
	cmd.MarkFlagsMutuallyExclusive("stop-first", "overlap")
	return cmd
}

func (o *cutoverOptions) run(ctx context.Context, args []string) error {
	resource, name, ok := objectArg(args, "dc")
	switch o.Name = name; {
	// The name is a label of the pods.
	case !ok || !isType(resource, "dc", "deploymentconfig", "deploymentconfigs") || len(validation.IsValidLabelValue(name)) > 0:
		return fmt.Errorf("%q is not one DeploymentConfig; write dc/NAME", strings.Join(args, " "))
	case o.step < 0:
		return errors.New("--step must not be negative")
	case o.Timeout <= 0:
		return errors.New("--timeout must be positive")
	}
	c, err := o.connect()
	if err != nil {
		return err
	}
	o.Kube, o.Dynamic, o.Namespace, o.FieldManager = c.kube, c.dynamic, c.namespace, fieldManager
	o.To, o.Rehearse = cutover.Deployment, o.dryRun != dryRunNone
	if o.undo {
		o.To = cutover.Config
	}
	if o.dryRun == dryRunServer {
		o.DryRun = o.dryRun.options()
	}
	o.Say = func(line string) { fmt.Fprintln(o.ErrOut, printable(line)+o.dryRun.suffix()) }
	o.Warn = func(line string) { o.warn("%s", printable(line)) }

	objects, err := o.Run(ctx)
	if err != nil {
		lines := strings.Split(err.Error(), "\n")
		for i, line := range lines {
			lines[i] = printable(line)
		}
		return errors.New(strings.Join(lines, "\n"))
	}
	if o.undo {
		o.Say("dc/" + o.Name + " has the pods and the autoscalers")
		return nil
	}
	o.Say(fmt.Sprintf("deployment/%s has the pods and the autoscalers. Commit this manifest, and delete dc/%[1]s when you no longer need --undo", o.Name))
	return o.output.printManifests(o.Out, objects...)
}
