package autoscalers

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Condition returns an HPA's condition of a type, or the zero value if it has none.
func Condition(hpa *autoscalingv2.HorizontalPodAutoscaler, name autoscalingv2.HorizontalPodAutoscalerConditionType) autoscalingv2.HorizontalPodAutoscalerCondition {
	for _, condition := range hpa.Status.Conditions {
		if condition.Type == name {
			return condition
		}
	}
	return autoscalingv2.HorizontalPodAutoscalerCondition{}
}

// Rescaled reports whether an HPA's last poll wrote status.desiredReplicas. It ignores the answer to its
// write, so that need not be what was stored. When a poll fails the count stays in the status, but the reason changes.
func Rescaled(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return Condition(hpa, autoscalingv2.AbleToScale).Reason == "SucceededRescale"
}

// ScalesToZero reports whether an HPA itself stops and starts its workload, and is able to now.
func ScalesToZero(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return ptr.Deref(hpa.Spec.MinReplicas, 1) == 0 && Condition(hpa, autoscalingv2.ScalingActive).Status != corev1.ConditionFalse
}
