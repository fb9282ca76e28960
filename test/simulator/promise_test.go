package simulator_test

import (
	"slices"
	"testing"

	"scalebridge.dev/scalebridge/test/simulator"
	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

// scenarios are the first of those that make bench-guard runs. ARGS=-trace=SEED shows one.
const scenarios = 540

func TestTheGuardIsNoWorseThanStockButForTheNamedCauses(t *testing.T) {
	t.Parallel()
	// The most scenarios in a thousand that may be worse by over a period. Any other cause is a failure.
	slower := map[simulator.Cause]int{
		simulator.HeadStart: 60, simulator.Drift: 25, simulator.Tolerance: 12, simulator.HeldIncrease: 6, simulator.Price: 6,
	}
	costlier := map[simulator.Cause]int{simulator.Drift: 8, simulator.HeldDecrease: 6}

	var stock, guarded simulator.Cost
	slowerSeeds, costlierSeeds := map[simulator.Cause][]uint64{}, map[simulator.Cause][]uint64{}
	for seed := range uint64(scenarios) {
		s := simulator.Draw(seed)
		c := simulator.Compare(s)
		stock.Add(c.Stock)
		guarded.Add(c.Guarded)
		slowerSeeds[c.Slower], costlierSeeds[c.Costlier] = append(slowerSeeds[c.Slower], seed), append(costlierSeeds[c.Costlier], seed)
		if s.Rollout.Strategy == simulator.None && c.Slower+c.Costlier != "" {
			t.Errorf("seed %d has no rollout, and the guard does worse: %+v", seed, c)
		}
	}
	within := func(measure string, seeds map[simulator.Cause][]uint64, allowed map[simulator.Cause]int) {
		for cause, seeds := range seeds {
			if cause != "" && len(seeds)*1000 > allowed[cause]*scenarios {
				t.Errorf("%s in too many scenarios, because %s: seeds %v", measure, cause, seeds)
			}
		}
	}
	within("longer above target", slowerSeeds, slower)
	within("more waste", costlierSeeds, costlier)
	if 2*guarded.Wasted > stock.Wasted || guarded.Above-stock.Above > simulator.Period*scenarios {
		t.Errorf("want half the waste, for at most one period more above target in the mean: stock %+v, guarded %+v", stock, guarded)
	}
}

func TestNoRolloutMovesTheCountOfAMetricThatIgnoresLoad(t *testing.T) {
	t.Parallel()
	var runs, runaways int
	for seed := range uint64(scenarios) {
		s := simulator.Draw(seed)
		if len(s.Metrics) > 1 || s.Metrics[0].Total > 0 {
			continue
		}
		if counts := simulator.Guarded(s).Counts(); !slices.Equal(counts, []int32{s.Replicas}) {
			t.Errorf("seed %d: went through %v", seed, counts)
		}
		counts := simulator.Stock(s).Counts()
		if runs++; slices.Max(counts) >= 2*s.Replicas {
			runaways++
		}
	}
	if runaways < runs/10 {
		t.Errorf("of %d stock runs %d doubled, so the simulator does not show the fault", runs, runaways)
	}
}

func TestAPendingPodLowersOnlyTheStockCount(t *testing.T) {
	s := simulator.Draw(0)
	s.Replicas, s.HPA = 7, hpa.Controller{Min: 2, Max: 20, Window: 300}
	s.Metrics = []simulator.Metric{{Source: simulator.Memory, Target: 85, Each: 75}}
	s.Rollout = simulator.Rollout{Strategy: simulator.Rolling, Fault: simulator.NeverScheduled, Unavailable: 1, Pause: s.End}
	if stock, guarded := simulator.Stock(s).Counts(), simulator.Guarded(s).Counts(); slices.Min(stock) > 3 || !slices.Equal(guarded, []int32{7}) {
		t.Errorf("stock went through %v, and guarded through %v", stock, guarded)
	}
}
