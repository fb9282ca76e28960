package simulator

import "slices"

// Moment is one step of a run.
type Moment struct {
	// Count is spec.replicas, and Needed is what the load calls for with no rollout.
	Count, Needed int32
	// Asked is what the HPA wrote, or 0.
	Asked int32
	// Serving counts the ready pods, and Busiest is the highest true ratio of a metric to its target.
	Serving int
	Busiest float64
	// Rolling is true while pods of the old revision are left.
	Rolling bool
}

// Overloaded reports whether a serving pod is above target by more than the HPA's tolerance.
func (m Moment) Overloaded() bool { return m.Busiest > 1+tolerance }

// Trace has a Moment for each Step.
type Trace []Moment

// Counts returns the counts that follow each other.
func (t Trace) Counts() (counts []int32) {
	for _, m := range t {
		counts = append(counts, m.Count)
	}
	return slices.Compact(counts)
}

// Cost is what a run lost.
type Cost struct {
	// Waste is the pod-seconds of the count above the need. A rollout's own extra pods are left out.
	Waste int
	// Overload is the seconds that were Overloaded.
	Overload int
}

// Cost adds up a trace whose moments are step seconds apart.
func (t Trace) Cost(step int) (c Cost) {
	for _, m := range t {
		c.Waste += step * int(max(0, m.Count-m.Needed))
		if m.Overloaded() {
			c.Overload += step
		}
	}
	return c
}

// Stock runs a scenario with the HPA alone.
func Stock(s Scenario) Trace {
	w := newWorld(s)
	return w.run(func() (asked int32) {
		if w.pollIsDue() {
			view, metrics := w.view(w.observed())
			if desired := w.HPA.Poll(w.now, view, metrics); desired != w.count {
				asked, w.count = desired, desired
			}
		}
		return asked
	})
}

// Twin is the yardstick of waste: the stock HPA under the same load, with no rollout.
func Twin(s Scenario) Trace {
	s.Rollout = Rollout{}
	return Stock(s)
}

// Ideal is the yardstick of overload: the twin's counts, replayed in the rollout.
func Ideal(s Scenario, twin Trace) Trace {
	w := newWorld(s)
	return w.run(func() int32 {
		w.count = twin[w.now/w.Step].Count
		return 0
	})
}

func (w *world) pollIsDue() bool { return w.now >= w.FirstPoll && (w.now-w.FirstPoll)%w.Period == 0 }

// run calls scale at each step, which may change the count, and returns what the HPA wrote.
func (w *world) run(scale func() (asked int32)) Trace {
	trace := make(Trace, 0, w.End/w.Step)
	for ; w.now < w.End; w.now += w.Step {
		w.reconcile()
		m := Moment{Needed: w.needed(w.now), Asked: scale()}
		if w.count != w.scaledFor {
			w.reconcile()
		}
		olds, _ := w.size(old, 0)
		m.Count, m.Rolling = w.count, olds > 0
		m.Busiest, m.Serving = w.work()
		trace = append(trace, m)
	}
	return trace
}
