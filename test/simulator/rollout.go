package simulator

import (
	"math"
	"slices"
)

// scaleDownDelay is how long the old revision outlasts its traffic.
const scaleDownDelay = 30

// progress is what a workload's controller remembers.
type progress struct {
	// scaledFor is the count that a rolling update last acted on.
	scaledFor int32
	// step indexes Weights, weight is the new revision's traffic, and since is when the step's pods were ready.
	step, weight, since int
}

func percentOf(n, percent int) int { return (n*percent + 99) / 100 }

// reconcile is the workload's controller.
func (w *world) reconcile() {
	r, n := w.Rollout, int(w.count)
	switch {
	case r.Strategy == None, w.now < r.Start:
		w.resize(old, n)
	case r.Fault != Healthy && w.now >= r.Start+r.Pause:
		w.resize(updated, 0)
		w.resize(old, n)
	case r.Strategy == Rolling:
		w.roll(n)
	case r.Strategy == Routed:
		w.route(n)
	default:
		w.replaceOne(n)
	}
	w.scaledFor = w.count
	w.reap()
}

func (w *world) roll(n int) {
	r, minReady := w.Rollout, w.Rollout.Pause
	if r.Fault != Healthy {
		minReady = 0
	}
	olds, _ := w.size(old, 0)
	news, _ := w.size(updated, 0)
	allowed := n + percentOf(n, r.Surge)
	if before := int(w.scaledFor); before != n && olds > 0 && news > 0 {
		// A Deployment scales its ReplicaSets in proportion.
		news = int(math.Round(float64(news*allowed) / float64(before+percentOf(before, r.Surge))))
		w.resize(old, allowed-news)
		w.resize(updated, news)
	} else if before != n && olds > 0 {
		w.resize(old, n)
	}
	// Each pass can make room for another.
	for range 2 {
		olds, _ = w.size(old, 0)
		news, _ = w.size(updated, 0)
		w.resize(updated, min(n, max(news, allowed-olds)))
		_, available := w.size(updated, minReady)
		w.resize(old, min(olds, max(0, n-r.Unavailable-available)))
	}
}

func (w *world) route(n int) {
	r := w.Rollout
	goal := r.Weights[w.step]
	w.resize(updated, percentOf(n, goal))
	if live, ready := w.size(updated, 0); w.since == 0 && ready == live {
		w.since = w.now
	}
	if w.since > 0 && w.weight != goal && (!r.Preview || w.now-w.since >= r.Pause) {
		w.weight, w.since = goal, w.now
	}
	switch {
	case w.weight == 100 && w.now-w.since >= scaleDownDelay:
		w.resize(old, 0)
	case r.ShrinkStable:
		w.resize(old, percentOf(n, 100-w.weight))
	default:
		w.resize(old, n)
	}
	if w.weight == goal && goal < 100 && w.now-w.since >= r.Pause {
		w.step, w.since = w.step+1, 0
	}
}

// replaceOne is a StatefulSet that scales in parallel. The old revision has the lowest ordinals, and
// a pod's successor waits until it has gone.
func (w *world) replaceOne(n int) {
	olds, _ := w.size(old, 0)
	news, _ := w.size(updated, 0)
	olds = min(olds, n)
	if len(w.pods) == n && olds > 0 && !slices.ContainsFunc(w.pods, func(p *pod) bool { return !p.serves(w.now) }) {
		olds--
	}
	w.resize(old, olds)
	w.reap()
	live, _ := w.size(updated, 0)
	terminating := len(w.pods) - olds - live
	w.resize(updated, min(n-olds, max(news, n-olds-terminating)))
}
