package rules

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// sameAge is above the second to which the API cuts a time.
const sameAge = 2 * time.Second

// A Victim is a pod that a decrease is to take.
type Victim struct {
	*corev1.Pod
	// Cost is that of its mark. It is nil if its controller needs none.
	Cost *int32
}

// PodsOf returns the pods of victims.
func PodsOf(victims []Victim) (pods []*corev1.Pod) {
	for _, victim := range victims {
		pods = append(pods, victim.Pod)
	}
	return pods
}

// Victims chooses the pods for a decrease to a Plan's count. Which ReplicaSet gives how many is not for the server to
// say, so each has enough for all of it. zoneOf returns "" for a node whose zone is not known.
func (w Workload) Victims(to int32, zoneOf func(node string) string) (victims []Victim) {
	decrease := int(w.Replicas - to)
	for _, s := range w.sets() {
		switch {
		case decrease <= 0:
		case s.order == byCost && to > 0:
			victims = append(victims, s.withCosts(w.choose(s, decrease+s.extra, zoneOf))...)
		case s.order == byOrdinal, to == 0:
			for _, c := range s.inTheWay(w.Replicas, decrease) {
				victims = append(victims, Victim{Pod: c.Pod})
			}
		}
	}
	return victims
}

// NewlySampled returns how much of a decrease takes only pods whose samples are among the newest. Where there is no choice of pods, that is all of it.
func (w Workload) NewlySampled(to int32, zoneOf func(node string) string) int32 {
	decrease, ages := int(w.Replicas-to), w.sampleAges()
	for _, s := range w.sets() {
		if s.order != byCost || to == 0 {
			continue
		}
		if stale := slices.IndexFunc(w.choose(s, decrease+s.extra, zoneOf), func(c candidate) bool { return ages[c.Pod] > 0 }); stale >= 0 {
			decrease = max(stale-s.extra, 0)
		}
	}
	return w.Replicas - int32(decrease)
}

// sampleAges returns by how much each sample that a threshold goes by is older than the newest. The older, the likelier that its pod has since found work.
func (w Workload) sampleAges() map[*corev1.Pod]time.Duration {
	newest, ages := LastSampled(w.Pods, w.Evidence), map[*corev1.Pod]time.Duration{}
	for _, pod := range w.Pods {
		if at := sampled(pod, w.Evidence); !at.IsZero() {
			ages[pod] = newest.Sub(at).Truncate(sameAge)
		}
	}
	return ages
}

// choose returns up to n free pods, in the order in which they are to go.
func (w Workload) choose(s *set, n int, zoneOf func(node string) string) (chosen []candidate) {
	zones, inZone, onNode := map[string]string{}, map[string]int{}, map[string]int{}
	for _, c := range s.pods {
		node := c.Spec.NodeName
		zones[node] = zoneOf(node)
		inZone[zones[node]]++
		onNode[node]++
	}
	var loads map[string]int64
	if len(w.Evidence.Readings) > 0 {
		loads = w.Evidence.Readings[0].Pods
	}
	load := func(c candidate) int64 {
		if value, measured := loads[c.Name]; measured {
			return value
		}
		return math.MaxInt64
	}
	ages := w.sampleAges()
	goesFirst := func(a, b candidate) int {
		if order := cmp.Or(cmp.Compare(a.tier, b.tier), ordered(!a.overdue, !b.overdue), cmp.Compare(a.ownCost, b.ownCost)); order != 0 {
			return order
		}
		return cmp.Or(
			cmp.Compare(inZone[zones[b.Spec.NodeName]], inZone[zones[a.Spec.NodeName]]),
			cmp.Compare(ages[a.Pod], ages[b.Pod]),
			cmp.Compare(load(a), load(b)),
			// The rest is as a ReplicaSet would have it.
			cmp.Compare(onNode[b.Spec.NodeName], onNode[a.Spec.NodeName]),
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
		)
	}

	for free := s.beforeAnyBusy(true); len(chosen) < n && len(free) > 0; {
		next := slices.MinFunc(free, goesFirst)
		chosen, free = append(chosen, next), slices.DeleteFunc(free, func(c candidate) bool { return c.Pod == next.Pod })
		inZone[zones[next.Spec.NodeName]]--
		onNode[next.Spec.NodeName]--
	}
	return chosen
}

// withCosts grades the costs, so that the right pods go even if only a part of the decrease is made. They
// stay just below the others', since Karpenter reads a large one as the cost of disrupting a node.
func (s *set) withCosts(chosen []candidate) (victims []Victim) {
	isChosen := map[*corev1.Pod]bool{}
	for _, c := range chosen {
		isChosen[c.Pod] = true
	}
	// A pod that is yet to come may have no cost.
	var lowest int64
	for _, c := range s.pods {
		if !isChosen[c.Pod] {
			lowest = min(lowest, int64(c.cost))
		}
	}
	for i, c := range chosen {
		victims = append(victims, Victim{c.Pod, new(int32(max(lowest-int64(len(chosen)-i), math.MinInt32)))})
	}
	return victims
}
