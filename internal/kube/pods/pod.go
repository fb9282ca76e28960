package pods

import corev1 "k8s.io/api/core/v1"

// Live reports whether a pod counts as a replica: it is neither terminating nor finished.
func Live(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// Ready reports whether a pod's Ready condition is True.
func Ready(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// CountLive counts the pods that are Live.
func CountLive(pods []*corev1.Pod) int32 {
	var n int32
	for _, pod := range pods {
		if Live(pod) {
			n++
		}
	}
	return n
}

// DefaultRevisionLabels returns the pod labels by which Deployments, StatefulSets, Argo Rollouts
// and DeploymentConfigs tell their revisions apart.
func DefaultRevisionLabels() []string {
	return []string{"pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash", "deployment"}
}
