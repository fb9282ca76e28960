package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleTarget serves a scale subresource for one count inside another object. Point a
// HorizontalPodAutoscaler at it. The target stays the only source of truth, and deleting the
// ScaleTarget leaves the target as it is.
type ScaleTarget struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the count and says how it may change.
	Spec ScaleTargetSpec `json:"spec"`
	// status is what the server last saw. Only the server writes it.
	// +optional
	Status ScaleTargetStatus `json:"status,omitempty"`
}

// ScaleTargetSpec names a count and says how it may change.
type ScaleTargetSpec struct {
	// targetRef is the object that holds the count. Its group, kind and name are immutable.
	TargetRef TargetReference `json:"targetRef"`
	// component is the part of the target to scale, where it has several.
	// +optional
	Component string `json:"component,omitempty"`
	// profile is the name of the ScaleProfile that describes the target's kind. If it is left out
	// and just one profile fits, it is filled in at creation.
	// +optional
	Profile string `json:"profile,omitempty"`
	// mapping overrides the profile, field by field.
	// +optional
	Mapping *Mapping `json:"mapping,omitempty"`
	// minReplicas is the lowest count that can be written. An autoscaler's write is raised to it;
	// anyone else's is refused.
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// maxReplicas is the highest count that can be written. An autoscaler's write is lowered to it;
	// anyone else's is refused.
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
	// scaleDown says whether the count may decrease. Defaults to the mapping's scaleDown, or else to Allow.
	// +optional
	ScaleDown ScaleDownPolicy `json:"scaleDown,omitempty"`
	// rolloutGuard is the mode of the rollout guard. If it is left out, the server's default applies.
	// +optional
	RolloutGuard RolloutGuardMode `json:"rolloutGuard,omitempty"`
	// externalChanges says what happens when the count is changed on the target itself. Defaults to Accept.
	// +optional
	ExternalChanges ExternalChangePolicy `json:"externalChanges,omitempty"`
	// unit is what the Scale, minReplicas, maxReplicas and initialReplicas count, where a replica has
	// several pods. If it is left out, they count Replicas.
	// +optional
	Unit ScaleUnit `json:"unit,omitempty"`
	// initialReplicas is written once, if the count is 0 or absent and has never been scaled through
	// the ScaleTarget. An HPA does not start from 0.
	// +optional
	InitialReplicas *int32 `json:"initialReplicas,omitempty"`
}

// ScaleUnit is what a Scale counts.
// +enum
type ScaleUnit string

const (
	// ScaleUnitReplicas counts as the target does.
	ScaleUnitReplicas ScaleUnit = "Replicas"
	// ScaleUnitPods counts pods, as an HPA does. A write is rounded up to whole replicas.
	ScaleUnitPods ScaleUnit = "Pods"
)

// ScaleDownPolicy says whether a count may decrease.
// +enum
type ScaleDownPolicy string

const (
	// ScaleDownAllow lets the count decrease.
	ScaleDownAllow ScaleDownPolicy = "Allow"
	// ScaleDownDeny holds an autoscaler's decrease and refuses anyone else's.
	ScaleDownDeny ScaleDownPolicy = "Deny"
)

// ExternalChangePolicy says what happens when a count is changed on the target itself.
// +enum
type ExternalChangePolicy string

const (
	// ExternalChangesAccept records the change and keeps it.
	ExternalChangesAccept ExternalChangePolicy = "Accept"
	// ExternalChangesRevert records the change and puts back the last count written through the scale subresource.
	ExternalChangesRevert ExternalChangePolicy = "Revert"
)

// ConditionOutOfBounds is True while a ScaleTarget's count is beyond its bounds, and absent otherwise.
const ConditionOutOfBounds = "OutOfBounds"

// ConditionContested is True while someone else keeps undoing the writes of a ScaleTarget that
// reverts external changes, and absent otherwise.
const ConditionContested = "Contested"

// CauseTargetGone is the cause in the 503 of a ScaleTarget's Scale when its target does not exist.
const CauseTargetGone metav1.CauseType = "TargetGone"

// CountSource identifies one count: one field of one object.
// +structType=atomic
type CountSource struct {
	// uid is the object's UID.
	UID types.UID `json:"uid"`
	// field is the path of the count, or "/scale" for the object's own scale subresource, or "replicasExpression".
	Field string `json:"field"`
}

// ScaleTargetStatus is what the server last saw of a target.
type ScaleTargetStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// source is the count that desiredReplicas and lastWrittenReplicas are about. Both start anew when it changes.
	// +optional
	Source *CountSource `json:"source,omitempty"`
	// desiredReplicas is the count in the target. It is absent until the count is known.
	// +optional
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
	// replicas is the number of replicas that exist. It is absent until that is known.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// selector matches the target's pods.
	// +optional
	Selector string `json:"selector,omitempty"`
	// revisionLabels are the pod labels by which a rollout is recognised.
	// +optional
	// +listType=atomic
	RevisionLabels []string `json:"revisionLabels,omitempty"`
	// podsPerReplica is the number of selected pods for each 1 of the count, if that is more than one.
	// +optional
	PodsPerReplica int32 `json:"podsPerReplica,omitempty"`
	// lastWrittenReplicas is the last count written through the scale subresource.
	// +optional
	LastWrittenReplicas *int32 `json:"lastWrittenReplicas,omitempty"`
	// history holds the last 10 changes of the count, newest first.
	// +optional
	// +listType=atomic
	History []ScaleChange `json:"history,omitempty"`
	// rollout is the latest rollout that the guard has seen.
	// +optional
	Rollout *RolloutWindow `json:"rollout,omitempty"`
	// access lists the rights that the author of the spec held when it was written.
	// +optional
	// +listType=atomic
	Access []AccessGrant `json:"access,omitempty"`
	// conditions are Ready, Guarding, OutOfBounds and Contested.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleTargetList is a list of ScaleTargets.
type ScaleTargetList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the ScaleTargets.
	Items []ScaleTarget `json:"items"`
}
