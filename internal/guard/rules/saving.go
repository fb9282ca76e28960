package rules

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Withheld returns how many replicas a workload would have beyond its count without the guard or, in Observe mode, has
// beyond the count that the guard would have kept. It is negative for a decrease that is held.
//
// An HPA that is held asks only for its next step, where it would have gone on from there. So in Enabled mode this is a lower bound.
func (s State) Withheld(mode scalebridgev1.RolloutGuardMode, replicas int32, hpas []*autoscalingv2.HorizontalPodAutoscaler) int32 {
	switch {
	case mode == scalebridgev1.RolloutGuardObserve && s.Window != nil && s.Window.KeptReplicas > 0:
		return max(replicas-s.Window.KeptReplicas, 0)
	case mode == scalebridgev1.RolloutGuardEnabled && s.holds():
		for _, hpa := range hpas {
			if hpa.Status.CurrentReplicas == replicas && AsksForAnother(hpa, replicas) {
				return hpa.Status.DesiredReplicas - replicas
			}
		}
	}
	return 0
}

// ReplicaRequests returns what one replica requests in the mean: cores of CPU, and bytes of memory.
func (w Workload) ReplicaRequests() (cores, bytes float64) {
	w = w.own()
	share := float64(max(w.PodsPerReplica, 1)) / float64(max(pods.Count(w.Pods, pods.Live), 1))
	for _, pod := range w.Pods {
		if pods.Live(pod) {
			requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
			cpu, memory := requests[corev1.ResourceCPU], requests[corev1.ResourceMemory]
			cores, bytes = cores+share*cpu.AsApproximateFloat64(), bytes+share*memory.AsApproximateFloat64()
		}
	}
	return cores, bytes
}
