package guard

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// DefaultRevisionLabels returns the pod labels by which Deployments, StatefulSets, Argo Rollouts
// and DeploymentConfigs tell their revisions apart.
func DefaultRevisionLabels() []string {
	return []string{"pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash", "deployment"}
}

// Member is one workload of a group.
type Member struct {
	// Selector is nil if the member's pods are not in this cluster.
	Selector labels.Selector
	Replicas int32
}

// Shape says how a workload's pods differ from what the HPA takes for granted: one for each
// replica, and all alike.
type Shape int

const (
	// Regular means that they do not differ.
	Regular Shape = iota
	// Surplus means that there are extra pods. So there are for a moment after every decrease.
	Surplus
	// Mixed means that the pods are of several revisions.
	Mixed
)

// Shape is the one answer to "is it rolling?".
func (w Workload) Shape() Shape {
	switch {
	case slices.ContainsFunc(w.parts(), func(part Workload) bool { return InRollout(part.Pods, w.RevisionLabels) }):
		return Mixed
	// Surging comes from a status, which the pods, and so the HPA, can be ahead of.
	case w.Surging, (w.Members != nil || w.RevisionLabels == nil) && HasExtraPods(w.Pods, w.Replicas):
		return Surplus
	default:
		return Regular
	}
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
	var first *corev1.Pod
	for _, pod := range pods {
		if !isLive(pod) {
			continue
		}
		if first == nil {
			first = pod
		}
		for _, key := range revisionLabels {
			if pod.Labels[key] != first.Labels[key] {
				return true
			}
		}
	}
	return false
}

// HasExtraPods reports whether more pods are live than the count.
func HasExtraPods(pods []*corev1.Pod, replicas int32) bool {
	return countPods(pods, isLive) > int(replicas)
}
