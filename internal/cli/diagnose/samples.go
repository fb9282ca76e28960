package diagnose

import (
	"maps"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// startupTime is how long after turning ready a pod's CPU may still show its start.
const startupTime = time.Minute

// resourceOf returns the resource that a metric measures, or "".
func resourceOf(spec autoscalingv2.MetricSpec) corev1.ResourceName {
	switch {
	case spec.Resource != nil:
		return spec.Resource.Name
	case spec.ContainerResource != nil:
		return spec.ContainerResource.Name
	}
	return ""
}

// hasFirstSample reports whether a ready pod's sample reaches back to before it was ready.
func hasFirstSample(pod *corev1.Pod, reading hpametrics.Reading) bool {
	start, known := reading.Starts[pod.Name]
	return known && pods.Ready(pod) && start.Before(pods.Condition(pod, corev1.PodReady).LastTransitionTime.Time)
}

// proposeWithout returns the arithmetic as it will be once some new pods use what the other ready ones do.
func (j *judge) proposeWithout(isNew func(*corev1.Pod, corev1.ResourceName, hpametrics.Reading) bool) []rules.Proposal {
	evidence := j.Evidence
	evidence.Readings = slices.Clone(evidence.Readings)
	for i, reading := range evidence.Readings {
		var fresh []string
		var sum, others float64
		for _, pod := range j.Pods {
			if sample, sampled := reading.Pods[pod.Name]; isNew(pod, resourceOf(j.HPA.Spec.Metrics[i]), reading) {
				fresh = append(fresh, pod.Name)
			} else if sampled && pods.Ready(pod) {
				sum, others = sum+float64(sample), others+1
			}
		}
		if others == 0 {
			continue
		}
		reading.Pods, reading.Starts = maps.Clone(reading.Pods), maps.Clone(reading.Starts)
		for _, name := range fresh {
			reading.Pods[name] = int64(sum / others)
			delete(reading.Starts, name)
		}
		evidence.Readings[i] = reading
	}
	return rules.Propose(j.workload, evidence)
}

// onceMeasured looks past the pods that have no sample yet. While one is left the HPA stands still, and
// in a rollout that it inflates one nearly always is: each step brings new pods.
func (j *judge) onceMeasured() []rules.Proposal {
	return j.proposeWithout(func(pod *corev1.Pod, name corev1.ResourceName, reading hpametrics.Reading) bool {
		_, sampled := reading.Pods[pod.Name]
		if name == corev1.ResourceMemory {
			return !sampled && pods.Live(pod) && !pods.Failing(pod)
		}
		awaited, setAside := !sampled && pods.Ready(pod), name == corev1.ResourceCPU && hasFirstSample(pod, reading)
		return awaited || setAside
	})
}

// onceStarted looks past the CPU that pods use as they start.
func (j *judge) onceStarted() []rules.Proposal {
	return j.proposeWithout(func(pod *corev1.Pod, name corev1.ResourceName, _ hpametrics.Reading) bool {
		return name == corev1.ResourceCPU && pods.Ready(pod) && j.since(pods.Condition(pod, corev1.PodReady).LastTransitionTime) < startupTime
	})
}

// awaitsSamples says why a metric that has no arithmetic is in order all the same, or returns "".
func (j *judge) awaitsSamples(i int) string {
	spec := j.HPA.Spec.Metrics[i]
	if j.workload.Replicas == 0 && !countsTotal(spec) {
		return "has no pod to measure at zero replicas"
	}
	if resourceOf(spec) == corev1.ResourceCPU && i < len(j.Evidence.Readings) &&
		slices.ContainsFunc(j.Pods, func(pod *corev1.Pod) bool { return hasFirstSample(pod, j.Evidence.Readings[i]) }) {
		return "has only the first samples of pods that have just turned ready, which the HPA sets aside"
	}
	return ""
}
