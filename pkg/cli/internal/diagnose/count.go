package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/pkg/scaling/bounds"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// loudest returns the proposal that wins.
func loudest(proposals []guard.Proposal) guard.Proposal {
	return slices.MaxFunc(proposals, func(a, b guard.Proposal) int { return cmp.Compare(a.HPA, b.HPA) })
}

func needed(proposals []guard.Proposal) int32 {
	return slices.MaxFunc(proposals, func(a, b guard.Proposal) int { return cmp.Compare(a.Needed, b.Needed) }).Needed
}

// arithmetic returns the count that the metrics ask for.
func (j *judge) arithmetic() int32 {
	j.begin("arithmetic")
	winner, replicas := loudest(j.proposals), j.workload.Replicas
	if winner.HPA == replicas {
		j.fact("%s is at %.2f of its target, which keeps %s", winner.Metric, winner.Ratio, count(replicas, "replica"))
	} else {
		j.fact("%s is at %.2f of its target, which asks for %s in place of %d", winner.Metric, winner.Ratio, count(winner.HPA, "replica"), replicas)
	}
	if behavior := j.HPA.Spec.Behavior; behavior != nil {
		if winner.HPA > replicas && isDisabled(behavior.ScaleUp) {
			j.fact("behavior.scaleUp is disabled, so the count stays")
		}
		if winner.HPA < replicas && isDisabled(behavior.ScaleDown) {
			j.fact("behavior.scaleDown is disabled, so the count stays")
		}
	}
	for _, condition := range j.HPA.Status.Conditions {
		waits := slices.Contains([]string{"ScaleDownStabilized", "ScaleUpStabilized", "ScaleUpLimit", "ScaleDownLimit"}, condition.Reason)
		if waits && condition.Status == corev1.ConditionTrue && winner.HPA != replicas {
			j.fact("the HPA waits (%s): %s", condition.Reason, condition.Message)
		}
	}
	return winner.HPA
}

func isDisabled(rules *autoscalingv2.HPAScalingRules) bool {
	return rules != nil && ptr.Deref(rules.SelectPolicy, "") == autoscalingv2.DisabledPolicySelect
}

func (j *judge) hpaLimits() bounds.Limits {
	return bounds.FromSpec(new(ptr.Deref(j.HPA.Spec.MinReplicas, 1)), &j.HPA.Spec.MaxReplicas)
}

func (j *judge) bounds(asked int32) {
	j.begin("bounds")
	limits := j.hpaLimits()
	j.fact("the HPA allows %d to %d", limits.Min.Replicas, limits.Max.Replicas)
	// What only a rollout's extra pods ask for is the guard's to report, and no reason to raise a bound.
	if j.rolling() {
		asked = min(asked, needed(j.proposals))
	}
	if asked > limits.Max.Replicas {
		j.find(Warning, Finding{
			Code: "AtMaxReplicas", Cause: fmt.Sprintf("the metrics ask for %d, but the HPA's maxReplicas is %d", asked, limits.Max.Replicas),
			Remedy: "raise it, if the cluster has room", Commands: []string{j.patchHPA(map[string]any{"maxReplicas": asked})},
		})
	}
	if j.Bridged == nil {
		return
	}
	written, _ := limits.Clamp(asked)
	stored, reason := j.Bridged.Limits.Fit(j.workload.Replicas, written)
	switch {
	case stored < written:
		j.find(Warning, Finding{
			Code: "ClampedByTarget", Cause: fmt.Sprintf("the HPA asks for %d and gets %d, because on %s %s %s", written, stored, j.ref.Kind, j.ref.Name, reason),
			Remedy: "raise that bound, or lower the HPA's maxReplicas to it", Commands: []string{j.kubectl("edit", j.targetName())},
		})
	case stored > written:
		j.fact("the HPA asks for %d and gets %d, because on %s %s %s", written, stored, j.ref.Kind, j.ref.Name, reason)
	}
}
