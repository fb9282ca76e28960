package rules

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// WithoutWaiting returns the pods less those that the members keep waiting, which are no sign of a rollout.
func WithoutWaiting(selected []*corev1.Pod, members []subject.Member) []*corev1.Pod {
	for _, member := range members {
		if left := member.Waiting; left > 0 && member.Selector != nil {
			selected = slices.DeleteFunc(slices.Clone(selected), func(pod *corev1.Pod) bool {
				waits := left > 0 && pods.Live(pod) && !pods.Ready(pod) && member.Selector.Matches(labels.Set(pod.Labels))
				if waits {
					left--
				}
				return waits
			})
		}
	}
	return selected
}

// Shape says how a workload's pods differ from what the HPA takes for granted: one for each
// replica, and all alike.
type Shape int

const (
	// Regular means that they do not differ.
	Regular Shape = iota
	// Short means that some replicas have no ready pod.
	Short
	// Warming means that some pods are within their warm-up.
	Warming
	// Surplus means that there are extra pods. So there are for a moment after every decrease.
	Surplus
	// Mixed means that the pods are of several revisions.
	Mixed
)

// Inflates reports whether pods of this shape can make the HPA ask for too many.
func (s Shape) Inflates() bool { return s > Short }

// Shape is the one answer to "is it rolling?".
func (w Workload) Shape() Shape {
	w = w.own().inPods()
	parts := w.parts()
	switch {
	case slices.ContainsFunc(parts, Workload.mixed):
		return Mixed
	// A status can tell of pods in other clusters, and the pods can be ahead of a status. The HPA
	// multiplies a Value by pods that are ready, even while they terminate.
	case w.Surging, w.Observed > w.Replicas, HasExtraPods(w.Pods, w.Replicas), pods.Count(w.Pods, pods.ReadyForHPA) > int(w.Replicas):
		return Surplus
	case slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return w.warmsUp(pod, w.Time) }):
		return Warming
	case w.Observed < w.Replicas, slices.ContainsFunc(parts, func(part Workload) bool { return pods.Count(part.Pods, pods.Ready) < int(part.Replicas) }):
		return Short
	default:
		return Regular
	}
}

// inPods returns the workload as if each of its pods were a replica.
func (w Workload) inPods() Workload {
	if w.PodsPerReplica <= 1 {
		return w
	}
	pods := func(replicas int32) int32 { return roundUp(float64(replicas) * float64(w.PodsPerReplica)) }
	w.Replicas, w.Observed, w.Rise, w.Changes = pods(w.Replicas), pods(w.Observed), pods(w.Rise), slices.Clone(w.Changes)
	for i, change := range w.Changes {
		w.Changes[i].From, w.Changes[i].To = pods(change.From), pods(change.To)
	}
	w.PodsPerReplica = 1
	return w
}

// revision is equal for the pods that are alike.
type revision struct {
	labels string
	owner  types.UID
}

// revisions sorts the live pods. Their owners tell of a rollout by an operator whose labels nobody
// has named, but only while the pods do not match the count: some operators give each pod its own.
func (w Workload) revisions() map[*corev1.Pod]revision {
	byOwner := !w.whole && (pods.Count(w.Pods, pods.Ready) != int(w.Replicas) || HasExtraPods(w.Pods, w.Replicas))
	revisions := make(map[*corev1.Pod]revision, len(w.Pods))
	for _, pod := range w.Pods {
		if !pods.Live(pod) {
			continue
		}
		r := revision{labels: w.labelsOf(pod)}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && byOwner {
			r.owner = owner.UID
		}
		revisions[pod] = r
	}
	return revisions
}

func (w Workload) labelsOf(pod *corev1.Pod) string {
	values := make([]byte, 0, 64)
	for _, key := range w.RevisionLabels {
		values = append(append(values, pod.Labels[key]...), '/')
	}
	return string(values)
}

func (w Workload) mixed() bool {
	return len(sets.New(slices.Collect(maps.Values(w.revisions()))...)) > 1
}

// parts returns the workloads within which pods can be compared: a group's members, or the whole.
func (w Workload) parts() []Workload {
	if w.Members == nil {
		return []Workload{w}
	}
	var parts []Workload
	for _, member := range w.Members {
		if member.Selector != nil {
			part := w
			part.Members, part.Replicas = nil, member.Replicas
			part.Pods = slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return !member.Selector.Matches(labels.Set(pod.Labels)) })
			parts = append(parts, part)
		}
	}
	return parts
}

// InRollout reports whether the live pods differ in one of the revision labels.
func InRollout(pods []*corev1.Pod, revisionLabels []string) bool {
	return Workload{Pods: pods, RevisionLabels: revisionLabels, whole: true}.mixed()
}

// HasExtraPods reports whether more pods are live than the count.
func HasExtraPods(selected []*corev1.Pod, replicas int32) bool {
	return pods.CountLive(selected) > replicas
}
