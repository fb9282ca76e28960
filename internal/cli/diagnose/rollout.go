package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func (j *judge) guardMode() scalebridgev1.RolloutGuardMode {
	switch {
	case j.Bridged == nil && j.guardLabel().works():
		return scalebridgev1.RolloutGuardEnabled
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
	j.idleLabel()
	if j.guardMode() == scalebridgev1.RolloutGuardEnabled {
		j.guarded()
		return
	}
	if label := j.guardLabel(); label.value != "" && !label.missing && !label.down {
		j.fact("the namespace is labelled %s=%s: %s", label.label, label.value, label)
	}
	if j.miscounted {
		j.fact("none")
		return
	}
	extra, _ := surgeOf(j.Workload, j.workload.Replicas)
	switch inflation, deflation, foreseen := j.inflation(), j.deflation(), j.foreseenInflation(); {
	case j.workload.PodsPerReplica > 1 && slices.ContainsFunc(j.HPA.Spec.Metrics, pods.CountedFor):
		j.find(Warning, j.guardRemedy(Finding{
			Code: "SeveralPodsPerReplica", Cause: fmt.Sprintf("each replica has %d pods, and the HPA counts pods, so it asks for %[1]d times too many", j.workload.PodsPerReplica),
		}))
	case inflation != "":
		j.find(Warning, j.guardRemedy(Finding{Code: "RolloutInflates", Cause: inflation}))
	case deflation != "":
		j.find(Warning, j.guardRemedy(Finding{Code: "CountDeflates", Cause: deflation}))
	case foreseen != "":
		j.find(Warning, j.guardRemedy(Finding{Code: "RolloutWouldInflate", Cause: "a slow or stalled rollout would inflate the count: " + foreseen}))
	case j.rolling():
		j.fact("none; a rollout is under way, and does not inflate the count")
	case extra > 0:
		j.fact("none; at this load, a rollout's %s would not inflate the count", Plural(extra, "extra pod"))
	default:
		j.fact("none, and no rollout is under way")
	}
}

// foreseenInflation says what a rollout's extra pods would do if they stayed until they are measured, or returns "".
func (j *judge) foreseenInflation() string {
	replicas, limits := j.workload.Replicas, j.hpaLimits()
	if !j.canRise() {
		return ""
	}
	if winner, exceeds := j.excess(j.onceMeasured()); exceeds && j.rolling() && !winner.Shared && replicas < limits.Max.Replicas {
		return fmt.Sprintf("once all %d pods of this one are measured, the HPA would go from %d to %d although %s", len(j.Pods), replicas, winner.HPA, winner)
	}
	// From its maximum, where the last rollout may have left it, the count first has to come down.
	asked := loudest(j.proposals).HPA
	if replicas >= limits.Max.Replicas {
		replicas, _ = limits.Clamp(asked)
	}
	extra, _ := surgeOf(j.Workload, replicas)
	if typical := j.typicalPods(); extra > 0 && len(typical) > 0 && replicas <= largestStep && replicas < limits.Max.Replicas {
		surging := rules.Propose(j.withPods(typical, replicas, extra))
		if winner := loudest(surging); !winner.Shared && winner.HPA > max(replicas, needed(surging), asked) {
			return fmt.Sprintf("with its %s, the HPA would go from %d to %d although %s", Plural(extra, "extra pod"), replicas, winner.HPA, winner)
		}
	}
	return ""
}

func (j *judge) guardRemedy(finding Finding) Finding {
	if j.guardLabel().label != "" {
		finding = j.labelRemedy(finding, j.guardLabel())
		if api, served := j.Cluster.APIs[scalebridgev1.GroupName]; !served || api.Outage != "" || !j.adoptable() {
			return finding
		}
		finding.Remedy += "; or else, with the last command, put a ScaleTarget in front of this one workload"
		return j.adoptRemedy(finding)
	}
	finding.Remedy = fmt.Sprintf("switch the rollout guard from %s to Enabled", j.guardMode())
	finding.Commands = []string{j.kubectl("patch", j.targetName(), "--type=merge", "-p", `{"spec":{"rolloutGuard":"Enabled"}}`)}
	return finding
}

// unchecked finds a write that the guard could not examine. It needs no metric, since one is likely to be lacking.
func (j *judge) unchecked() {
	var cause string
	history := j.recentHistory()
	if i := slices.IndexFunc(history, func(c scalebridge.ScaleChange) bool { return c.Reason == scalebridge.ScaleReasonUnchecked }); i >= 0 {
		cause = fmt.Sprintf("the rollout guard let the count go from %d to %d unchecked, %s, because it found no HPA or had no metrics for 30 seconds",
			history[i].From, history[i].To, j.ago(history[i].Time))
	}
	// A workload that is guarded in place has no history. A write that was held since shows that the guard can see again.
	skipped, held := j.lastNotice("GuardSkipped"), j.lastNotice("ScaleGuarded")
	if heldSince := skipped != nil && held != nil && skipped.LastTimestamp.Before(&held.LastTimestamp); j.Bridged == nil && skipped != nil && !heldSince {
		cause = fmt.Sprintf("the rollout guard let a write through unchecked, %s: %s", j.ago(skipped.LastTimestamp), skipped.Message)
	}
	if cause != "" {
		j.find(Warning, Finding{
			Code: "GuardUnchecked", Cause: cause,
			Remedy:   "its Event says what was lacking; mend that, since what a rollout adds unchecked stays until the rollout ends",
			Commands: []string{j.kubectl("get", "events", "--field-selector", "reason=GuardSkipped,involvedObject.name="+j.HPA.Name)},
		})
	}
}

// lastNotice returns the latest of Scalebridge's Events on the HPA that has one of the reasons, or nil.
func (j *judge) lastNotice(reasons ...string) (last *corev1.Event) {
	for _, event := range j.Notices {
		if slices.Contains(reasons, event.Reason) && (last == nil || last.LastTimestamp.Before(&event.LastTimestamp)) {
			last = event
		}
	}
	return last
}

// isAskingFor reports whether the HPA's last poll made the write that one of the guard's Events tells of.
func (j *judge) isAskingFor(event *corev1.Event) bool {
	asked, kept, ok := rules.ParseSummary(event.Message)
	return ok && asked == j.HPA.Status.DesiredReplicas && kept == j.workload.Replicas && rules.AsksForAnother(j.HPA, kept)
}

// uninflated returns the count that an observing guard would have kept through the present rollout, or else the present count.
func (j *judge) uninflated() int32 {
	if j.Bridged != nil && j.Bridged.Rollout.Window != nil && j.Bridged.Rollout.Window.KeptReplicas > 0 {
		return min(j.Bridged.Rollout.Window.KeptReplicas, j.workload.Replicas)
	}
	start, _ := j.rolloutStart()
	if last := j.lastNotice("GuardWouldHold", "ScaleGuarded"); last != nil && last.Reason == "GuardWouldHold" && j.rolling() && !last.LastTimestamp.Time.Before(start) {
		if _, kept, ok := rules.ParseSummary(last.Message); ok {
			return min(kept, j.workload.Replicas)
		}
	}
	return j.workload.Replicas
}

func (j *judge) guarded() {
	var window time.Duration
	if j.Cluster.Settings != nil {
		window = j.Cluster.Settings.GuardWindow.Duration
	}
	bridged := cmp.Or(j.Bridged, &Bridged{})
	if j.Bridged == nil {
		j.fact("in place, by the namespace's label %s", scalebridgev1.GuardLabel)
		if unknown := j.guardLabel().unknown; unknown != nil {
			j.fact("that the label is at work could not be confirmed: %v", unknown)
		}
	}
	write := rules.Write{Workload: j.workload, ByAutoscaler: true, Mode: scalebridgev1.RolloutGuardEnabled}
	write.Requested, _ = j.hpaLimits().Clamp(loudest(j.proposals).HPA)
	write.Phase = rules.PhaseAt(j.Evidence.Time, j.rolling(), (*scalebridgev1.RolloutWindow)(bridged.Rollout.Window), window)
	last := j.lastNotice("UnlistedAutoscaler", "ScaleGuarded")
	switch decision := rules.Decide(write, j.Evidence); {
	case decision.Outcome == rules.Held && j.Bridged == nil && last != nil && last.Reason == "UnlistedAutoscaler":
		j.find(Warning, Finding{
			Code: "UnlistedAutoscaler", Cause: fmt.Sprintf("the guard should hold the HPA's %d, but does not: %s", write.Requested, last.Message),
			Remedy:   "add that user to the chart's value autoscalerUsers",
			Commands: []string{j.kubectl("get", "events", "--field-selector", "reason=UnlistedAutoscaler,involvedObject.name="+j.HPA.Name)},
		})
	case decision.Outcome == rules.Held:
		j.fact("holding: %s", decision.Reason)
		if j.workload.PodsPerReplica > 1 && needed(j.proposals) < j.workload.Replicas {
			j.fact("%d would do, but the count can fall only with spec.unit Pods", needed(j.proposals))
		}
	case meta.IsStatusConditionTrue(bridged.Conditions, scalebridgev1.ConditionGuarding):
		j.fact("holding: %s", meta.FindStatusCondition(bridged.Conditions, scalebridgev1.ConditionGuarding).Message)
	case last != nil && last.Reason == "ScaleGuarded" && j.HPA.Status.CurrentReplicas == j.workload.Replicas && j.isAskingFor(last):
		// Only the server knows which pods are young.
		j.fact("holding: %s", last.Message)
	case write.Phase == rules.Rolling:
		j.fact("enabled; a rollout is under way, and nothing is held back")
	case write.Phase == rules.Settling:
		j.fact("enabled; a rollout has just ended, and nothing is held back")
	default:
		j.fact("enabled; no rollout is under way")
	}
}
