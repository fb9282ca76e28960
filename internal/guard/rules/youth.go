package rules

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// noise is by how much CPU may differ, between two looks or two revisions, and mean nothing.
const noise = 0.15

// total is the books of the CPU that all pods use together.
type total struct {
	// trusted is what the load is taken to be. Young pods' start explains whatever is used beyond it.
	trusted float64
	// reference is what was used when the young pods in seen were all there. A rise from it is not their start.
	reference float64
	seen      sets.Set[podID]
}

func trusting(used float64) total { return total{trusted: used, reference: used} }

// youth sorts the samples of a CPU metric by what can vouch for them.
type youth struct {
	// vouched has the settled pods, and the young ones beside those of their revision, at no more than their level.
	vouched []sample
	// capped counts those that this has lowered, and quiet has the other young ones.
	capped int
	quiet  []podID
	// alone has the young pods of the revisions that have no other.
	alone []sample
	// used is the CPU of all pods that serve, and usedAlone that of those revisions.
	used, usedAlone float64
	// busiest is the highest level of a revision's settled pods, and serving is the service of all pods.
	busiest, serving float64
}

func meanUsage(samples []sample) (mean float64) {
	for _, s := range samples {
		mean += float64(s.usage)
	}
	return mean / float64(max(len(samples), 1))
}

func (c calculator) youthOf(counted census, r hpametrics.Reading) (y youth) {
	isYoung := func(s sample) bool { return c.isYoung(s.pod, cmp.Or(r.Starts[s.pod.Name], c.Time)) }
	for _, revision := range c.censusOfEachRevision(counted) {
		service := revision.service()
		y.serving += service
		settled := slices.DeleteFunc(slices.Clone(revision.measured), isYoung)
		if len(settled) == 0 {
			y.alone, y.usedAlone = append(y.alone, revision.measured...), y.usedAlone+meanUsage(revision.measured)*service
			continue
		}
		level := meanUsage(settled)
		for i, s := range revision.measured {
			if !isYoung(s) {
				continue
			}
			if float64(s.usage) > level || c.declaresWarmup(s.pod) {
				revision.measured[i].usage = int64(level)
			}
			if float64(s.usage) > level*(1+noise) {
				y.capped++
			} else {
				y.quiet = append(y.quiet, idOf(s.pod))
			}
		}
		y.vouched, y.used = append(y.vouched, revision.measured...), y.used+meanUsage(revision.measured)*service
		y.busiest = max(y.busiest, level)
	}
	y.used += y.usedAlone
	return y
}

// kept returns the part of their CPU that the young pods without a settled one beside them are believed to use for load.
func (y youth) kept(t total) float64 {
	if y.usedAlone == 0 || meanUsage(y.alone) <= y.busiest {
		return 1
	}
	return max(0, 1-max(0, y.used-t.trusted)/y.usedAlone)
}

// withoutStartup takes off young pods the CPU that only their youth explains. It also returns how many had
// any, and whether that rests on the total alone.
func (c calculator) withoutStartup(m metric, r hpametrics.Reading, counted census) (_ census, starting int, estimated bool) {
	y := c.youthOf(counted, r)
	counted.measured, counted.unready = y.vouched, slices.Clone(counted.unready)
	t, known := c.Startup.totals[m.name]
	known = known && c.Startup.Active(c.Time)
	kept := y.kept(t)
	for _, s := range y.alone {
		switch {
		case !known && c.declaresWarmup(s.pod):
			counted.unready = append(counted.unready, c.setAside(s, r))
			continue
		case known && kept < 1:
			s.usage, starting, estimated = int64(float64(s.usage)*kept), starting+1, true
		}
		counted.measured = append(counted.measured, s)
	}
	return counted, starting + y.capped, estimated
}

// AfterLook moves the totals on by a reading of the metrics. w has the pods as they are now.
func (s Startup) AfterLook(w Workload, hpas ...hpametrics.Evidence) Startup {
	if !s.Active(w.Time) {
		return s
	}
	w.Startup = s
	s.totals, s.settled, s.quiet = maps.Collect(maps.All(s.totals)), s.settled.Clone(), s.quiet.Clone()
	for _, e := range hpas {
		c := calculator{Workload: w.own().inPods(), now: e.Time}
		for i, r := range e.Readings {
			m := metricOf(e.HPA.Spec.Metrics[i])
			if m.resource != corev1.ResourceCPU || r.Err != nil {
				continue
			}
			if counted, err := c.takeCensus(m, r, func(*corev1.Pod) (int64, error) { return 1, nil }); err == nil {
				c.book(&s, m, r, counted)
			}
		}
	}
	return s
}

func (c calculator) book(s *Startup, m metric, r hpametrics.Reading, counted census) {
	y, start := c.youthOf(counted, r), periodStart(r)
	// A pod that came or went within the samples' period has taken a part of the load that they do not show.
	whole := !s.departed.After(cmp.Or(start, c.Time)) && !slices.ContainsFunc(slices.Concat(counted.unready, counted.missing), func(unmeasured sample) bool {
		return pods.Ready(unmeasured.pod) && c.isYoung(unmeasured.pod, c.Time)
	})
	// A pod that is about to be ready may have its part already.
	allMeasured := whole && len(counted.unready)+len(counted.missing) == 0
	s.quiet.Insert(y.quiet...)
	t, known := s.totals[m.name]
	switch newcomer := slices.ContainsFunc(y.alone, func(young sample) bool { return !t.seen.Has(idOf(young.pod)) }); {
	case !known && slices.ContainsFunc(y.alone, func(young sample) bool { return c.declaresWarmup(young.pod) }):
		return
	case !known && (!whole || y.serving < float64(pods.Count(c.Pods, pods.Ready))-0.01):
		// A first total that lacked some pods' part would have that load taken for their start, for as long as they are young.
		return
	case !known, len(y.alone) == 0 && (allMeasured || y.used > t.trusted):
		t = trusting(y.used)
	case !whole, len(y.alone) == 0:
	case newcomer:
		t.reference, t.seen = y.used, sets.New[podID]()
		for _, young := range y.alone {
			t.seen.Insert(idOf(young.pod))
		}
	case y.used > t.reference*(1+noise):
		t.trusted, t.reference = t.trusted+y.used-t.reference, y.used
	default:
		t.reference = min(t.reference, y.used)
	}
	// Load that the settled pods show is real, whatever the young ones use.
	t.trusted = max(t.trusted, y.busiest*min(y.serving, float64(c.Replicas)))

	likeTheSettled := math.Abs(meanUsage(y.alone)-y.busiest) <= noise*y.busiest
	onlyLoad := whole && (y.used-t.trusted)*(1+noise) <= noise*y.usedAlone
	if len(y.alone) > 0 && (likeTheSettled || onlyLoad) {
		t.trusted, t.reference = y.used, y.used
		for _, young := range y.alone {
			s.settled.Insert(idOf(young.pod))
		}
	}
	s.totals[m.name] = t
}
