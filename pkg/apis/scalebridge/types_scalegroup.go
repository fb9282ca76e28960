package scalebridge

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleGroup serves one scale subresource for the sum of several workloads, in this cluster or in others.
type ScaleGroup struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	Spec   ScaleGroupSpec
	Status ScaleGroupStatus
}

// ScaleGroupSpec lists a group's members and says how they share the total.
type ScaleGroupSpec struct {
	Policy         GroupPolicy
	Replicas       *int32
	MinReplicas    *int32
	MaxReplicas    *int32
	RolloutGuard   RolloutGuardMode
	Selector       *metav1.LabelSelector
	Members        []GroupMember
	MirrorTo       *TargetReference
	MaxUnavailable *intstr.IntOrString
	OverflowAfter  *metav1.Duration
}

// GroupPolicy says how a group's total is split.
type GroupPolicy string

// The values of GroupPolicy.
const (
	GroupPolicyWeighted GroupPolicy = "Weighted"
	GroupPolicyPriority GroupPolicy = "Priority"
	GroupPolicyObserve  GroupPolicy = "Observe"
)

// GroupMember is one workload of a group.
type GroupMember struct {
	Name              string
	Cluster           string
	TargetRef         TargetReference
	Weight            *int32
	MinReplicas       *int32
	MinActiveReplicas *int32
	MaxReplicas       *int32
}

// ScaleGroupStatus is what the server last saw of a group's members.
type ScaleGroupStatus struct {
	ObservedGeneration int64
	DesiredReplicas    *int32
	Replicas           *int32
	ReadyReplicas      *int32
	Selector           string
	Members            []GroupMemberStatus
	CreatedAfter       string

	CountLog

	Rollout    *RolloutWindow
	Access     []AccessGrant
	Conditions []metav1.Condition
}

// GroupMemberStatus holds the last known counts of one member.
type GroupMemberStatus struct {
	Name               string
	DesiredReplicas    *int32
	Replicas           *int32
	Selector           string
	Stale              bool
	StaleSince         *metav1.Time
	MissingSince       *metav1.Time
	Message            string
	ReadyReplicas      *int32
	Share              *int32
	HeldReplicas       int32
	OverflowedReplicas int32
	WaitingReplicas    int32
	Capacity           *int32
	ShortSince         *metav1.Time
	ShortOf            int32
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleGroupList is a list of ScaleGroups.
type ScaleGroupList struct {
	metav1.TypeMeta
	metav1.ListMeta

	Items []ScaleGroup
}
