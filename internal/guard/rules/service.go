package rules

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

// longestSample is how far back a sample is taken to reach where its API does not say.
const longestSample = time.Minute

// periodStart returns when the oldest of a reading's samples began, or zero if that is not known.
func periodStart(r hpametrics.Reading) (earliest time.Time) {
	for _, start := range r.Starts {
		if earliest.IsZero() || start.Before(earliest) {
			earliest = start
		}
	}
	return earliest
}

// serviceOf returns the share of a period for which a pod was ready, and so relieved the others.
func serviceOf(pod *corev1.Pod, start time.Time, length time.Duration) float64 {
	if !pods.Ready(pod) || length <= 0 {
		return 0
	}
	return min(max(float64(start.Add(length).Sub(pods.Condition(pod, corev1.PodReady).LastTransitionTime.Time))/float64(length), 0), 1)
}

// setAside returns the sample of a pod whose value means nothing, though the pod serves.
func (c calculator) setAside(s sample, r hpametrics.Reading) sample {
	s.usage, s.service = 0, serviceOf(s.pod, c.Time.Add(-longestSample), longestSample)
	if start, known := r.Starts[s.pod.Name]; known && r.Window > 0 {
		s.service = serviceOf(s.pod, start, r.Window)
	}
	return s
}

// service returns how many pods shared the load while the samples were taken.
func (c census) service() float64 {
	sum := float64(len(c.measured))
	for _, unmeasured := range [][]sample{c.unready, c.missing} {
		for _, s := range unmeasured {
			sum += s.service
		}
	}
	return sum
}
