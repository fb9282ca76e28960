package rules

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// podCreation is how long after an increase its pods may still be on their way to being created.
const podCreation = 30 * time.Second

// podStart is how long they may take to turn ready, and to show in the samples.
const podStart = 200 * time.Second

// longestRise is for how long after a large increase small ones can be its sequel.
const longestRise = 10 * time.Minute

const floatError = 1e-9

// demand is what a per-pod metric says of a workload's own pods. Loads are in pods at their target.
type demand struct {
	// ratio and busiest are those of the busiest revision, and load is what the replicas will carry if they are like it.
	ratio, load float64
	busiest     int64
	// total is the load of all pods, the extra ones included.
	total float64
	// everyRevisionAbove is true if no revision is idle enough to explain the total.
	everyRevisionAbove bool
}

// demandOf is false if no pod says anything of the load.
//
// In a group, each member is as busy as its own busiest revision, so that a member which is always
// hotter than the others does not speak for them.
func (c calculator) demandOf(g gauge, warm census) (d demand, known bool) {
	var replicas float64
	d.everyRevisionAbove = true
	for _, part := range c.compared() {
		all := part.censusOfEachRevision(warm)
		revisions := telling(all)
		if len(revisions) == 0 {
			continue
		}
		var service, partRatio, partLoad float64
		for _, revision := range all {
			service += revision.service()
		}
		for _, revision := range revisions {
			r := g.ratio(revision.measured)
			d.everyRevisionAbove, d.busiest, partRatio = d.everyRevisionAbove && r > 1, max(d.busiest, g.level(revision.measured)), max(partRatio, r)
			d.total += r * revision.service()
			inEffect := float64(part.Replicas)
			if r > 1 {
				// A revision whose pods do not all serve yet, or are not even created, looks busier than it will be.
				created := revision.all()
				inEffect = min(service, inEffect*part.caughtUp(created)*(revision.service()/float64(len(created))))
			}
			settled := func(s sample) bool { return !c.isYoung(s.pod, c.Time.Add(-longestSample)) }
			if r > 1+c.tolerance.up && part.staysShort() && slices.ContainsFunc(revision.measured, settled) {
				inEffect = float64(part.Replicas)
			}
			partLoad = max(partLoad, r*inEffect)
		}
		d.load += partLoad
		if replicas += float64(part.Replicas); replicas > 0 {
			d.ratio += (partRatio - d.ratio) * (float64(part.Replicas) / replicas)
		}
	}
	return d, replicas > 0
}

// need returns the count that a per-pod metric calls for, and what that rests on.
// others are the samples of other workloads' pods that the selector matches.
func (c calculator) need(m metric, g gauge, warm census, others []sample) (count int32, d demand) {
	d, known := c.demandOf(g, warm)
	// They weigh as in the HPA's own sum: no more, and no less.
	theirs := g.ratio(others) * float64(len(others))
	switch {
	case !known:
		return c.Replicas, d
	case len(others) > 0 && c.tolerance.covers((d.load+theirs)/float64(int(c.Replicas)+len(others))):
		count = c.Replicas
	case len(others) > 0:
		count = roundUp(d.load + theirs)
	case d.ratio > 1:
		count = c.toCarry(m, d.load)
	case c.tolerance.covers(d.ratio):
		count = c.Replicas
	default:
		count = roundUp(d.ratio * float64(c.Replicas))
	}
	if m.resource == corev1.ResourceMemory {
		return count, d
	}
	if d.everyRevisionAbove && len(others) == 0 {
		// With no revision idle, the extra pods carry load that the replicas will have to take over.
		count = max(count, c.asTheHPA(g, warm))
	}
	if c.Rise > c.Replicas {
		count = max(count, min(c.Rise, roundUp(d.total+theirs-floatError)))
	}
	return count, d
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

// censusOfEachRevision divides the samples of the workload's live pods.
func (w Workload) censusOfEachRevision(all census) (each []census) {
	revisions := w.revisions()
	index := map[revision]int{}
	file := func(samples []sample, into func(*census) *[]sample) {
		for _, s := range samples {
			r, ours := revisions[s.pod]
			if !ours {
				continue
			}
			if _, known := index[r]; !known {
				index[r], each = len(each), append(each, census{})
			}
			list := into(&each[index[r]])
			*list = append(*list, s)
		}
	}
	file(all.measured, func(c *census) *[]sample { return &c.measured })
	file(slices.Concat(all.unready, all.missing), func(c *census) *[]sample { return &c.missing })
	return each
}

// telling leaves out the revisions that say nothing of the load: those with no sample and, beside one that serves, those that do not.
func telling(revisions []census) []census {
	var measured, serving []census
	for _, c := range revisions {
		if len(c.measured) > 0 {
			measured = append(measured, c)
		}
		if slices.ContainsFunc(c.measured, func(s sample) bool { return pods.ReadyForHPA(s.pod) }) {
			serving = append(serving, c)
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

// staysShort reports whether a rollout keeps some replicas out of service, as it will at a higher count too. After
// an increase, the pods that are lacking may just be on their way.
func (w Workload) staysShort() bool {
	last, _ := w.justRaised()
	awaitsPods := last.To > last.From && w.Time.Sub(last.Time) < podStart
	return !awaitsPods && pods.Count(w.Pods, pods.Ready) < int(w.Replicas) && w.mixed()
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
// that was held for being small would leave the pods above target for good. Memory has no such sequel.
func (c calculator) toCarry(m metric, load float64) int32 {
	if m.resource != corev1.ResourceMemory && c.rising() {
		return max(c.Replicas, roundUp(load-floatError))
	}
	if load <= float64(c.Replicas)*(1+c.tolerance.up) {
		return c.Replicas
	}
	return roundUp(load)
}

// rising reports whether a rise is under way: just after a large step, or while the pods of the steps since are starting.
// Small steps alone are no rise, or a metric that does not fall as pods are added would climb for ever.
func (c calculator) rising() bool {
	large := func(change behavior.Change) bool {
		return change.From > 0 && change.To > roundUp(float64(change.From)*(1+c.tolerance.up))
	}
	last, raised := c.justRaised()
	if raised && large(last) {
		return true
	}
	if !c.starting {
		return false
	}
	for _, change := range c.Changes {
		if change.To < change.From || c.Time.Sub(change.Time) > longestRise {
			return false
		}
		if large(change) {
			return true
		}
	}
	return false
}
