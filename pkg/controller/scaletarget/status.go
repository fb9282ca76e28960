package scaletarget

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/targets"
)

// maxMessageLength cuts a message that quotes a target, which could exceed what a condition may hold.
const maxMessageLength = 4096

func describeCount(status *scalebridgev1.ScaleTargetStatus, generation int64, view *targets.View) {
	status.DesiredReplicas, status.Replicas = &view.Replicas, &view.StatusReplicas
	status.Selector, status.RevisionLabels = view.Selector.String(), view.RevisionLabels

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
		problem := targets.AsProblem(err)
		ready.Status, ready.Reason = metav1.ConditionFalse, problem.Reason
		ready.Message = strings.ToValidUTF8(problem.Message[:min(len(problem.Message), maxMessageLength)], "")
	}
	status.ObservedGeneration = generation
	meta.SetStatusCondition(&status.Conditions, ready)
}
