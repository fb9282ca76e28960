package pods

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// The defaults of the controller manager's flags, which no API reveals.
const (
	cpuInitializationPeriod = 5 * time.Minute
	initialReadinessDelay   = 30 * time.Second
)

// CountedFor reports whether the HPA's arithmetic for a metric depends on the pods that it can see.
func CountedFor(metric autoscalingv2.MetricSpec) bool {
	switch {
	case metric.Object != nil:
		return metric.Object.Target.Type != autoscalingv2.AverageValueMetricType
	case metric.External != nil:
		// Here the HPA goes by the field that is set, whatever the type says.
		return metric.External.Target.AverageValue == nil
	}
	return true
}

// IgnoredByHPA reports whether the HPA leaves a pod out of a per-pod metric. It keeps one that has succeeded.
func IgnoredByHPA(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed
}

// ReadyForHPA reports whether the HPA multiplies a Value metric by a pod. It does so even while the pod terminates.
func ReadyForHPA(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// StartingForHPA reports whether the HPA takes a CPU sample for start-up work, and sets it aside. That
// includes the first one after a young pod has turned ready. sampleStart is zero if it is not known.
func StartingForHPA(pod *corev1.Pod, now, sampleStart time.Time) bool {
	ready, started := Condition(pod, corev1.PodReady), pod.Status.StartTime
	switch {
	case ready.Type == "" || started == nil:
		return true
	case now.Sub(started.Time) < cpuInitializationPeriod:
		sampledEarly := !sampleStart.IsZero() && sampleStart.Before(ready.LastTransitionTime.Time)
		return ready.Status == corev1.ConditionFalse || sampledEarly
	default:
		return ready.Status == corev1.ConditionFalse && ready.LastTransitionTime.Sub(started.Time) < initialReadinessDelay
	}
}

// RequestForHPA returns, in thousandths, what a Utilization metric divides by: the request of the named container
// or, without a name, of the whole pod. An error comes with the container that lacks the request, if one does.
func RequestForHPA(pod *corev1.Pod, container string, name corev1.ResourceName) (total int64, lacking string, _ error) {
	// Once a pod has a request of its own, for any resource, it is enough that one container has this one.
	if container == "" && resource.IsPodLevelRequestsSet(pod) {
		if request, ok := resource.PodRequests(pod, resource.PodResourcesOptions{})[name]; ok {
			return request.MilliValue(), "", nil
		}
	}
	var found bool
	for i, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		sidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		longRunning, meant := i < len(pod.Spec.Containers) || sidecar, container == "" || c.Name == container
		if !longRunning || !meant {
			continue
		}
		request, ok := c.Resources.Requests[name]
		if !ok {
			return 0, c.Name, fmt.Errorf("container %s of pod %s has no request for %s", c.Name, pod.Name, name)
		}
		total, found = total+request.MilliValue(), true
	}
	if container != "" && !found {
		return 0, "", fmt.Errorf("pod %s has no container %s", pod.Name, container)
	}
	return total, "", nil
}
