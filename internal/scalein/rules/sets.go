package rules

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// order is how a controller chooses the pods to remove.
type order int

const (
	unknownOrder order = iota
	byCost
	byOrdinal
)

var orders = map[schema.GroupKind]order{
	{Group: "apps", Kind: "ReplicaSet"}: byCost, {Kind: "ReplicationController"}: byCost, {Group: "apps", Kind: "StatefulSet"}: byOrdinal,
}

// candidate is a live pod.
type candidate struct {
	*corev1.Pod
	// busy is set while a decrease waits for the pod, and overdue once it has waited for long enough.
	busy, overdue bool
	// tier comes before the cost: a ReplicaSet empties each before it touches the next.
	tier int
	// cost is the pod's deletion cost, and ownCost what that is without a mark.
	cost, ownCost int32
	ordinal       int
}

// set is the live pods of one controller.
type set struct {
	order order
	pods  []candidate
	// extra is how many pods the set may lose beyond the decrease itself.
	extra int
}

// sets leaves out other workloads' pods, and those that are going anyway.
func (w Workload) sets() []*set {
	own := slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return subject.IsAnothers(pod, w.Rollout.Workloads) })
	if len(own) == 0 {
		// Then it is the owners that mislead.
		own = slices.Clone(w.Pods)
	}
	slices.SortFunc(own, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })

	byOwner, steered := map[types.UID]*set{}, 0
	for _, pod := range own {
		if !pods.Live(pod) {
			continue
		}
		owner := cmp.Or(metav1.GetControllerOfNoCopy(pod), &metav1.OwnerReference{})
		if byOwner[owner.UID] == nil {
			byOwner[owner.UID] = &set{}
			if w.PodsPerReplica <= 1 {
				byOwner[owner.UID].order = orders[schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()]
			}
			if byOwner[owner.UID].order == byCost {
				steered++
			}
		}
		byOwner[owner.UID].pods = append(byOwner[owner.UID].pods, w.candidateOf(pod))
	}

	var sets []*set
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		s := byOwner[owner]
		runner, _ := subject.RunnerOf(s.pods[0].Pod)
		hasTheCount := w.Rollout.Members == nil && (len(byOwner) == 1 || slices.Contains(w.Rollout.Workloads, runner))
		if s.order == byOrdinal && !hasTheCount {
			// Its own count is not known, and with it the next ordinal to go.
			s.order = unknownOrder
		}
		// Pods that the last decrease has not taken yet go first.
		s.extra = max(len(s.pods)-int(w.Replicas), 0)
		if steered > 1 {
			// A Deployment rounds each ReplicaSet's share and its surge, and takes what is left from the largest: with a surge
			// of 25%, a count that falls from 9 to 8 takes 2 pods from a set of 9.
			s.extra++
		}
		sets = append(sets, s)
	}
	return sets
}

func (w Workload) candidateOf(pod *corev1.Pod) candidate {
	c := candidate{Pod: pod, tier: tierOf(pod), cost: parseCost(new(pod.Annotations[corev1.PodDeletionCost])), ownCost: parseCost(ownCost(pod))}
	// Only a StatefulSet's names have one.
	c.ordinal, _ = strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:])
	if ActivityOf(pod, w.Evidence) != Idle {
		c.overdue = w.Waited >= DeclarationOf(pod).Timeout
		c.busy = !c.overdue
	}
	return c
}

// tierOf puts the pods without a node first, then goes by the phase, and then by readiness.
func tierOf(pod *corev1.Pod) (tier int) {
	if pod.Spec.NodeName != "" {
		tier += 6
	}
	switch pod.Status.Phase {
	case corev1.PodUnknown:
		tier += 2
	case corev1.PodRunning:
		tier += 4
	}
	if pods.Ready(pod) {
		tier++
	}
	return tier
}

func isBusy(c candidate) bool { return c.busy }

// room returns by how much a count can fall before the set may lose a busy pod: if its free pods are
// marked first or, without marking, as their costs are.
func (s *set) room(replicas int32, marking bool) int {
	switch {
	case !slices.ContainsFunc(s.pods, isBusy):
		return math.MaxInt32
	case s.order == byCost:
		return max(len(s.beforeAnyBusy(marking))-s.extra, 0)
	case s.order == byOrdinal:
		top, room := s.topOrdinal(replicas), math.MaxInt32
		for _, c := range s.pods {
			if c.busy {
				room = min(room, top-c.ordinal)
			}
		}
		return max(room, 0)
	}
	return 0
}

// beforeAnyBusy returns the free pods that a ReplicaSet removes before it may come to a busy one.
func (s *set) beforeAnyBusy(marking bool) []candidate {
	inOrder := func(a, b candidate) int { return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.cost, b.cost)) }
	busy := slices.DeleteFunc(slices.Clone(s.pods), func(c candidate) bool { return !c.busy })
	if len(busy) == 0 {
		return slices.Clone(s.pods)
	}
	first := slices.MinFunc(busy, inOrder)
	return slices.DeleteFunc(slices.Clone(s.pods), func(c candidate) bool {
		if marking {
			c.cost = math.MinInt32
		}
		return c.busy || inOrder(c, first) >= 0
	})
}

// topOrdinal returns the ordinal that a StatefulSet removes next, or a lower one.
func (s *set) topOrdinal(replicas int32) int {
	inOrder := func(a, b candidate) int { return cmp.Compare(a.ordinal, b.ordinal) }
	lowest, highest := slices.MinFunc(s.pods, inOrder).ordinal, slices.MaxFunc(s.pods, inOrder).ordinal
	// Ordinals need not start at 0. Pods can be missing at either end, or be left over at the top.
	start := min(lowest, max(highest+1-int(replicas), 0))
	return start + int(replicas) - 1
}

// inTheWay returns the pods that a decrease may take, if nothing is marked and nothing spared.
func (s *set) inTheWay(replicas int32, decrease int) []candidate {
	if s.order != byOrdinal {
		return s.pods
	}
	top := s.topOrdinal(replicas)
	return slices.DeleteFunc(slices.Clone(s.pods), func(c candidate) bool { return c.ordinal <= top-decrease })
}
