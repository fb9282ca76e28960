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
}

func (m Moment) above() bool { return m.Busiest > 1+tolerance }

// Trace has a Moment for each Step.
type Trace []Moment

// Counts returns the counts that follow each other.
func (t Trace) Counts() (counts []int32) {
	for _, m := range t {
		counts = append(counts, m.Count)
	}
	return slices.Compact(counts)
}

// Stock runs a scenario with the HPA alone.
func Stock(s Scenario) Trace { return run(newWorld(s), nil) }

// Guarded runs a scenario with the guard between the HPA and the workload.
func Guarded(s Scenario) Trace {
	w := newWorld(s)
	return run(w, newServer(w))
}

func run(w *world, guard *server) Trace {
	trace := make(Trace, 0, w.End/w.Step)
	for ; w.now < w.End; w.now += w.Step {
		w.reconcile()
		status, before := w.observed(), w.count
		if guard != nil {
			guard.look()
			status = guard.statusReplicas()
		}
		m := Moment{Needed: w.needed(w.now)}
		if since := w.now - w.FirstPoll; since >= 0 && since%w.Period == 0 {
			view, metrics := w.view(status)
			desired := w.HPA.Poll(w.now, view, metrics)
			if desired != w.count {
				m.Asked = desired
			}
			if guard == nil {
				w.count = desired
			} else {
				guard.review(desired, view, metrics)
			}
		}
		if guard != nil && w.count == before {
			guard.observe()
		}
		if w.count != before {
			w.reconcile()
		}
		m.Count = w.count
		m.Busiest, m.Serving = w.work()
		trace = append(trace, m)
	}
	return trace
}
