// Package behavior applies an HPA's spec.behavior to the changes of a count that really happened.
package behavior

import (
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"
)

// Change is a change of the count that an autoscaler has really made.
type Change struct {
	Time     time.Time
	From, To int32
}

func scaleDownRules(hpa *autoscalingv2.HorizontalPodAutoscaler) autoscalingv2.HPAScalingRules {
	return ptr.Deref(ptr.Deref(hpa.Spec.Behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{}).ScaleDown, autoscalingv2.HPAScalingRules{})
}

// ScaleDownPeriod returns for how long an HPA's scaleDown policies remember a write.
func ScaleDownPeriod(hpa *autoscalingv2.HorizontalPodAutoscaler) (longest time.Duration) {
	for _, policy := range scaleDownRules(hpa).Policies {
		longest = max(longest, time.Duration(policy.PeriodSeconds)*time.Second)
	}
	return longest
}

// LowestAllowed applies an HPA's scaleDown policies to the changes that really happened. The HPA
// itself books a held increase as made, and then believes that it may take that much more away.
func LowestAllowed(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32, changes []Change, now time.Time) int32 {
	rules := scaleDownRules(hpa)
	var lowest, highest int32 = math.MaxInt32, 0
	for _, policy := range rules.Policies {
		start := int64(replicas)
		for _, change := range changes {
			if now.Sub(change.Time) < time.Duration(policy.PeriodSeconds)*time.Second {
				start -= int64(change.To) - int64(change.From)
			}
		}
		allowed := float64(start - int64(policy.Value))
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			allowed = math.Trunc(float64(start) * (1 - float64(policy.Value)/100))
		}
		count := int32(min(max(allowed, 0), math.MaxInt32))
		lowest, highest = min(lowest, count), max(highest, count)
	}
	if len(rules.Policies) == 0 || ptr.Deref(rules.SelectPolicy, "") == autoscalingv2.MinChangePolicySelect {
		return highest
	}
	return lowest
}
