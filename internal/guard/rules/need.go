package rules

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// podCreation is how long after an increase its pods may still be on their way to being created.
const podCreation = 30 * time.Second

// podStart is how long they may take to turn ready, and to show in the samples.
const podStart = 200 * time.Second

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
		var service, partTotal, partRatio, partLoad float64
		for _, revision := range all {
			service += revision.service()
		}
		for _, revision := range revisions {
			partTotal += g.ratio(revision.measured) * revision.service()
		}
		for _, revision := range revisions {
			r := g.ratio(revision.measured)
			d.everyRevisionAbove, d.busiest, partRatio = d.everyRevisionAbove && r > 1, max(d.busiest, g.level(revision.measured)), max(partRatio, r)
			inEffect := float64(part.Replicas)
			if r > 1 {
				// A revision whose pods do not all serve yet, or are not even created, looks busier than it will be.
				created := revision.all()
				inEffect = min(service, inEffect*part.caughtUp(created)*(revision.service()/float64(len(created))))
			}
			settled := func(s sample) bool { return !c.isYoung(s.pod, c.Time.Add(-longestSample)) }
			hasSettled := slices.ContainsFunc(revision.measured, settled)
			if r > 1+c.tolerance.up && hasSettled {
				if part.staysShort() {
					inEffect = float64(part.Replicas)
				} else if relief := min(1, service/float64(pods.Count(part.Pods, pods.Ready))); r*relief > 1+c.tolerance.up && part.stalledAfterIncrease() {
					// The samples may be older than the pods that have come.
					inEffect = float64(part.Replicas) * relief
				}
			}
			load := r * inEffect
			if c.estimated && !hasSettled {
				// The revision's level is only what the total leaves to it, so it cannot show a load beyond that.
				load = min(load, partTotal)
			}
			partLoad = max(partLoad, load)
		}
		d.load, d.total = d.load+partLoad, d.total+partTotal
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

// stalledAfterIncrease reports whether the latest increase has brought all the pods that it will, and too few: some
// of them are ready, and those that are not belong to a revision of which none is.
func (w Workload) stalledAfterIncrease() bool {
	last, _ := w.justRaised()
	if last.To <= last.From || !slices.ContainsFunc(w.Pods, readyAndCreatedSince(last.Time)) || pods.Count(w.Pods, pods.Ready) >= int(w.Replicas) {
		return false
	}
	serving, unready := sets.New[revision](), sets.New[revision]()
	for pod, r := range w.revisions() {
		if pods.Ready(pod) {
			serving.Insert(r)
		} else {
			unready.Insert(r)
		}
	}
	return len(unready) > 0 && len(unready.Intersection(serving)) == 0
}

func readyAndCreatedSince(t time.Time) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pods.Ready(pod) && !pod.CreationTimestamp.Time.Before(t) }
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
	if raised && pods.Count(w.Pods, readyAndCreatedSince(last.Time)) < int(last.To-last.From) {
		return min(w.Replicas, last.From)
	}
	return w.Replicas
}
