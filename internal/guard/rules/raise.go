package rules

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// MayRaise reports whether the annotation lets the guard raise a count unasked. The annotations are given
// from the most specific object to the least, and the first that has it decides.
func MayRaise(annotations ...map[string]string) bool {
	for _, of := range annotations {
		if value, found := of[scalebridgev1.GuardRaisesAnnotation]; found {
			return value == scalebridgev1.LabelEnabled
		}
	}
	return false
}

// Raise is an increase that no HPA has asked for.
type Raise struct {
	Replicas int32
	Reason   string
	// Confirm is for how long the need must last before it is acted on.
	Confirm time.Duration
}

// RaiseOf returns the count that a revision above target needs while others, idle or unready, keep the HPA's mean down. Without such
// a revision, it is the present count. Memory raises nothing, since it does not fall as pods are added.
func RaiseOf(w Workload, hpas ...hpametrics.Evidence) Raise {
	raise := Raise{Replicas: w.Replicas}
	if w.Replicas == 0 || w.Shape() != Mixed {
		return raise
	}
	for _, e := range hpas {
		for i, p := range Propose(w, e) {
			count := min(p.Needed, p.Total, cmp.Or(e.HPA.Spec.MaxReplicas, math.MaxInt32))
			if p.Err == nil && p.Shared && count > raise.Replicas {
				raise = Raise{count, p.need(), max(behavior.ScaleUpWindow(e.HPA), w.outdatedFor(e.Readings[i]))}
			}
		}
	}
	return raise
}

// outdatedFor returns how long it takes for new samples to come if a pod has turned ready since these began, and else 0.
func (w Workload) outdatedFor(r hpametrics.Reading) time.Duration {
	start, length := cmp.Or(periodStart(r), w.Time.Add(-longestSample)), cmp.Or(r.Window, longestSample)
	if slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pods.Ready(pod) && serviceOf(pod, start, length) < 1 }) {
		return length
	}
	return 0
}
