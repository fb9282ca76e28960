package simulator

import (
	"slices"
	"testing"

	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

// sample is how many scenarios of a set a test runs. make bench-guard runs more, and other ones.
const sample = 72

func TestARolloutCostsLittleMoreThanNone(t *testing.T) {
	t.Parallel()
	all := runAll(t, Draw, 0, sample)
	if waste, overload := all.mean(outcome.extraWaste), all.mean(outcome.extraOverload); waste > 100 || overload > 7 || all.stocksExtraWaste() < 500 {
		t.Errorf("waste is the twin's %+.0f, and stock's %+.0f; overload is the ideal's %+.1f", waste, all.stocksExtraWaste(), overload)
	}
	for _, o := range all {
		if o.Rollout.Strategy == None && o.guarded.Overload > o.stock.Overload+Period {
			t.Errorf("seed %d has no rollout, and costs %+v beside stock's %+v", o.seed, o.guarded, o.stock)
		}
	}
}

func TestRaisingUnaskedCostsLittleWaste(t *testing.T) {
	t.Parallel()
	all := runAll(t, drawRaises, 0, sample)
	if waste, overload := all.mean(outcome.extraWaste), all.mean(outcome.extraOverload); waste > 100 || overload > 3 {
		t.Errorf("waste is the twin's %+.0f, and overload the ideal's %+.1f", waste, overload)
	}
}

func leavesAFifthOfStocksWaste(t *testing.T, draw func(uint64) Scenario) {
	t.Helper()
	if all := runAll(t, draw, 0, sample); all.mean(outcome.extraWaste) > all.stocksExtraWaste()/5 {
		t.Errorf("waste is the twin's %+.0f, and stock's %+.0f", all.mean(outcome.extraWaste), all.stocksExtraWaste())
	}
}

func TestStartupCPULeavesLittleWaste(t *testing.T) {
	t.Parallel()
	leavesAFifthOfStocksWaste(t, DrawFlatStartup)
}

// Stock's runaway, and the twin's, hide every later step of a ramp. The guard has to grant each in time.
func TestARampIsFollowedWhilePodsWarmUp(t *testing.T) {
	t.Parallel()
	ramps := func(seed uint64) Scenario {
		// A rollout whose pods never serve silences any HPA.
		for s := DrawWarmup(seed); ; s = DrawWarmup(seed) {
			if s.LoadName == "ramp" && s.Rollout.Fault == Healthy {
				return s
			}
			seed += sample + 1
		}
	}
	if overload := runAll(t, ramps, 0, sample/2).mean(outcome.extraOverload); overload > 10 {
		t.Errorf("overload is the ideal's %+.1f", overload)
	}
}

func TestRealTrafficLeavesLittleWaste(t *testing.T) {
	t.Parallel()
	all := recordings(t)
	if len(all) == 0 {
		t.Skip("SCALEBRIDGE_TRACES names no directory of recorded traffic")
	}
	leavesAFifthOfStocksWaste(t, func(seed uint64) Scenario { return DrawTraffic(seed, all) })
}

func TestADoublingAfterARolloutIsServedSoon(t *testing.T) {
	t.Parallel()
	if delay := runAll(t, DrawDoubling, 0, sample/2).mean(outcome.extraDelay); delay > 45 {
		t.Errorf("it takes %+.1f seconds more than in the twin", delay)
	}
}

func TestNoRolloutMovesTheCountOfAMetricThatIgnoresLoad(t *testing.T) {
	t.Parallel()
	var inflated int
	for seed := range uint64(sample) {
		s := draw(seed, func(m Metric) bool { return m.Total == 0 })
		if counts := guarded(t, s).Counts(); !slices.Equal(counts, []int32{s.Replicas}) {
			t.Errorf("seed %d: went through %v", seed, counts)
		}
		if slices.Max(Stock(s).Counts()) > s.Replicas {
			inflated++
		}
	}
	if inflated < sample/10 {
		t.Errorf("of %d stock runs %d were inflated, so the simulator does not show the fault", sample, inflated)
	}
}

func TestAPendingPodLowersOnlyTheStockCount(t *testing.T) {
	s := Draw(0)
	s.Replicas, s.HPA = 7, hpa.Controller{Min: 2, Max: 20, Window: 300}
	s.Metrics = []Metric{{Source: Memory, Target: 85, Each: 75}}
	s.Rollout = Rollout{Strategy: Rolling, Fault: NeverScheduled, Unavailable: 1, Pause: s.End}
	if stock, ours := Stock(s).Counts(), guarded(t, s).Counts(); slices.Min(stock) > 3 || !slices.Equal(ours, []int32{7}) {
		t.Errorf("stock went through %v, and guarded through %v", stock, ours)
	}
}
