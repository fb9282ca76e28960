package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A goal is what a figure must reach, and what it aims at.
type goal struct {
	must, aim float64
	atLeast   bool
}

func atLeast(must, aim float64) goal { return goal{must, aim, true} }
func atMost(must, aim float64) goal  { return goal{must, aim, false} }

func (g goal) verdict(value float64) string {
	meets := func(bar float64) bool {
		if g.atLeast {
			return value >= bar
		}
		return value <= bar
	}
	switch {
	case !meets(g.must):
		return "MISSED"
	case g.aim != g.must && meets(g.aim):
		return "aim met"
	default:
		return "met"
	}
}

type score struct {
	measure string
	value   float64
	goal    goal
}

func (b *bench) score(measure string, value float64, g goal) {
	b.scorecard = append(b.scorecard, score{measure, value, g})
}

func (b *bench) printScorecard() {
	if len(b.scorecard) == 0 {
		return
	}
	fmt.Print("\n## Against the goals\n\n")
	t := table{{"MEASURE", "RESULT", "MUST", "AIM", ""}}
	for _, s := range b.scorecard {
		t.add("%s\t%.3g\t%g\t%g\t%s", s.measure, s.value, s.goal.must, s.goal.aim, s.goal.verdict(s.value))
	}
	t.print()
}

// A table is rows of cells, the first of which is the heading.
type table [][]string

// add appends a row whose cells are separated by tabs.
func (t *table) add(format string, args ...any) {
	*t = append(*t, strings.Split(fmt.Sprintf(format, args...), "\t"))
}

func (t table) print() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range t {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // There is nowhere to report a broken standard output.
}

// progress goes to standard error, so that standard output is the report alone.
func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, time.Now().Format(time.TimeOnly)+" "+format+"\n", args...)
}

// quantile returns the least value that the fraction q of them do not exceed.
func quantile[T cmp.Ordered](values []T, q float64) T {
	rank := int(math.Ceil(q * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

func median[T cmp.Ordered](values []T) T { return quantile(values, 0.5) }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
