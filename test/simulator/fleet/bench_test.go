package fleet

import (
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

var (
	hours   = flag.Int("hours", 0, "hours to simulate of each trace, for TestBenchmark; 0 skips it")
	median  = flag.Duration("median", 30*time.Second, "the median length of a job")
	seed    = flag.Uint64("seed", 1, "the seed of the first run")
	backlog = flag.Bool("backlog", false, "scale on the jobs that wait, in place of those that wait or run")
	traces  = flag.String("traces", os.Getenv("SCALEBRIDGE_TRACES"), "a directory of recorded traffic, in place of the one beside the checkout")
	only    = flag.String("only", "", "beside stock, run only the setups whose names contain this")
)

const traceInterval = 15 * time.Second

var (
	stock  = setup{name: "stock"}
	heeds  = setup{name: "busy, and heeds the mark", labelled: true, declares: true, heedsMark: true}
	setups = []setup{
		stock,
		{name: "the label alone", labelled: true},
		{name: "busy-above, scraped every 60 s", labelled: true, scrape: time.Minute},
		{name: "busy-above, scraped every 15 s", labelled: true, scrape: 15 * time.Second},
		{name: "busy", labelled: true, declares: true},
		heeds,
	}
)

func TestMain(m *testing.M) {
	// The heap is tiny, so the collector would otherwise run all the time.
	debug.SetGCPercent(1000)
	m.Run()
}

// arrivalsIn returns the requests in each interval of a trace.
func arrivalsIn(t *testing.T, trace string) (arrivals []int) {
	dir := *traces
	if dir == "" {
		dir = clustertest.Testdata(t, "traces")
	}
	rows, err := csv.NewReader(strings.NewReader(clustertest.ReadFile(t, filepath.Join(dir, trace+".csv")))).ReadAll()
	clustertest.Must(t, err)
	for _, row := range rows[1:] {
		n, err := strconv.Atoi(row[1])
		clustertest.Must(t, err)
		arrivals = append(arrivals, n)
	}
	return arrivals
}

// TestBenchmark is `make bench-scale-in`. Each setup gets the same jobs.
func TestBenchmark(t *testing.T) {
	if *hours == 0 {
		t.Skip("run make bench-scale-in")
	}
	metric := (*queue).load
	if *backlog {
		metric = (*queue).backlog
	}
	totals := make([]outcome, len(setups))
	for _, trace := range []string{"nasa-http-1995-07-12-to-14", "azure-llm-2023-conversation", "azure-llm-2023-code"} {
		// A long trace is run in one piece, and a short one again and again.
		arrivals, perHour := arrivalsIn(t, trace), int(time.Hour/traceInterval)
		arrivals = arrivals[:min(len(arrivals), *hours*perHour)]
		outcomes := make([]outcome, len(setups))
		for run := range uint64(max(*hours*perHour/len(arrivals), 1)) {
			jobs := jobsOf(arrivals, traceInterval, *median, *seed+run)
			for i, s := range setups {
				if s == stock || strings.Contains(s.name, *only) {
					outcomes[i].add(work(t, s, metric, jobs, *seed+run))
				}
			}
		}
		show(t, trace, outcomes)
		for i := range totals {
			totals[i].add(outcomes[i])
		}
	}
	show(t, "all traces", totals)
}

func show(t *testing.T, title string, outcomes []outcome) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s, %d jobs\tkilled\tper 1,000\tof stock's\tzone skew\tpod-seconds\tmore than stock\twait for a worker\n", title, outcomes[0].jobs)
	for i, o := range outcomes {
		if o.jobs > 0 {
			fmt.Fprintf(table, "%s\t%d\t%.2f\t%.0f%%\t%.2f\t%.0f\t%+.1f%%\t%.1f s\n", setups[i].name, o.killed, 1000*float64(o.killed)/float64(o.jobs),
				100*float64(o.killed)/float64(outcomes[0].killed), o.skewSeconds/o.duration, o.podSeconds, 100*(o.podSeconds/outcomes[0].podSeconds-1), o.queueSeconds/float64(o.jobs))
		}
	}
	clustertest.Must(t, table.Flush())
}

func TestAWorkerThatDeclaresItselfLosesNoJob(t *testing.T) {
	var waves []int
	for i := range 240 {
		waves = append(waves, 5+i%60)
	}
	jobs := jobsOf(waves, traceInterval, time.Minute, 1)
	without, with := work(t, stock, (*queue).load, jobs, 1), work(t, heeds, (*queue).load, jobs, 1)
	if without.killed == 0 || with.killed > 0 || with.podSeconds > 1.1*without.podSeconds {
		t.Errorf("stock gives %+v, and safe scale-in %+v", without, with)
	}
}
