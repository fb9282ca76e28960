package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/pkg/cli/internal/diagnose"
	"scalebridge.dev/scalebridge/pkg/cli/internal/gather"
)

// survey is what the commands share that only look at HPAs.
type survey struct {
	*environment
	allNamespaces bool
	output        outputFormat
	// clients are set by gather. Their namespace is empty for all.
	clients *clients
}

// gather reads one HPA or, without a name, all. It tells a person if there is none.
func (s *survey) gather(ctx context.Context, name string) ([]*diagnose.Facts, error) {
	c, err := s.connect()
	if err != nil {
		return nil, err
	}
	s.clients = c
	where := " in namespace " + c.namespace
	if s.allNamespaces {
		c.namespace, where = metav1.NamespaceAll, ""
	}
	progress := newProgress(s.ErrOut)
	facts, err := gather.Facts(ctx, c.config, gather.Scope{Namespace: c.namespace, Name: name, Progress: progress.show})
	progress.clear()
	if err == nil && len(facts) == 0 && s.output == formatText {
		fmt.Fprintf(s.ErrOut, "No HPAs found%s.\n", where)
	}
	return facts, err
}

type explainOptions struct{ survey }

func newExplainCommand(env *environment) *cobra.Command {
	o := &explainOptions{survey{environment: env}}
	cmd := &cobra.Command{
		Use:   "explain [hpa/NAME] [-n NAMESPACE | -A]",
		Short: "Say why an HPA is not scaling, and how to mend it",
		Long: `Say why a HorizontalPodAutoscaler is not scaling, and how to mend it. It works on any cluster,
with or without the Scalebridge server, and changes nothing.

It walks the chain that the HPA depends on: reference, discovery, scale, selector, pods, requests,
metrics, arithmetic, bounds, guard and writers, and marks the first link that is broken.

It exits with 0 if all is well, 1 if there are findings, and 2 if it could not look.`,
		Example: `  # One HPA
  kubectl scalebridge explain hpa/web -n shop

  # A table of the whole cluster
  kubectl scalebridge explain -A

  # The same, for a script
  kubectl scalebridge explain -A -o json`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.completeFrom(listHPANames),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Check every HPA in the cluster, and print a table.")
	o.output.addFlag(cmd)
	return cmd
}

func (o *explainOptions) run(ctx context.Context, args []string) error {
	if len(args) == 1 && (args[0] == "hpa" || args[0] == "hpas") {
		args = nil
	}
	name, err := hpaName(args)
	if err != nil {
		return err
	}
	if name != "" && o.allNamespaces {
		return errors.New("an HPA cannot be found by name across all namespaces; use -n NAMESPACE")
	}
	facts, err := o.gather(ctx, name)
	if err != nil && (name == "" || !apierrors.IsNotFound(err)) {
		return err
	}
	reports := make([]diagnose.Report, len(facts))
	for i := range facts {
		reports[i] = diagnose.Judge(facts[i])
	}
	// An HPA may be missing because KEDA could not make it.
	reports = diagnose.JudgeScalers(reports, gather.Scalers(ctx, o.clients.dynamic, gather.Scope{Namespace: o.clients.namespace, Name: name}))
	if err != nil && len(reports) == 0 {
		return err
	}

	switch {
	case o.output != formatText && name != "":
		err = o.output.print(o.Out, reports[0])
	case o.output != formatText:
		err = o.output.print(o.Out, map[string][]diagnose.Report{"items": reports})
	case len(reports) == 0:
	case o.allNamespaces:
		err = printTable(o.Out, reports)
	default:
		err = printTrees(o.Out, reports)
	}
	if err != nil {
		return err
	}
	return verdict(reports)
}

// verdict lets findings outweigh what could not be seen, since they are certain.
func verdict(reports []diagnose.Report) error {
	unknown := 0
	for _, report := range reports {
		if len(report.Findings()) > 0 {
			return errFindings
		}
		if report.Status == diagnose.Unknown {
			unknown++
		}
	}
	if unknown > 0 {
		return fmt.Errorf("%s could not be checked to the end", plural(unknown, "HPA"))
	}
	return nil
}
