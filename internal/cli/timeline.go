package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/component-base/term"

	"scalebridge.dev/scalebridge/internal/cli/gather"
	"scalebridge.dev/scalebridge/internal/cli/timeline"
)

type timelineOptions struct {
	survey
	since time.Duration
}

// past is the output of timeline.
type past struct {
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Target    string           `json:"target"`
	Replicas  *int32           `json:"replicas"`
	Since     metav1.Time      `json:"since"`
	Entries   []timeline.Entry `json:"entries"`
	Sources   []gather.Reach   `json:"sources"`
}

func newTimelineCommand(env *environment) *cobra.Command {
	o := &timelineOptions{survey: survey{environment: env}}
	cmd := &cobra.Command{
		Use:   "timeline hpa/NAME [--since 1h]",
		Short: "Show when an HPA's count changed, who changed it, and why",
		Long: `Show when an HPA's count changed, who changed it, and why. It works on any cluster, with or without
the Scalebridge server, and changes nothing.

It merges the counts that were stored, the HPA's reasons, rollouts, and all that Scalebridge did. An HPA
reports success also for a write that was held, so such a write is shown as asked for. It ends by saying
how far back each source reaches: a cluster keeps Events for about an hour.`,
		Example: `  # Why did the count change a moment ago?
  kubectl scalebridge timeline hpa/web -n shop

  # All that is left of the last day, for a script
  kubectl scalebridge timeline hpa/web -n shop --since 24h -o json`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.completeFrom((*clients).hpaResource, "hpa/"),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	cmd.Flags().DurationVar(&o.since, "since", time.Hour, "How far back to look, such as 30m or 24h.")
	o.output.addFlag(cmd)
	return cmd
}

func (o *timelineOptions) run(ctx context.Context, args []string) error {
	name, err := hpaName(args)
	switch {
	case err != nil:
		return err
	case name == "":
		return errors.New("name the HPA: hpa/NAME")
	case o.since <= 0:
		return fmt.Errorf("--since is %s; give a time above 0, such as 30m or 24h", o.since)
	}
	all, err := o.read(ctx, name)
	if err != nil {
		return err
	}
	sources, reaches := o.gatherer.Past(ctx, all[0])
	entries, ref := timeline.Build(sources), sources.HPA.Spec.ScaleTargetRef
	p := past{
		Namespace: o.namespace, Name: name, Target: ref.Kind + "/" + ref.Name, Replicas: sources.Replicas,
		Since: metav1.NewTime(sources.Now.Add(-o.since).Truncate(time.Second)), Sources: reaches,
	}
	if p.Entries = timeline.Since(entries, p.Since.Time); o.output != formatText {
		return o.output.print(o.Out, p)
	}
	columns := 0
	if printers.IsTerminal(o.Out) {
		columns, _, _ = term.TerminalSize(o.Out)
		columns = cmp.Or(columns, 80)
	}
	return p.print(o.Out, entries, sources.Now, columns)
}

// print draws a chart of all the entries if it is told the terminal's columns.
func (p *past) print(out io.Writer, all []timeline.Entry, now time.Time, columns int) error {
	clock := func(t time.Time) string {
		if t = t.In(now.Location()); t.Format(time.DateOnly) != now.Format(time.DateOnly) {
			return t.Format(time.DateTime)
		}
		return t.Format(time.TimeOnly)
	}
	fmt.Fprintf(out, "hpa/%s in %s scales %s, whose count is %s. Times are in %s.\n\n", p.Name, p.Namespace, printable(p.Target), cell(p.Replicas), now.Format("MST"))
	const margin, widest = 12, 60
	if width := min(columns-margin, widest); width > margin {
		// A workload of ten minutes would otherwise be a sliver.
		start := p.Since.Time
		if len(all) > 0 && all[0].Time.After(start) && all[0].Time.Time.Before(now) {
			start = all[0].Time.Time
		}
		if lines := timeline.Chart(all, p.Replicas, start, now, width); lines != nil {
			indent := strings.Index(lines[0], "│")
			fmt.Fprintf(out, "%s\n%*s %-*s%s\n\n", strings.Join(lines, "\n"), indent, "", width-len("now"), clock(start), "now")
		}
	}

	table := printers.GetNewTabWriter(out)
	if len(p.Entries) == 0 {
		fmt.Fprintf(table, "Nothing is on record since %s.\n", clock(p.Since.Time))
	} else {
		fmt.Fprintln(table, "TIME\tCOUNT\tBY\tWHAT")
	}
	for _, e := range p.Entries {
		what := e.Message
		if e.Reason != "" && e.Reason != timeline.ReasonRescale && e.Reason != timeline.ByManager {
			what = strings.TrimSuffix(e.Reason+": "+what, ": ")
		}
		if e.Reason == timeline.ByManager {
			what = cmp.Or(what, "it wrote the workload then")
		}
		if e.LastTime != nil {
			what += fmt.Sprintf(" (%d times, until %s)", e.Times, clock(e.End()))
		}
		by := map[timeline.Type]string{timeline.Stored: "not on record"}[e.Type]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", clock(e.Time.Time), countCell(e), printable(cmp.Or(e.By, by)), printable(what))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nHow far back the sources reach:")
	for _, source := range p.Sources {
		switch {
		case source.Error != "":
			fmt.Fprintf(out, "  %s: could not look: %s\n", source.Name, printable(source.Error))
		case source.Since == nil:
			fmt.Fprintf(out, "  %s: none (%s)\n", source.Name, source.Limit)
		default:
			fmt.Fprintf(out, "  %s: to %s (%s)\n", source.Name, clock(source.Since.Time), source.Limit)
		}
	}
	return nil
}

func countCell(e timeline.Entry) string {
	show := func(count *int32) string {
		if count == nil {
			return "?"
		}
		return fmt.Sprint(*count)
	}
	switch e.Type {
	case timeline.Stored:
		return show(e.From) + " -> " + show(e.To)
	case timeline.Asked:
		if e.Asked == nil {
			return "kept"
		}
		return "asked " + show(e.Asked)
	case timeline.Rollout:
		return "rollout"
	}
	return ""
}
