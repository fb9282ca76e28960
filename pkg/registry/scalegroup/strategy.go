package scalegroup

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge/validation"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// strategy governs writes of the whole object. The hooks have already replaced the status that
// was sent by the time it runs.
type strategy struct {
	stored.Strategy
}

var (
	_ rest.CreateUpdateResetFieldsStrategy = strategy{}
	_ rest.UpdateResetFieldsStrategy       = statusStrategy{}
)

func (strategy) AllowUnconditionalUpdate(context.Context) bool    { return true }
func (strategy) PrepareForCreate(context.Context, runtime.Object) {}

func (strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return stored.ResetField("status", scalebridgev1.SchemeGroupVersion)
}

func (strategy) PrepareForUpdate(_ context.Context, obj, oldObj runtime.Object) {
	group, old := obj.(*scalebridge.ScaleGroup), oldObj.(*scalebridge.ScaleGroup)
	if !equality.Semantic.DeepEqual(group.Spec, old.Spec) {
		group.Generation++
		summarizeUpdate(group, old)
	}
}

// summarizeUpdate is summarize for a group that exists, where a first total is a change of the spec.
func summarizeUpdate(group, old *scalebridge.ScaleGroup) {
	summarize(group)
	if old.Spec.Replicas == nil && group.Spec.Replicas != nil {
		group.Generation, group.Status.CountChangedAfter = old.Generation+1, old.ResourceVersion
	}
}

func (strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	return validation.ValidateScaleGroup(obj.(*scalebridge.ScaleGroup))
}

func (s strategy) ValidateUpdate(ctx context.Context, obj, _ runtime.Object) field.ErrorList {
	return s.Validate(ctx, obj)
}

func (strategy) WarningsOnCreate(_ context.Context, obj runtime.Object) []string {
	return warnings(obj.(*scalebridge.ScaleGroup))
}

func (strategy) WarningsOnUpdate(_ context.Context, obj, old runtime.Object) []string {
	told := warnings(old.(*scalebridge.ScaleGroup))
	return slices.DeleteFunc(warnings(obj.(*scalebridge.ScaleGroup)), func(warning string) bool { return slices.Contains(told, warning) })
}

func warnings(group *scalebridge.ScaleGroup) []string {
	var warnings []string
	if ready := meta.FindStatusCondition(group.Status.Conditions, scalebridgev1.ConditionReady); ready.Status != metav1.ConditionTrue {
		warnings = append(warnings, "the group has no Scale yet: "+ready.Message)
	}
	spec := &group.Spec
	isBounded := func(m scalebridge.GroupMember) bool { return m.MinReplicas != nil || m.MaxReplicas != nil }
	switch {
	case spec.Policy != scalebridge.GroupPolicyObserve:
		if slices.ContainsFunc(spec.Members, func(m scalebridge.GroupMember) bool { return m.Cluster != "" }) {
			warnings = append(warnings, "a HorizontalPodAutoscaler sees only this cluster's pods, so for a group with remote members it needs Object or External metrics with an AverageValue target")
		}
	case spec.MinReplicas != nil || spec.MaxReplicas != nil || slices.ContainsFunc(spec.Members, isBounded):
		warnings = append(warnings, "minReplicas and maxReplicas have no effect with spec.policy Observe")
	}
	return warnings
}

// statusStrategy governs writes of the status subresource.
type statusStrategy struct {
	strategy
}

var ownConditions = sets.New(scalebridgev1.ConditionReady, scalebridgev1.ConditionDegraded,
	scalebridgev1.ConditionUnsatisfiable, scalebridgev1.ConditionConflict, scalebridgev1.ConditionGuarding)

func (statusStrategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return stored.ResetField("spec", scalebridgev1.SchemeGroupVersion)
}

// PrepareForUpdate lets others write conditions of their own and nothing else, since the rest of
// the status decides what the server writes to workloads.
func (statusStrategy) PrepareForUpdate(ctx context.Context, obj, oldObj runtime.Object) {
	group, old := obj.(*scalebridge.ScaleGroup), oldObj.(*scalebridge.ScaleGroup)
	metav1.ResetObjectMetaForStatus(group, old)
	sent := group.Status
	group.Spec, group.Status = old.Spec, *old.Status.DeepCopy()
	status := &group.Status
	if !stored.ByServer(ctx) {
		status.Conditions = append(
			slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool { return !ownConditions.Has(c.Type) }),
			slices.DeleteFunc(sent.Conditions, func(c metav1.Condition) bool { return ownConditions.Has(c.Type) })...)
		return
	}

	status.ObservedGeneration, status.Rollout, status.Conditions = sent.ObservedGeneration, sent.Rollout, sent.Conditions
	if slices.EqualFunc(sent.Members, status.Members, func(a, b scalebridge.GroupMemberStatus) bool { return a.Name == b.Name }) {
		status.Members = sent.Members
	}
	summarizeUpdate(group, old)
	if group.Spec.Policy == scalebridge.GroupPolicyObserve {
		recordObservedChange(status, &old.Status)
	}
}

// recordObservedChange puts a change of the sum into the history. Who scaled a member is not known
// here, so the entry names the member.
func recordObservedChange(status, old *scalebridge.ScaleGroupStatus) {
	from, to := old.DesiredReplicas, status.DesiredReplicas
	if from == nil || to == nil || *from == *to {
		return
	}
	var changed []string
	for i, member := range status.Members {
		if !ptr.Equal(member.DesiredReplicas, old.Members[i].DesiredReplicas) {
			changed = append(changed, member.Name)
		}
	}
	status.History = history.Record(status.History, scalebridge.ScaleChange{
		Time: metav1.Now().Rfc3339Copy(), User: "member:" + strings.Join(changed, ","),
		From: *from, To: *to, Requested: *to, Reason: scalebridge.ScaleReasonExternal,
	})
}

func (statusStrategy) ValidateUpdate(_ context.Context, obj, _ runtime.Object) field.ErrorList {
	return validation.Brief(metav1validation.ValidateConditions(obj.(*scalebridge.ScaleGroup).Status.Conditions, field.NewPath("status", "conditions")))
}

func (statusStrategy) WarningsOnUpdate(context.Context, runtime.Object, runtime.Object) []string {
	return nil
}
