package scaletarget

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// maxMessageLength cuts a message that quotes a target, which could exceed what a condition may hold.
const maxMessageLength = 4096

// isAbout reports whether what a ScaleTarget remembers belongs to the count that the view shows.
// What was seen of another count must neither pass for an external change nor be put back.
func isAbout(target *scalebridgev1.ScaleTarget, view *targets.View) bool {
	status := &target.Status
	if status.Source == nil {
		// v0.1.0 recorded no source. Its status is about this count if it has never lost sight of it.
		return status.ObservedGeneration == target.Generation && status.Replicas != nil
	}
	return *status.Source == view.Source()
}

// describeContest reports whether it has set the condition.
func describeContest(status *scalebridgev1.ScaleTargetStatus, target *scalebridgev1.ScaleTarget, contest history.Contest) bool {
	if contest.Rival == "" || target.Spec.ExternalChanges != scalebridgev1.ExternalChangesRevert {
		meta.RemoveStatusCondition(&status.Conditions, scalebridgev1.ConditionContested)
		return false
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: scalebridgev1.ConditionContested, Status: metav1.ConditionTrue, ObservedGeneration: target.Generation, Reason: "CountIsReset",
		Message: fmt.Sprintf("the field manager %q undoes each write of the count, so reverting backs off; make it leave the count alone, or target the object from which it takes the count", contest.Rival),
	})
	return true
}

func describeCount(status *scalebridgev1.ScaleTargetStatus, generation int64, view *targets.View) {
	status.Source, status.DesiredReplicas, status.Replicas = new(view.Source()), &view.Replicas, &view.StatusReplicas
	status.Selector, status.RevisionLabels = view.Selector.String(), view.RevisionLabels
	if status.PodsPerReplica = 0; view.PodsPerReplica > 1 {
		status.PodsPerReplica = view.PodsPerReplica
	}

	var message string
	if limits := view.Limits; limits.Crossed() {
		message = fmt.Sprintf("no count is within the bounds, because %s and %s", limits.Min, limits.Max)
	} else if _, bound := limits.Clamp(view.Replicas); bound != nil {
		message = fmt.Sprintf("the count is %d, but %s; it stays until it is next written", view.Replicas, bound)
	} else {
		meta.RemoveStatusCondition(&status.Conditions, scalebridgev1.ConditionOutOfBounds)
		return
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: scalebridgev1.ConditionOutOfBounds, Status: metav1.ConditionTrue, ObservedGeneration: generation,
		Reason: scalebridgev1.ConditionOutOfBounds, Message: message,
	})
}

func describeReadiness(status *scalebridgev1.ScaleTargetStatus, generation int64, advice string, err error) {
	ready := metav1.Condition{
		Type: scalebridgev1.ConditionReady, Status: metav1.ConditionTrue, ObservedGeneration: generation,
		Reason: "Available", Message: advice,
	}
	if err != nil {
		notReady := targets.AsNotReady(err)
		ready.Status, ready.Reason = metav1.ConditionFalse, notReady.Reason
		ready.Message = strings.ToValidUTF8(notReady.Message[:min(len(notReady.Message), maxMessageLength)], "")
	}
	status.ObservedGeneration = generation
	meta.SetStatusCondition(&status.Conditions, ready)
}
