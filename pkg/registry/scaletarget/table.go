package scaletarget

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

var table = stored.Table[*scalebridge.ScaleTarget]{
	{Name: "Target", Description: "The object that holds the count, and its component.", Cell: func(t *scalebridge.ScaleTarget) any {
		name := t.Spec.TargetRef.Kind + "/" + t.Spec.TargetRef.Name
		if t.Spec.Component != "" {
			name += "[" + t.Spec.Component + "]"
		}
		return name
	}},
	{Name: "Desired", Type: "integer", Description: "The count in the target.", Cell: func(t *scalebridge.ScaleTarget) any {
		// While the target cannot be read, the status holds the last count that was seen.
		if t.Status.Replicas == nil {
			return stored.CountCell(nil)
		}
		return stored.CountCell(t.Status.DesiredReplicas)
	}},
	{Name: "Current", Type: "integer", Description: "The replicas that exist.", Cell: func(t *scalebridge.ScaleTarget) any { return stored.CountCell(t.Status.Replicas) }},
	{Name: "Ready", Description: "Whether the Scale can be used.", Cell: func(t *scalebridge.ScaleTarget) any { return string(ready(t).Status) }},
	{Name: "Reason", Description: "Why it is not ready, or that it has lost its HPA, or that its count is contested or out of bounds.", Cell: func(t *scalebridge.ScaleTarget) any { return trouble(t).Reason }},
	{Name: "Profile", Description: "The ScaleProfile in use.", Wide: true, Cell: func(t *scalebridge.ScaleTarget) any { return cmp.Or(t.Spec.Profile, "<none>") }},
	{Name: "Message", Description: "The reason in full, and the remedy.", Wide: true, Cell: func(t *scalebridge.ScaleTarget) any { return trouble(t).Message }},
}

func ready(target *scalebridge.ScaleTarget) *metav1.Condition {
	return cmp.Or(meta.FindStatusCondition(target.Status.Conditions, scalebridge.ConditionReady), &metav1.Condition{Status: metav1.ConditionUnknown})
}

func trouble(target *scalebridge.ScaleTarget) *metav1.Condition {
	if condition := ready(target); condition.Status != metav1.ConditionTrue {
		return condition
	}
	conditions := target.Status.Conditions
	return cmp.Or(meta.FindStatusCondition(conditions, scalebridgev1.ConditionHPALost), meta.FindStatusCondition(conditions, scalebridge.ConditionContested),
		meta.FindStatusCondition(conditions, scalebridge.ConditionOutOfBounds), &metav1.Condition{})
}
