// Command bench compares the stock HPA with the guarded one over seeded scenarios.
package main

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"text/tabwriter"

	"scalebridge.dev/scalebridge/test/simulator"
)

func main() {
	scenarios := flag.Uint64("scenarios", 3600, "How many scenarios to run.")
	seed := flag.Int64("trace", -1, "Print the two runs of this seed instead.")
	flag.Parse()
	// The heap is tiny, so the collector would otherwise run all the time.
	debug.SetGCPercent(2000)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	if *seed >= 0 {
		trace(out, simulator.Draw(uint64(*seed)))
		return
	}
	compare(out, *scenarios)
	price(out, *scenarios/18+1)
}

type total struct {
	runs, better   int
	stock, guarded simulator.Cost
	// undisturbed is the stock HPA under the same load, with no rollout.
	undisturbed simulator.Cost
}

// class is the scenarios in which the guard is worse for one cause.
type class struct {
	excess []int
	worst  uint64
	shapes map[string]int
}

func compare(out io.Writer, scenarios uint64) {
	totals, classes := map[string]total{}, map[string]class{}
	worse := func(name string, seed uint64, shape string, excess int) {
		c := classes[name]
		if c.shapes == nil {
			c.shapes = map[string]int{}
		}
		if len(c.excess) == 0 || excess > slices.Max(c.excess) {
			c.worst = seed
		}
		c.excess = append(c.excess, excess)
		c.shapes[shape]++
		classes[name] = c
	}
	for seed := range scenarios {
		s := simulator.Draw(seed)
		c, undisturbed := simulator.Compare(s), simulator.Undisturbed(s)
		for _, row := range []string{s.ShapeName, "total", "load: " + s.LoadName, "metric: " + s.MetricsName} {
			t := totals[row]
			t.runs++
			t.stock.Add(c.Stock)
			t.guarded.Add(c.Guarded)
			t.undisturbed.Add(undisturbed)
			if c.Stock.Above-c.Guarded.Above > s.Period {
				t.better++
			}
			totals[row] = t
		}
		if c.Slower != "" {
			worse("seconds above target: "+string(c.Slower), seed, s.ShapeName, c.Guarded.Above-c.Stock.Above)
		}
		if c.Costlier != "" {
			worse("pod-seconds wasted: "+string(c.Costlier), seed, s.ShapeName, c.Guarded.Wasted-c.Stock.Wasted)
		}
	}

	rows := append(slices.Clone(simulator.Shapes), "total")
	for _, row := range slices.Sorted(maps.Keys(totals)) {
		if !slices.Contains(rows, row) {
			rows = append(rows, row)
		}
	}
	fmt.Fprintln(out, "Mean of a scenario\tscenarios\tpod-seconds wasted: stock\tguarded\tno rollout\tseconds above target: stock\tguarded\tno rollout")
	for _, row := range rows {
		t := totals[row]
		mean := func(sum int) float64 { return float64(sum) / float64(t.runs) }
		fmt.Fprintf(out, "%s\t%d\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f\n", row, t.runs,
			mean(t.stock.Wasted), mean(t.guarded.Wasted), mean(t.undisturbed.Wasted), mean(t.stock.Above), mean(t.guarded.Above), mean(t.undisturbed.Above))
	}
	fmt.Fprintf(out, "\nThe guard is above target for over a period less in %d scenarios.\n", totals["total"].better)
	fmt.Fprintln(out, "\nWorse by more than a period\tscenarios\tmedian\tworst\tits seed\tby shape")
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		c := classes[name]
		fmt.Fprintf(out, "%s\t%d\t+%d\t+%d\t%d\t", name, len(c.excess), median(c.excess), slices.Max(c.excess), c.worst)
		for _, shape := range slices.Sorted(maps.Keys(c.shapes)) {
			fmt.Fprintf(out, "%s: %d; ", shape, c.shapes[shape])
		}
		fmt.Fprintln(out)
	}
}

func price(out io.Writer, scenarios uint64) {
	var excess, atRest []int
	for seed := range scenarios {
		s := simulator.DrawPrice(seed)
		c := simulator.Compare(s)
		excess, atRest = append(excess, c.Guarded.Above-c.Stock.Above), append(atRest, simulator.Undisturbed(s).Above)
	}
	fmt.Fprintf(out, "\nLoad rises while surge pods hide it (%d scenarios): a median of %+d seconds above target, and %+d at worst.\n", scenarios, median(excess), slices.Max(excess))
	fmt.Fprintf(out, "With no rollout, the same rise keeps the stock HPA above target for a median of %d.\n", median(atRest))
}

func median(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }

// trace prints the steps at which something changes.
func trace(out io.Writer, s simulator.Scenario) {
	fmt.Fprintf(out, "%s; %s; %s\n%+v\n%+v\n%+v\nbehavior %+v, burn %.0f until %d s after ready\n",
		s.ShapeName, s.MetricsName, s.LoadName, s.Clocks, s.Rollout, s.Metrics, s.HPA.Behavior, s.Burn, s.BurnAfter)
	fmt.Fprintln(out, "time\tneeded\tstock\tserving\tbusiest\tasked\tguarded\tserving\tbusiest")
	stock, last := simulator.Stock(s), ""
	for i, g := range simulator.Guarded(s) {
		line := fmt.Sprintf("%d\t%d\t%d\t%.2f\t%d\t%d\t%d\t%.2f", g.Needed, stock[i].Count, stock[i].Serving, stock[i].Busiest, g.Asked, g.Count, g.Serving, g.Busiest)
		if line != last {
			fmt.Fprintf(out, "%d\t%s\n", i*s.Step, line)
		}
		last = line
	}
}
