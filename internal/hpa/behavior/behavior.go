// Package behavior applies an HPA's spec.behavior to the changes of a count that really happened.
//
// The HPA keeps books of its own, but it enters a held write as made, and knows nothing of a correction.
package behavior

import (
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"
)

// Change is a change of the count that an HPA has really made, or that was made for it.
type Change struct {
	Time     time.Time
	From, To int32
}

func scaleUpRules(hpa *autoscalingv2.HorizontalPodAutoscaler) autoscalingv2.HPAScalingRules {
	return ptr.Deref(ptr.Deref(hpa.Spec.Behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{}).ScaleUp, autoscalingv2.HPAScalingRules{})
}

func scaleDownRules(hpa *autoscalingv2.HorizontalPodAutoscaler) autoscalingv2.HPAScalingRules {
	return ptr.Deref(ptr.Deref(hpa.Spec.Behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{}).ScaleDown, autoscalingv2.HPAScalingRules{})
}

// Period returns for how long an HPA's policies, of either direction, remember a write.
func Period(hpa *autoscalingv2.HorizontalPodAutoscaler) (longest time.Duration) {
	for _, policy := range slices.Concat(scaleUpRules(hpa).Policies, scaleDownRules(hpa).Policies) {
		longest = max(longest, time.Duration(policy.PeriodSeconds)*time.Second)
	}
	return longest
}

// ScaleUpWindow returns for how long an HPA wants to see a need before it adds replicas.
func ScaleUpWindow(hpa *autoscalingv2.HorizontalPodAutoscaler) time.Duration {
	return time.Duration(ptr.Deref(scaleUpRules(hpa).StabilizationWindowSeconds, 0)) * time.Second
}

// ScaleDownWindow returns for how long an HPA's highest recommendation keeps a count from falling. standard is the controller manager's.
func ScaleDownWindow(hpa *autoscalingv2.HorizontalPodAutoscaler, standard time.Duration) time.Duration {
	if seconds := scaleDownRules(hpa).StabilizationWindowSeconds; seconds != nil {
		return time.Duration(*seconds) * time.Second
	}
	return standard
}

// HighestAllowed returns how far an HPA's scaleUp policies let a count rise now. It is at least replicas.
func HighestAllowed(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32, changes []Change, now time.Time) int32 {
	rules := scaleUpRules(hpa)
	limits := limitsOf(rules, replicas, changes, now, 1, math.Ceil)
	switch selected := ptr.Deref(rules.SelectPolicy, ""); {
	case selected == autoscalingv2.DisabledPolicySelect:
		return replicas
	case len(limits) == 0:
		// That is the limit of one write, which an HPA without a behavior has built in.
		return count(max(2*float64(replicas), 4))
	case selected == autoscalingv2.MinChangePolicySelect:
		return max(slices.Min(limits), replicas)
	default:
		return max(slices.Max(limits), replicas)
	}
}

// LowestAllowed returns how far an HPA's scaleDown policies let a count fall now. It is at most replicas.
func LowestAllowed(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32, changes []Change, now time.Time) int32 {
	rules := scaleDownRules(hpa)
	limits := limitsOf(rules, replicas, changes, now, -1, math.Trunc)
	switch selected := ptr.Deref(rules.SelectPolicy, ""); {
	case selected == autoscalingv2.DisabledPolicySelect:
		return replicas
	case len(limits) == 0:
		return 0
	case selected == autoscalingv2.MinChangePolicySelect:
		return min(slices.Max(limits), replicas)
	default:
		return min(slices.Min(limits), replicas)
	}
}

// limitsOf returns the count that each policy allows, in a direction of 1 or -1, from the count at the start of its period.
func limitsOf(rules autoscalingv2.HPAScalingRules, replicas int32, changes []Change, now time.Time, direction float64, round func(float64) float64) (limits []int32) {
	for _, policy := range rules.Policies {
		start := float64(replicas)
		for _, change := range changes {
			if now.Sub(change.Time) < time.Duration(policy.PeriodSeconds)*time.Second {
				start -= float64(change.To) - float64(change.From)
			}
		}
		limit := start + direction*float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			limit = round(start * (1 + direction*float64(policy.Value)/100))
		}
		limits = append(limits, count(limit))
	}
	return limits
}

func count(x float64) int32 { return int32(min(max(x, 0), math.MaxInt32)) }
