package scalebridge

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleTarget serves a scale subresource for one count inside another object. Point a
// HorizontalPodAutoscaler at it. The target stays the only source of truth, and deleting the
// ScaleTarget leaves the target as it is.
type ScaleTarget struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	Spec   ScaleTargetSpec
	Status ScaleTargetStatus
}

// ScaleTargetSpec names a count and says how it may change.
type ScaleTargetSpec struct {
	TargetRef       TargetReference
	Component       string
	Profile         string
	Mapping         *Mapping
	MinReplicas     *int32
	MaxReplicas     *int32
	ScaleDown       ScaleDownPolicy
	RolloutGuard    RolloutGuardMode
	ExternalChanges ExternalChangePolicy
	Unit            ScaleUnit
	InitialReplicas *int32
}

// ScaleUnit is what a Scale counts.
type ScaleUnit string

// The values of ScaleUnit.
const (
	ScaleUnitReplicas ScaleUnit = "Replicas"
	ScaleUnitPods     ScaleUnit = "Pods"
)

// ScaleDownPolicy says whether a count may decrease.
type ScaleDownPolicy string

// The values of ScaleDownPolicy.
const (
	ScaleDownAllow ScaleDownPolicy = "Allow"
	ScaleDownDeny  ScaleDownPolicy = "Deny"
)

// ExternalChangePolicy says what happens when a count is changed on the target itself.
type ExternalChangePolicy string

// The values of ExternalChangePolicy.
const (
	ExternalChangesAccept ExternalChangePolicy = "Accept"
	ExternalChangesRevert ExternalChangePolicy = "Revert"
)

// ConditionOutOfBounds is True while a ScaleTarget's count is beyond its bounds, and absent otherwise.
const ConditionOutOfBounds = "OutOfBounds"

// ConditionContested is True while someone else keeps undoing a ScaleTarget's writes, and absent otherwise.
const ConditionContested = "Contested"

// CountSource identifies one count: one field of one object.
type CountSource struct {
	UID   types.UID
	Field string
}

// ScaleTargetStatus is what the server last saw of a target.
type ScaleTargetStatus struct {
	ObservedGeneration  int64
	Source              *CountSource
	DesiredReplicas     *int32
	Replicas            *int32
	Selector            string
	RevisionLabels      []string
	PodsPerReplica      int32
	LastWrittenReplicas *int32
	History             []ScaleChange
	Rollout             *RolloutWindow
	Access              []AccessGrant
	Conditions          []metav1.Condition
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleTargetList is a list of ScaleTargets.
type ScaleTargetList struct {
	metav1.TypeMeta
	metav1.ListMeta

	Items []ScaleTarget
}
