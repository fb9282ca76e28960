package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

func (j *judge) guardMode() scalebridgev1.RolloutGuardMode {
	switch {
	case j.Bridged == nil:
		return scalebridgev1.RolloutGuardDisabled
	case j.Bridged.Rollout.Mode != "":
		return scalebridgev1.RolloutGuardMode(j.Bridged.Rollout.Mode)
	case j.Cluster.Settings != nil:
		return j.Cluster.Settings.RolloutGuard
	default:
		return scalebridgev1.RolloutGuardEnabled
	}
}

func (j *judge) rolling() bool { return j.workload.Shape().Inflates() }

func (j *judge) guard() {
	j.begin("guard")
	if j.guardMode() == scalebridgev1.RolloutGuardEnabled {
		j.guarded()
		return
	}
	replicas := j.workload.Replicas
	if j.rolling() {
		if winner := loudest(j.proposals); winner.HPA > max(replicas, needed(j.proposals)) {
			j.find(Warning, j.guardRemedy(Finding{
				Code: "RolloutInflates",
				Cause: fmt.Sprintf("a rollout inflates the count: %s run for %s, so the HPA asks for %d although %s",
					count(len(j.Pods), "pod"), count(replicas, "replica"), winner.HPA, winner),
			}))
			return
		}
		j.fact("none; a rollout is under way, and does not inflate the count")
		return
	}
	extra := surgeOf(j.Workload, replicas)
	if extra > 0 && replicas < j.HPA.Spec.MaxReplicas {
		surging := guard.Propose(j.withExtraPods(extra))
		if winner := loudest(surging); !winner.Shared && winner.HPA > max(replicas, needed(surging), loudest(j.proposals).HPA) {
			j.find(Warning, j.guardRemedy(Finding{
				Code: "RolloutWouldInflate",
				Cause: fmt.Sprintf("a rollout would inflate the count: with its %s, the HPA would go from %d to %d although %s",
					count(extra, "extra pod"), replicas, winner.HPA, winner),
			}))
			return
		}
	}
	if extra > 0 {
		j.fact("none; at this load, a rollout's %s would not inflate the count", count(extra, "extra pod"))
	} else {
		j.fact("none, and no rollout is under way")
	}
}

func (j *judge) guardRemedy(finding Finding) Finding {
	if j.Bridged == nil {
		finding.Remedy = "put the rollout guard in front of the workload"
		return j.adoptRemedy(finding)
	}
	finding.Remedy = fmt.Sprintf("switch the rollout guard from %s to Enabled", j.guardMode())
	finding.Commands = []string{j.kubectl("patch", nameOf(j.Target), "--type=merge", "-p", `{"spec":{"rolloutGuard":"Enabled"}}`)}
	return finding
}

// unchecked finds a write that the guard could not examine. It needs no metric, since one is likely to be lacking.
func (j *judge) unchecked() {
	for _, change := range j.recentHistory() {
		if change.Reason == scalebridge.ScaleReasonUnchecked {
			j.find(Warning, Finding{
				Code:     "GuardUnchecked",
				Cause:    fmt.Sprintf("the rollout guard let the count go from %d to %d unchecked, %s, because it found no HPA or had no metrics for 30 seconds", change.From, change.To, j.ago(change.Time)),
				Remedy:   "its Event says which; mend that, since what a rollout adds unchecked stays until the rollout ends",
				Commands: []string{j.kubectl("get", "events", "--field-selector", "reason=GuardSkipped,involvedObject.name="+j.HPA.Name)},
			})
			return
		}
	}
}

func (j *judge) guarded() {
	var window time.Duration
	if j.Cluster.Settings != nil {
		window = j.Cluster.Settings.GuardWindow.Duration
	}
	write := guard.Write{Workload: j.workload, ByAutoscaler: true, Mode: scalebridgev1.RolloutGuardEnabled}
	write.Requested, _ = j.hpaLimits().Clamp(loudest(j.proposals).HPA)
	write.Phase = guard.PhaseAt(j.Evidence.Time, j.rolling(), (*scalebridgev1.RolloutWindow)(j.Bridged.Rollout.Window), window)
	switch decision := guard.Decide(write, j.Evidence); {
	case decision.Outcome == guard.Held:
		j.fact("holding: %s", decision.Reason)
	case meta.IsStatusConditionTrue(j.Bridged.Conditions, scalebridgev1.ConditionGuarding):
		j.fact("holding: %s", meta.FindStatusCondition(j.Bridged.Conditions, scalebridgev1.ConditionGuarding).Message)
	case write.Phase == guard.Rolling:
		j.fact("enabled; a rollout is under way, and nothing is held back")
	case write.Phase == guard.Settling:
		j.fact("enabled; a rollout has just ended, and nothing is held back")
	default:
		j.fact("enabled; no rollout is under way")
	}
}

// surgeOf returns how many pods beyond its count a workload runs in a rollout, as far as its spec tells.
func surgeOf(workload *unstructured.Unstructured, replicas int32) int32 {
	if workload == nil {
		return 0
	}
	field := func(path ...string) any {
		value, _, _ := unstructured.NestedFieldNoCopy(workload.Object, append([]string{"spec", "strategy"}, path...)...)
		return value
	}
	var surge any
	switch workload.GetKind() {
	case "Deployment":
		surge = field("rollingUpdate", "maxSurge")
	case "DeploymentConfig":
		if field("type") == "Rolling" {
			surge = field("rollingParams", "maxSurge")
		}
	case "Rollout":
		if field("canary", "trafficRouting") != nil && field("canary", "dynamicStableScale") != true {
			return replicas // The stable revision stays at full size beside the canary.
		}
		if surge = field("canary", "maxSurge"); surge == nil && field("canary") != nil {
			surge = "25%"
		}
	}
	// An absent or malformed surge gives 0.
	extra, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(fmt.Sprint(surge))), int(replicas), true)
	return int32(max(min(extra, int(replicas)), 0))
}

// withExtraPods returns the workload and its readings as they would be with more pods under the same
// load: shared load spreads over them, and the rest is the same in each.
func (j *judge) withExtraPods(extra int32) (guard.Workload, guard.Evidence) {
	workload, evidence := j.workload, j.Evidence
	workload.Pods, evidence.Readings = slices.Clone(j.Pods), slices.Clone(j.Evidence.Readings)
	for i := range evidence.Readings {
		evidence.Readings[i].Pods = maps.Clone(evidence.Readings[i].Pods)
	}
	if len(j.Pods) == 0 {
		return workload, evidence
	}
	workload.Observed += extra
	for n := range int(extra) {
		model := j.Pods[n%len(j.Pods)]
		twin := *model
		twin.Name = fmt.Sprintf("%s/%d", model.Name, n)
		workload.Pods = append(workload.Pods, &twin)
		for _, reading := range evidence.Readings {
			if sample, ok := reading.Pods[model.Name]; ok {
				reading.Pods[twin.Name] = sample
			}
		}
	}
	for i, reading := range evidence.Readings {
		for name, sample := range reading.Pods {
			if j.proposals[i].Shared {
				reading.Pods[name] = int64(float64(sample) * float64(len(j.Pods)) / float64(len(workload.Pods)))
			}
		}
	}
	return workload, evidence
}
