package autoscalers

import (
	"strings"
	"time"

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

// Wakes reports whether a count of 0 under an HPA is a sleep, which KEDA or the HPA itself will end.
func Wakes(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return ScaledObjectOf(hpa) != "" || ScalesToZero(hpa)
}

// LacksMetrics reports whether an HPA's last poll computed no count for want of a metric. The time is
// since when it has not been active, which may first have had another reason.
func LacksMetrics(hpa *autoscalingv2.HorizontalPodAutoscaler) (since time.Time, lacks bool) {
	active := Condition(hpa, autoscalingv2.ScalingActive)
	return active.LastTransitionTime.Time, active.Status == corev1.ConditionFalse && strings.HasPrefix(active.Reason, "FailedGet")
}

// WantsFewer reports whether an HPA's last poll asked for a decrease, or would have but for its scaleDown policies.
// Those silence it after a write that was held, too.
func WantsFewer(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	if Rescaled(hpa) {
		return hpa.Status.DesiredReplicas < hpa.Status.CurrentReplicas
	}
	return Condition(hpa, autoscalingv2.ScalingLimited).Reason == "ScaleDownLimit" && Condition(hpa, autoscalingv2.ScalingActive).Status == corev1.ConditionTrue
}
