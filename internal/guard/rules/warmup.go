package rules

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// ParseWarmup reads the annotation. With an error, there is no warm-up.
func ParseWarmup(annotations map[string]string) (time.Duration, error) {
	text, ok := annotations[scalebridgev1.WarmupAnnotation]
	if !ok {
		return 0, nil
	}
	warmup, err := time.ParseDuration(text)
	if err != nil || warmup < 0 {
		return 0, fmt.Errorf("the annotation %s is %.40q, and is ignored; give a duration with its unit, such as 90s", scalebridgev1.WarmupAnnotation, text)
	}
	return warmup, nil
}

// SetWarmup gives a workload the warm-up that the annotations of its namespace name.
func (w *Workload) SetWarmup(annotations map[string]string) (err error) {
	_, named := annotations[scalebridgev1.WarmupAnnotation]
	w.Warmup, err = ParseWarmup(annotations)
	w.NoWarmup = named && err == nil && w.Warmup == 0
	return err
}

func (w Workload) warmupOf(pod *corev1.Pod) time.Duration {
	if _, own := pod.Annotations[scalebridgev1.WarmupAnnotation]; own {
		if warmup, err := ParseWarmup(pod.Annotations); err == nil {
			return warmup
		}
	}
	return w.Warmup
}

// warmsUp reports whether a running pod has yet to see the end of its warm-up at some time.
func (w Workload) warmsUp(pod *corev1.Pod, at time.Time) bool {
	warmup := w.warmupOf(pod)
	if warmup == 0 || !pods.Live(pod) || pod.Status.Phase != corev1.PodRunning {
		return false
	}
	// Pods that keep being replaced would otherwise hold the count for ever.
	if !w.ColdSince.IsZero() && w.Time.Sub(w.ColdSince) >= warmup {
		return false
	}
	return !pods.ReadyForHPA(pod) || at.Before(pods.Condition(pod, corev1.PodReady).LastTransitionTime.Add(warmup))
}

// Cold reports whether pods are warming up, and none is warm.
func (w Workload) Cold() bool {
	w = w.own()
	w.ColdSince = time.Time{}
	warming := pods.Count(w.Pods, func(pod *corev1.Pod) bool { return w.warmsUp(pod, w.Time) })
	return warming > 0 && warming == pods.Count(w.Pods, func(pod *corev1.Pod) bool { return pods.Live(pod) && pod.Status.Phase == corev1.PodRunning })
}
