package hpa

import (
	"math"
	"slices"
)

// Policy limits the change within Period seconds to Value pods, or percent.
type Policy struct {
	Percent       bool
	Value, Period int
}

// Rules are one direction of a behavior.
type Rules struct {
	Window   int
	Policies []Policy
	// Least is selectPolicy: Min.
	Least bool
}

// Behavior is spec.behavior, with its defaults filled in.
type Behavior struct{ Up, Down Rules }

// DefaultBehavior is what an empty spec.behavior stands for.
func DefaultBehavior() *Behavior {
	return &Behavior{
		Up:   Rules{Policies: []Policy{{Value: 4, Period: 15}, {Percent: true, Value: 100, Period: 15}}},
		Down: Rules{Window: 300, Policies: []Policy{{Percent: true, Value: 100, Period: 15}}},
	}
}

// Controller is an HPA with its memory. Times are in seconds.
type Controller struct {
	Min, Max int32
	// Window is the controller manager's downscale stabilization, which applies without a Behavior.
	Window   int
	Behavior *Behavior

	recommended, added, removed []entry
}

type entry struct {
	time int
	pods int32
}

// Poll returns the count that the HPA writes, or the present one. It books the write as made,
// because the HPA does not read the answer.
func (c *Controller) Poll(now int, v View, metrics []Metric) int32 {
	if c.recommended == nil {
		c.recommended = []entry{{now, v.Spec}}
	}
	var wish int32
	var failures int
	for _, m := range metrics {
		count, ok := v.Propose(m)
		if wish = max(wish, count); !ok {
			failures++
		}
	}
	if failures == len(metrics) || failures > 0 && wish < v.Spec {
		return v.Spec
	}
	c.recommended = append(c.recommended, entry{now, wish})
	if c.Behavior == nil {
		_, highest := c.extremes(now, c.Window)
		return max(min(highest, max(2*v.Spec, 4), c.Max), c.Min)
	}

	up, down := c.Behavior.Up, c.Behavior.Down
	lowest, _ := c.extremes(now, up.Window)
	_, highest := c.extremes(now, down.Window)
	desired := min(max(v.Spec, lowest), highest)
	if desired > v.Spec {
		desired = min(desired, v.Spec+c.allowance(now, v.Spec, up, 1), c.Max)
		c.added = up.book(c.added, entry{now, desired - v.Spec})
	} else {
		desired = max(desired, v.Spec-c.allowance(now, v.Spec, down, -1), c.Min)
		c.removed = down.book(c.removed, entry{now, v.Spec - desired})
	}
	return desired
}

// extremes returns the range of the recommendations in a window, the latest included.
func (c *Controller) extremes(now, window int) (lowest, highest int32) {
	lowest = math.MaxInt32
	for _, e := range slices.Backward(c.recommended) {
		if e.time < now && now-e.time >= window {
			break
		}
		lowest, highest = min(lowest, e.pods), max(highest, e.pods)
	}
	return lowest, highest
}

// allowance returns how many pods the policies let the count move in a direction, 1 or -1.
func (c *Controller) allowance(now int, current int32, rules Rules, direction int32) int32 {
	var allowed []int32
	for _, p := range rules.Policies {
		start := current - sumSince(c.added, now-p.Period) + sumSince(c.removed, now-p.Period)
		limit := start + direction*int32(p.Value)
		switch share := float64(p.Value) / 100; {
		case p.Percent && direction > 0:
			limit = int32(math.Ceil(float64(start) * (1 + share)))
		case p.Percent:
			limit = int32(float64(start) * (1 - share))
		}
		allowed = append(allowed, max(0, direction*(limit-current)))
	}
	if rules.Least {
		return slices.Min(allowed)
	}
	return slices.Max(allowed)
}

func sumSince(entries []entry, since int) (sum int32) {
	for _, e := range entries {
		if e.time > since {
			sum += e.pods
		}
	}
	return sum
}

// book overwrites an entry that these rules have no more use for, as the HPA does, although the
// rules of the other direction may have.
func (r Rules) book(entries []entry, e entry) []entry {
	if e.pods == 0 {
		return entries
	}
	for i, old := range slices.Backward(entries) {
		if !slices.ContainsFunc(r.Policies, func(p Policy) bool { return e.time-old.time < p.Period }) {
			entries[i] = e
			return entries
		}
	}
	return append(entries, e)
}
