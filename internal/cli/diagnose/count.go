package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/guard/rules"
)

// loudest returns the proposal that wins.
func loudest(proposals []rules.Proposal) rules.Proposal {
	rank := func(p rules.Proposal) int32 {
		if !isKnown(p) {
			return -1
		}
		return p.HPA
	}
	return slices.MaxFunc(proposals, func(a, b rules.Proposal) int { return cmp.Compare(rank(a), rank(b)) })
}

func needed(proposals []rules.Proposal) int32 {
	return slices.MaxFunc(proposals, func(a, b rules.Proposal) int { return cmp.Compare(a.Needed, b.Needed) }).Needed
}

// arithmetic returns the count that the metrics ask for.
func (j *judge) arithmetic() int32 {
	j.begin("arithmetic")
	winner, replicas := loudest(j.proposals), j.workload.Replicas
	if winner.HPA == replicas {
		j.fact("%s is at %.2f of its target, which keeps %s", winner.Metric, winner.Ratio, Plural(replicas, "replica"))
	} else {
		j.fact("%s is at %.2f of its target, which asks for %s in place of %d", winner.Metric, winner.Ratio, Plural(winner.HPA, "replica"), replicas)
	}
	if winner.HPA > replicas && isDisabled(j.behavior().ScaleUp) {
		j.fact("behavior.scaleUp is disabled, so the count stays")
	}
	if winner.HPA < replicas && isDisabled(j.behavior().ScaleDown) {
		j.fact("behavior.scaleDown is disabled, so the count stays")
	}
	for _, condition := range j.HPA.Status.Conditions {
		waits := slices.Contains([]string{"ScaleDownStabilized", "ScaleUpStabilized", "ScaleUpLimit", "ScaleDownLimit"}, condition.Reason)
		if waits && condition.Status == corev1.ConditionTrue && winner.HPA != replicas {
			j.fact("the HPA waits (%s): %s", condition.Reason, condition.Message)
		}
	}
	j.overloadedRevision()
	return winner.HPA
}

// overloadedRevision finds a revision that the mean hides. The guard is no cure: it grants no more than the HPA asks for.
func (j *judge) overloadedRevision() {
	for i, p := range j.proposals {
		if j.miscounted || p.Busiest == "" || p.Needed <= max(j.workload.Replicas, loudest(j.proposals).HPA) {
			continue
		}
		samples := j.Evidence.Readings[i].Pods
		busiest := slices.MaxFunc(j.Pods, func(a, b *corev1.Pod) int { return cmp.Compare(samples[a.Name], samples[b.Name]) })
		finding := Finding{
			Code: "RevisionOverloaded",
			Cause: fmt.Sprintf("%s is at %s of a target of %s in the revision of pod %s, such as a canary, but the HPA sees only the mean of all pods, %s",
				p.Metric, p.Busiest, p.Target, busiest.Name, p.Current),
			Remedy:   fmt.Sprintf("give that revision more pods or less traffic, or abort the rollout; at this rate the workload needs %s", Plural(p.Needed, "replica")),
			Commands: []string{j.showLabels()},
		}
		if resourceOf(j.HPA.Spec.Metrics[i]) != "" {
			finding.Commands = []string{j.kubectl("top", "pods", "-l", j.Scale.Status.Selector)}
		}
		j.find(Warning, finding)
	}
}

func (j *judge) behavior() autoscalingv2.HorizontalPodAutoscalerBehavior {
	return ptr.Deref(j.HPA.Spec.Behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{})
}

func isDisabled(rules *autoscalingv2.HPAScalingRules) bool {
	return rules != nil && ptr.Deref(rules.SelectPolicy, "") == autoscalingv2.DisabledPolicySelect
}
