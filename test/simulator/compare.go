package simulator

import (
	"maps"
	"math"
	"slices"
)

// Cost is what a run lost.
type Cost struct {
	// Wasted is the pod-seconds of the count above the need. A rollout's own extra pods are left out.
	Wasted int
	// Above is the seconds in which a serving pod was above target by more than the HPA's tolerance.
	Above int
}

// Add adds another run's cost.
func (c *Cost) Add(other Cost) { c.Wasted, c.Above = c.Wasted+other.Wasted, c.Above+other.Above }

func (t Trace) cost(step int) (c Cost) {
	for _, m := range t {
		c.Wasted += step * int(max(0, m.Count-m.Needed))
		if m.above() {
			c.Above += step
		}
	}
	return c
}

// Undisturbed returns what the stock HPA loses under a scenario's load when nothing is rolled out.
func Undisturbed(s Scenario) Cost {
	s.Rollout = Rollout{}
	return Stock(s).cost(s.Step)
}

// Cause says why the guard did worse than the HPA alone.
type Cause string

// The causes of more time above target. Each is a way in which stock came to have more replicas.
const (
	HeadStart    Cause = "stock had more replicas than the load needed"
	Tolerance    Cause = "the guard kept to the HPA's tolerance, which extra pods make stock ignore"
	Price        Cause = "surge pods hid a rise in load"
	HeldIncrease Cause = "the guard held an increase during an overload"
)

// The causes of more waste. Each is a way in which stock came to have fewer replicas.
const (
	Undershoot   Cause = "stock had fewer replicas than the load needed"
	HeldDecrease Cause = "the guard held a decrease"
)

// Drift is the cause where the guard was holding nothing. The HPA saw other pods after an earlier
// hold, or a status.replicas without the extra ones.
const Drift Cause = "the HPA itself asked for other counts"

// Comparison is one scenario, run both ways.
type Comparison struct {
	Stock, Guarded Cost
	// Slower and Costlier are empty unless the guard is worse by more than one period: in time above
	// target, or in waste, where a period is worth the widest gap between the two counts.
	Slower, Costlier Cause
}

// Compare runs a scenario with and without the guard. Each step at which the guard does worse is
// charged to what last parted the two counts, and the cause with the largest charge is named.
func Compare(s Scenario) Comparison {
	stock, guarded := Stock(s), Guarded(s)
	slower, costlier := map[Cause]int{}, map[Cause]int{}
	behind, ahead := Drift, Drift
	var gap, widest int32
	for i, g := range guarded {
		st, before := stock[i], gap
		gap = g.Count - st.Count
		switch {
		case gap < 0 && (before >= 0 || st.Count > st.Needed):
			behind = whyBehind(st, g)
		case gap > 0 && before <= 0:
			ahead = whyAhead(st, g)
		}
		if g.above() && !st.above() {
			slower[behind]++
		}
		if widest = max(widest, gap); gap > 0 && g.Count > g.Needed {
			costlier[ahead] += int(min(gap, g.Count-g.Needed))
		}
	}
	c := Comparison{Stock: stock.cost(s.Step), Guarded: guarded.cost(s.Step)}
	if c.Guarded.Above-c.Stock.Above > s.Period {
		c.Slower = largest(slower)
	}
	if c.Guarded.Wasted-c.Stock.Wasted > s.Period*int(widest) {
		c.Costlier = largest(costlier)
	}
	return c
}

func whyBehind(stock, guarded Moment) Cause {
	switch {
	case stock.Count > stock.Needed:
		return HeadStart
	case guarded.Needed <= int32(math.Ceil(float64(guarded.Count)*(1+tolerance))) && !guarded.above():
		return Tolerance
	case guarded.Asked <= guarded.Count:
		return Drift
	case !guarded.above() && guarded.Serving > int(guarded.Count):
		return Price
	default:
		return HeldIncrease
	}
}

func whyAhead(stock, guarded Moment) Cause {
	switch {
	case guarded.Asked == 0 || guarded.Asked >= guarded.Count:
		return Drift
	case stock.Count < stock.Needed:
		return Undershoot
	default:
		return HeldDecrease
	}
}

func largest(charges map[Cause]int) Cause {
	return slices.MaxFunc(slices.Sorted(maps.Keys(charges)), func(a, b Cause) int { return charges[a] - charges[b] })
}
