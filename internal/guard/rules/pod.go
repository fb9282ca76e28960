package rules

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The defaults of the controller manager's flags, which no API reveals.
const (
	cpuInitializationPeriod = 5 * time.Minute
	initialReadinessDelay   = 30 * time.Second
)

func countPods(pods []*corev1.Pod, counts func(*corev1.Pod) bool) int {
	n := 0
	for _, pod := range pods {
		if counts(pod) {
			n++
		}
	}
	return n
}

// isIgnored reports whether the HPA leaves the pod out of a per-pod metric.
func isIgnored(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed
}

func isLive(pod *corev1.Pod) bool {
	return !isIgnored(pod) && pod.Status.Phase != corev1.PodSucceeded
}

// isServing reports whether the HPA multiplies a Value metric by the pod. It does so even while
// the pod terminates.
func isServing(pod *corev1.Pod) bool {
	ready := readyCondition(pod)
	return pod.Status.Phase == corev1.PodRunning && ready != nil && ready.Status == corev1.ConditionTrue
}

func isReady(pod *corev1.Pod) bool { return isLive(pod) && isServing(pod) }

// isStarting reports whether the HPA takes a CPU sample for start-up work, and sets it aside. That
// includes the first one after a young pod has turned ready. sampleStart is zero if it is not known.
func isStarting(pod *corev1.Pod, now, sampleStart time.Time) bool {
	ready, started := readyCondition(pod), pod.Status.StartTime
	switch {
	case ready == nil || started == nil:
		return true
	case now.Sub(started.Time) < cpuInitializationPeriod:
		return ready.Status == corev1.ConditionFalse || !sampleStart.IsZero() && sampleStart.Before(ready.LastTransitionTime.Time)
	default:
		return ready.Status == corev1.ConditionFalse && ready.LastTransitionTime.Sub(started.Time) < initialReadinessDelay
	}
}

func readyCondition(pod *corev1.Pod) *corev1.PodCondition {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	if i < 0 {
		return nil
	}
	return &pod.Status.Conditions[i]
}

// requestOf returns the request of the named container or, without a name, of the whole pod.
func requestOf(pod *corev1.Pod, container string, name corev1.ResourceName) (int64, error) {
	podLevel := container == "" && pod.Spec.Resources != nil && len(pod.Spec.Resources.Requests) > 0
	if podLevel {
		if request, ok := pod.Spec.Resources.Requests[name]; ok {
			overhead := pod.Spec.Overhead[name]
			return request.MilliValue() + overhead.MilliValue(), nil
		}
	}
	// Once a pod has a request of its own, for any resource, it is enough that one container has this one.
	lenient := podLevel && slices.ContainsFunc(longRunningContainers(pod), func(c *corev1.Container) bool {
		_, ok := c.Resources.Requests[name]
		return ok
	})
	var total int64
	var found bool
	for _, c := range longRunningContainers(pod) {
		if container != "" && c.Name != container {
			continue
		}
		request, ok := c.Resources.Requests[name]
		if !ok && !lenient {
			return 0, fmt.Errorf("container %s of pod %s has no request for %s", c.Name, pod.Name, name)
		}
		total, found = total+request.MilliValue(), true
	}
	if container != "" && !found {
		return 0, fmt.Errorf("pod %s has no container %s", pod.Name, container)
	}
	return total, nil
}

// longRunningContainers returns the pod's containers and its sidecars.
func longRunningContainers(pod *corev1.Pod) []*corev1.Container {
	var all []*corev1.Container
	for i := range pod.Spec.Containers {
		all = append(all, &pod.Spec.Containers[i])
	}
	for i, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			all = append(all, &pod.Spec.InitContainers[i])
		}
	}
	return all
}
