package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Finished reports whether a pod's containers have ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Live reports whether a pod counts as a replica: it is neither terminating nor finished.
func Live(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !Finished(pod) }

// Ready reports whether a pod is Live, and its Ready condition True.
func Ready(pod *corev1.Pod) bool {
	return Live(pod) && Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Condition returns one of a pod's conditions. It is zero if the pod lacks that.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// Stuck reports whether a container waits for anything but its ordinary start.
func Stuck(waiting *corev1.ContainerStateWaiting) bool {
	return waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason)
}

// Failure is a container that crashes or cannot start, with the kubelet's word for that.
type Failure struct{ Container, Reason string }

// FailureOf returns the first of a Live pod's, or zero. The Cache keeps no container's state, so the pod must be whole.
func FailureOf(pod *corev1.Pod) Failure {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch ended := container.State.Terminated; {
		case !Live(pod):
		case Stuck(container.State.Waiting):
			return Failure{container.Name, container.State.Waiting.Reason}
		case ended != nil && ended.ExitCode != 0 && container.RestartCount > 1:
			// A crash loop is not always caught waiting.
			return Failure{container.Name, "CrashLoopBackOff"}
		}
	}
	return Failure{}
}

// Failing reports whether a pod has a Failure.
func Failing(pod *corev1.Pod) bool { return FailureOf(pod) != Failure{} }

// Count counts the pods that match.
func Count(pods []*corev1.Pod, matches func(*corev1.Pod) bool) (n int) {
	for _, pod := range pods {
		if matches(pod) {
			n++
		}
	}
	return n
}

// CountLive counts the pods that are Live.
func CountLive(pods []*corev1.Pod) int32 { return int32(Count(pods, Live)) }

// DefaultRevisionLabels returns the pod labels by which Deployments, StatefulSets, Argo Rollouts
// and DeploymentConfigs tell their revisions apart.
func DefaultRevisionLabels() []string {
	return []string{"pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash", "deployment"}
}
