package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
)

type reportOptions struct{ survey }

func newReportCommand(env *environment) *cobra.Command {
	o := &reportOptions{survey{environment: env}}
	cmd := &cobra.Command{
		Use:   "report [-n NAMESPACE | -A]",
		Short: "Show what a stalled rollout or an apply would do to each HPA's count",
		Long: `Show what a stalled rollout or an apply would do to each HPA's count, worst first. It works on any
cluster, with or without the Scalebridge server, and changes nothing.

A rollout's extra pods can raise the count, which brings more extra pods. It follows that loop to its
end at the present load, without the rollout guard (UNGUARDED) and with it (GUARDED). The extra CPU
and memory are the requests of the replicas between the two.`,
		Example: `  # The whole cluster
  kubectl scalebridge report -A

  # One namespace, for a script
  kubectl scalebridge report -n shop -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Report on every HPA in the cluster.")
	o.output.addFlag(cmd)
	return cmd
}

func (o *reportOptions) run(ctx context.Context) error {
	facts, err := o.gather(ctx, "")
	if err != nil {
		return err
	}
	items := make([]diagnose.Exposure, len(facts))
	for i := range facts {
		items[i] = diagnose.Expose(facts[i])
	}
	totals := diagnose.Rank(items)
	switch {
	case o.output != formatText:
		return o.output.print(o.Out, map[string]any{"items": items, "totals": totals})
	case len(items) == 0:
		return nil
	default:
		return printExposures(o.Out, items, totals)
	}
}

func printExposures(out io.Writer, items []diagnose.Exposure, totals diagnose.Totals) error {
	table := printers.GetNewTabWriter(out)
	fmt.Fprintln(table, "NAMESPACE\tNAME\tREPLICAS\tUNGUARDED\tGUARDED\tEXTRA CPU\tEXTRA MEMORY\tAPPLIES RESET\tPROTECTED")
	var notes strings.Builder
	for _, e := range items {
		fmt.Fprintln(table, strings.Join([]string{e.Namespace, e.Name, cell(e.Replicas), cell(e.Unguarded), cell(e.Guarded),
			cell(e.ExtraCPU), cell(e.ExtraMemory), cell(e.AppliesReset), protectedCell(e.Protections)}, "\t"))
		if len(e.Unknown) > 0 {
			fmt.Fprintf(&notes, "  %s/%s: %s\n", e.Namespace, e.Name, printable(strings.Join(e.Unknown, "; ")))
		}
	}
	fmt.Fprintf(table, "\nKnown to inflate: %d of %s, %d of them unprotected. Known to be reset by applies: %d.\n",
		totals.Inflating, diagnose.Plural(totals.HPAs, "HPA"), totals.Unprotected, totals.AppliesReset)
	fmt.Fprintf(table, "Total extra replicas: %s, CPU: %s, memory: %s.\n", cell(totals.ExtraReplicas), cell(totals.ExtraCPU), cell(totals.ExtraMemory))
	if totals.Unprotected+totals.AppliesReset > 0 {
		fmt.Fprintln(table, "For the remedy: kubectl scalebridge explain hpa/NAME -n NAMESPACE")
	}
	if totals.Unknown > 0 {
		fmt.Fprintf(table, "\nUnknown, of %s:\n%s", diagnose.Plural(totals.Unknown, "HPA"), &notes)
	}
	return table.Flush()
}

// protectedCell leaves out what nobody has asked for.
func protectedCell(protections []diagnose.Protection) string {
	var parts []string
	for _, p := range protections {
		switch {
		case p.Works == nil:
			parts = append(parts, p.Name+": unknown")
		case !p.Unasked():
			parts = append(parts, fmt.Sprintf("%s: %s (%s)", p.Name, cell(p.Works), printable(p.Reason)))
		}
	}
	switch {
	case len(parts) == 0:
		return "no (no label)"
	case !slices.ContainsFunc(protections, func(p diagnose.Protection) bool { return p.Works != nil }):
		return "unknown"
	}
	return strings.Join(parts, ", ")
}

func cell[T any](value *T) string {
	if value == nil {
		return "unknown"
	}
	switch value := any(value).(type) {
	case *bool:
		return map[bool]string{true: "yes", false: "no"}[*value]
	case fmt.Stringer:
		return value.String()
	}
	return fmt.Sprint(*value)
}
