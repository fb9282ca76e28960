package simulator

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"testing"
	"text/tabwriter"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

var (
	scenarios = flag.Uint64("scenarios", 0, "How many scenarios of each set TestBenchmark runs.")
	firstSeed = flag.Uint64("first-seed", 300_000, "The first of its seeds. The rules were tuned on those below 300000.")
	setNames  = flag.String("sets", "", "A regular expression for the sets to run.")
	traces    = flag.String("traces", os.Getenv("SCALEBRIDGE_TRACES"), "A directory of recorded traffic. Without it, that set is skipped.")
	detail    = flag.Bool("detail", false, "Add a row for each rollout, metric and load.")
	traceSeed = flag.Int64("trace", -1, "Print the runs of this seed instead.")
)

func TestMain(m *testing.M) {
	// The last handler pauses by the real time of the previous error, which a fake clock takes for decades.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
	// The heap is tiny, so the collector would otherwise run all the time.
	debug.SetGCPercent(1000)
	m.Run()
}

// A set is a kind of scenario.
type set struct {
	name string
	draw func(seed uint64) Scenario
}

func drawRaises(seed uint64) Scenario {
	s := Draw(seed)
	s.Raises = true
	return s
}

// recordings is empty if there is no such directory.
func recordings(t *testing.T) []Traffic {
	if *traces == "" {
		return nil
	}
	all, err := ReadTraffic(*traces)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// outcome is one scenario, run in the four ways.
type outcome struct {
	Scenario
	seed                        uint64
	twin, ideal, stock, guarded Cost
	// delay is how much longer than the twin the guarded workload takes to serve a load that has doubled.
	delay int
}

func (o outcome) extraWaste() int    { return o.guarded.Waste - o.twin.Waste }
func (o outcome) extraOverload() int { return o.guarded.Overload - o.ideal.Overload }

type outcomes []outcome

func runAll(t *testing.T, draw func(uint64) Scenario, first, n uint64) (all outcomes) {
	for seed := first; seed < first+n; seed++ {
		s := draw(seed)
		twin, ours := Twin(s), guarded(t, s)
		all = append(all, outcome{
			s, seed, twin.Cost(s.Step), Ideal(s, twin).Cost(s.Step), Stock(s).Cost(s.Step), ours.Cost(s.Step), timeToServe(s, ours) - timeToServe(s, twin),
		})
	}
	return all
}

// timeToServe returns for how long a load that is at least double overloads the workload.
func timeToServe(s Scenario, t Trace) (seconds int) {
	for i, m := range t {
		if s.Load(i*s.Step) >= 2 && m.Overloaded() {
			seconds += s.Step
		}
	}
	return seconds
}

func (o outcome) extraDelay() int { return o.delay }

func (all outcomes) mean(of func(outcome) int) (mean float64) {
	for _, o := range all {
		mean += float64(of(o)) / float64(len(all))
	}
	return mean
}

// standardError is that of the mean.
func (all outcomes) standardError(of func(outcome) int) float64 {
	var squares float64
	mean := all.mean(of)
	for _, o := range all {
		deviation := float64(of(o)) - mean
		squares += deviation * deviation
	}
	return math.Sqrt(squares / float64(max(1, len(all)*(len(all)-1))))
}

func (all outcomes) stocksExtraWaste() float64 {
	return all.mean(func(o outcome) int { return o.stock.Waste - o.twin.Waste })
}

// TestBenchmark is make bench-guard.
func TestBenchmark(t *testing.T) {
	if *scenarios == 0 {
		t.Skip("make bench-guard runs it")
	}
	sets := []set{
		{"mixed", Draw}, {"raises", drawRaises}, {"slow metrics", DrawSlowMetrics},
		{"start-up", DrawStartup}, {"flat start-up", DrawFlatStartup}, {"annotation", DrawWarmup}, {"doubling", DrawDoubling},
	}
	if all := recordings(t); len(all) > 0 {
		sets = append(sets, set{"traces", func(seed uint64) Scenario { return DrawTraffic(seed, all) }})
	} else {
		fmt.Println("The set of real traffic is skipped: -traces names no directory of .csv files.")
	}
	wanted, err := regexp.Compile(*setNames)
	if err != nil {
		t.Fatalf("-sets: %v", err)
	}
	sets = slices.DeleteFunc(sets, func(s set) bool { return !wanted.MatchString(s.name) })
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	if *traceSeed >= 0 {
		for _, set := range sets {
			printRuns(t, out, set.draw(uint64(*traceSeed)))
		}
		return
	}

	results := make([]outcomes, len(sets))
	t.Run("sets", func(t *testing.T) {
		for i, set := range sets {
			t.Run(set.name, func(t *testing.T) {
				t.Parallel()
				results[i] = runAll(t, set.draw, *firstSeed, *scenarios)
			})
		}
	})
	fmt.Fprintln(out, "Means ± standard error\tscenarios\twaste: twin\tstock\tguarded\tof stock's\toverload: ideal\tstock\tguarded")
	for i, set := range sets {
		printMeans(out, set.name, results[i])
	}
	fmt.Fprintln(out, "\nThe price\toverloaded over a period longer than the ideal\tmedian\tworst\tseed\tmore waste than both twin and stock\tmedian\tworst\tseed")
	for i, set := range sets {
		fmt.Fprintf(out, "%s\t%s\t%s\n", set.name, price(results[i], Period, outcome.extraOverload),
			price(results[i], 0, func(o outcome) int { return o.guarded.Waste - max(o.twin.Waste, o.stock.Waste) }))
	}
	if i := slices.IndexFunc(sets, func(s set) bool { return s.name == "doubling" }); i >= 0 {
		fmt.Fprintln(out, "\nTime to serve a doubling, beyond the twin's\tmean\tover a period longer\tmedian\tworst\tseed")
		fmt.Fprintf(out, "doubling\t%+.1f ± %.1f\t%s\n", results[i].mean(outcome.extraDelay), results[i].standardError(outcome.extraDelay),
			price(results[i], Period, outcome.extraDelay))
	}
}

func printMeans(out io.Writer, name string, all outcomes) {
	rows := map[string]outcomes{name: all}
	for _, o := range all {
		if *detail {
			for _, class := range []string{"rollout: " + o.ShapeName, "metric: " + o.MetricsName, "load: " + o.LoadName, fmt.Sprint("in place: ", o.InPlace)} {
				rows[name+", "+class] = append(rows[name+", "+class], o)
			}
		}
	}
	for _, row := range slices.Sorted(maps.Keys(rows)) {
		all := rows[row]
		fmt.Fprintf(out, "%s\t%d\t%.0f\t%+.0f\t%+.0f ± %.0f\t%.0f%%\t%.1f\t%+.1f\t%+.1f ± %.1f\n", row, len(all),
			all.mean(func(o outcome) int { return o.twin.Waste }), all.stocksExtraWaste(),
			all.mean(outcome.extraWaste), all.standardError(outcome.extraWaste), 100*all.mean(outcome.extraWaste)/all.stocksExtraWaste(),
			all.mean(func(o outcome) int { return o.ideal.Overload }), all.mean(func(o outcome) int { return o.stock.Overload - o.ideal.Overload }),
			all.mean(outcome.extraOverload), all.standardError(outcome.extraOverload))
	}
}

// price describes the scenarios that lose more than a threshold.
func price(all outcomes, threshold int, loss func(outcome) int) string {
	worse := slices.DeleteFunc(slices.Clone(all), func(o outcome) bool { return loss(o) <= threshold })
	if len(worse) == 0 {
		return "0\t\t\t"
	}
	slices.SortStableFunc(worse, func(a, b outcome) int { return cmp.Compare(loss(a), loss(b)) })
	worst := worse[len(worse)-1]
	return fmt.Sprintf("%d\t%+d\t%+d\t%d", len(worse), loss(worse[len(worse)/2]), loss(worst), worst.seed)
}

// printRuns prints the steps at which something changes.
func printRuns(t *testing.T, out io.Writer, s Scenario) {
	fmt.Fprintf(out, "%s; %s; %s; in place: %t\n%+v\n%+v\n%+v\nbehavior %+v, burn %.0f until %d s after ready\n",
		s.ShapeName, s.MetricsName, s.LoadName, s.InPlace, s.Clocks, s.Rollout, s.Metrics, s.HPA.Behavior, s.Burn, s.BurnAfter)
	fmt.Fprintln(out, "time\tneeded\ttwin\tstock\tasked\tguarded\tserving\tbusiest\tin the ideal")
	twin, stock, last := Twin(s), Stock(s), ""
	ideal := Ideal(s, twin)
	for i, g := range guarded(t, s) {
		line := fmt.Sprintf("%d\t%d\t%d\t%d\t%d\t%d\t%.2f\t%.2f", g.Needed, twin[i].Count, stock[i].Count, g.Asked, g.Count, g.Serving, g.Busiest, ideal[i].Busiest)
		if line != last {
			fmt.Fprintf(out, "%d\t%s\n", i*s.Step, line)
		}
		last = line
	}
}
