package rules

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// podCreation is how long after an increase its pods may still be on their way to being created.
const podCreation = 30 * time.Second

// need returns the count that a per-pod metric calls for, and the level of the busiest revision.
//
// In a group, each member is as busy as its own busiest revision, so that a member which is always
// hotter than the others does not speak for them.
func (c calculator) need(m metric, g gauge, warm census) (count int32, busiest int64) {
	var ratio, load, replicas float64
	everyRevisionAbove := true
	for _, part := range c.compared() {
		revisions := part.censusByRevision(warm)
		if len(revisions) == 0 {
			continue
		}
		var measured int
		for _, revision := range revisions {
			measured += len(revision.measured)
		}
		var partRatio, partLoad float64
		for _, revision := range revisions {
			r, all := g.ratio(revision.measured), revision.all()
			everyRevisionAbove, busiest, partRatio = everyRevisionAbove && r > 1, max(busiest, g.level(revision.measured)), max(partRatio, r)
			if r <= 1 {
				partLoad = max(partLoad, r*float64(part.Replicas))
				continue
			}
			// On the way up, pods that are not measured yet, or not even created, count as idle. Otherwise
			// a revision that is still starting would look busier than it will be.
			pods := min(float64(part.Replicas)*c.caughtUp(all), float64(measured+len(all)-len(revision.measured)))
			partLoad = max(partLoad, g.ratio(all)*pods)
		}
		load += partLoad
		if replicas += float64(part.Replicas); replicas > 0 {
			ratio += (partRatio - ratio) * (float64(part.Replicas) / replicas)
		}
	}
	switch {
	case replicas == 0:
		return c.Replicas, busiest
	case ratio > 1 && everyRevisionAbove && m.resource != corev1.ResourceMemory:
		// With no revision idle, the extra pods carry load that the replicas will have to take over.
		return max(c.toCarry(m, load), c.asTheHPA(g, warm)), busiest
	case ratio > 1:
		return c.toCarry(m, load), busiest
	case c.tolerance.covers(ratio):
		return c.Replicas, busiest
	default:
		return roundUp(ratio * float64(c.Replicas)), busiest
	}
}

// compared returns the parts whose revisions are weighed separately. A group in which no member
// has several is measured as a whole, as the HPA measures it.
func (w Workload) compared() []Workload {
	if parts := w.parts(); slices.ContainsFunc(parts, Workload.mixed) {
		return parts
	}
	w.Members, w.RevisionLabels, w.whole = nil, nil, true
	return []Workload{w}
}

// censusByRevision divides the samples of the workload's pods, and leaves out the revisions that
// say nothing of the load: those with no sample and, beside one that serves, those that do not.
func (w Workload) censusByRevision(all census) []census {
	revisions := w.revisions()
	byRevision := map[revision]*census{}
	file := func(samples []sample, into func(*census) *[]sample) {
		for _, s := range samples {
			if r, ours := revisions[s.pod]; ours {
				byRevision[r] = cmp.Or(byRevision[r], &census{})
				*into(byRevision[r]) = append(*into(byRevision[r]), s)
			}
		}
	}
	file(all.measured, func(c *census) *[]sample { return &c.measured })
	file(slices.Concat(all.unready, all.missing), func(c *census) *[]sample { return &c.missing })

	var measured, serving []census
	for _, c := range byRevision {
		if len(c.measured) > 0 {
			measured = append(measured, *c)
		}
		if slices.ContainsFunc(c.measured, func(s sample) bool { return pods.ReadyForHPA(s.pod) }) {
			serving = append(serving, *c)
		}
	}
	if len(serving) > 0 {
		return serving
	}
	return measured
}

// justRaised returns the latest change, if that is an increase whose pods may still be on their way.
func (w Workload) justRaised() (behavior.Change, bool) {
	if len(w.Changes) == 0 {
		return behavior.Change{}, false
	}
	last := w.Changes[0]
	return last, last.From > 0 && last.To > last.From && w.Time.Sub(last.Time) <= podCreation
}

// caughtUp returns the part of its pods that a revision has so far, if the count has just been raised.
func (w Workload) caughtUp(revision []sample) float64 {
	last, raised := w.justRaised()
	if !raised {
		return 1
	}
	older := 0
	for _, s := range revision {
		if s.pod.CreationTimestamp.Time.Before(last.Time) {
			older++
		}
	}
	if older == 0 {
		return 1
	}
	return min(1, float64(len(revision))*float64(last.From)/(float64(older)*float64(last.To)))
}

// inEffect returns the count that a metric of the whole workload can reflect: the one before an
// increase, until that has its ready pods. Otherwise each look at one value would multiply the count again.
func (w Workload) inEffect() int32 {
	last, raised := w.justRaised()
	arrived := func(pod *corev1.Pod) bool { return pods.Ready(pod) && !pod.CreationTimestamp.Time.Before(last.Time) }
	if raised && pods.Count(w.Pods, arrived) < int(last.To-last.From) {
		return min(w.Replicas, last.From)
	}
	return w.Replicas
}

// toCarry returns the count for a load that is given in pods at their target. It is the present
// count unless that falls short by more than the tolerance.
//
// A rise that is under way is finished, though. The HPA takes a large one in steps, and a last step
// that was held for being small would leave the pods above target for good. A small step has no
// sequel, nor has memory, or a metric that does not fall as pods are added would climb for ever.
func (c calculator) toCarry(m metric, load float64) int32 {
	last, raised := c.justRaised()
	if raised && last.To > roundUp(float64(last.From)*(1+c.tolerance.up)) && m.resource != corev1.ResourceMemory {
		const floatError = 1e-9
		return max(c.Replicas, roundUp(load-floatError))
	}
	if load <= float64(c.Replicas)*(1+c.tolerance.up) {
		return c.Replicas
	}
	return roundUp(load)
}
