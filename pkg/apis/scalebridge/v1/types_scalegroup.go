package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleGroup serves one scale subresource for the sum of several workloads, in this cluster or in others.
type ScaleGroup struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec lists the members and says how they share the total.
	Spec ScaleGroupSpec `json:"spec"`
	// status is what the server last saw. Only the server writes it.
	// +optional
	Status ScaleGroupStatus `json:"status,omitempty"`
}

// ScaleGroupSpec lists a group's members and says how they share the total.
type ScaleGroupSpec struct {
	// policy says how the total is split. Defaults to Weighted.
	// +optional
	Policy GroupPolicy `json:"policy,omitempty"`
	// replicas is the total. If it is absent at creation it becomes the members' present sum;
	// absent later, it keeps its value. A group with the Observe policy has none.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// minReplicas is the lowest total. An autoscaler's write is raised to it; anyone else's is refused.
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// maxReplicas is the highest total. An autoscaler's write is lowered to it; anyone else's is refused.
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
	// rolloutGuard is the mode of the rollout guard. If it is left out, the server's default applies.
	// +optional
	RolloutGuard RolloutGuardMode `json:"rolloutGuard,omitempty"`
	// selector matches the members' pods in this cluster. It may be left out where one that matches
	// exactly those pods can be derived, as when the members' selectors differ in one label's value.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// members are the workloads: anything with a scale subresource except a ScaleGroup, at most 100.
	// +listType=atomic
	Members []GroupMember `json:"members"`
	// mirrorTo is a workload, in this cluster or the one it names, that is kept at the sum of the members' desired counts.
	// It needs the Observe policy and cannot be a member.
	// +optional
	MirrorTo *TargetReference `json:"mirrorTo,omitempty"`
	// maxUnavailable is how far the ready replicas may fall below the total while replicas move between
	// members: a number, or a percentage of the total, rounded down. If it is left out, it is 0.
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// overflowAfter is for how long a member may fail to make replicas ready before they go to the
	// others. If it is left out, they stay.
	// +optional
	OverflowAfter *metav1.Duration `json:"overflowAfter,omitempty"`
}

// GroupPolicy says how a group's total is split.
// +enum
type GroupPolicy string

const (
	// GroupPolicyWeighted splits the total in proportion to the members' weights.
	GroupPolicyWeighted GroupPolicy = "Weighted"
	// GroupPolicyPriority fills the members in order, each up to its maxReplicas.
	GroupPolicyPriority GroupPolicy = "Priority"
	// GroupPolicyObserve only sums the members. The group cannot be scaled.
	GroupPolicyObserve GroupPolicy = "Observe"
)

// GroupMember is one workload of a group.
type GroupMember struct {
	// name identifies the member within the group.
	Name string `json:"name"`
	// cluster is the name of a cluster that an administrator has registered, as the Secret
	// cluster-NAME in the server's namespace. Empty means this cluster. An autoscaler sees no pods
	// in other clusters, so it needs Object or External metrics with an AverageValue target.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// targetRef is the workload, in a namespace with the name of the group's.
	TargetRef TargetReference `json:"targetRef"`
	// weight is the member's part of the total under the Weighted policy. Defaults to 1.
	// A member of weight 0 gets only its minimum, and what the others cannot take.
	// +optional
	Weight *int32 `json:"weight,omitempty"`
	// minReplicas is the member's smallest share.
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// minActiveReplicas is the member's smallest share of any total but 0.
	// +optional
	MinActiveReplicas *int32 `json:"minActiveReplicas,omitempty"`
	// maxReplicas is the member's largest share.
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// ScaleGroupStatus is what the server last saw of a group's members.
type ScaleGroupStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// desiredReplicas is the sum of the members' desired counts. It is absent until all are known.
	// +optional
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
	// replicas is the number of replicas that exist in all members. It is absent until all are known.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// readyReplicas is the number of ready replicas in all members. It is absent unless all are known.
	// +optional
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`
	// selector matches the members' pods.
	// +optional
	Selector string `json:"selector,omitempty"`
	// members holds the last known counts of each member.
	// +optional
	// +listType=atomic
	Members []GroupMemberStatus `json:"members,omitempty"`

	// createdAfter is the last resourceVersion before the group existed. It tells which of two
	// groups is the older, also if they were created within the same second.
	// +optional
	CreatedAfter string `json:"createdAfter,omitempty"`

	CountLog `json:",inline"`

	// rollout is the latest rollout that the guard has seen.
	// +optional
	Rollout *RolloutWindow `json:"rollout,omitempty"`
	// access lists the rights that the author of the spec held when it was written.
	// +optional
	// +listType=atomic
	Access []AccessGrant `json:"access,omitempty"`
	// conditions are Ready, Degraded, Unsatisfiable, Conflict and Guarding.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// The conditions that only a ScaleGroup reports.
const (
	// ConditionDegraded is True while a member or the mirror cannot be read or written, or a member is short of ready replicas.
	ConditionDegraded = "Degraded"
	// ConditionUnsatisfiable is True while the members' counts cannot add up to the total.
	ConditionUnsatisfiable = "Unsatisfiable"
	// ConditionConflict is True while the group writes nothing, because an older group writes one
	// of its workloads or because it would count one twice.
	ConditionConflict = "Conflict"

	// ReasonDuplicateMember is the Conflict of two members that are one workload. The group has no sum then.
	ReasonDuplicateMember = "DuplicateMember"
)

// GroupMemberStatus holds the last known counts of one member.
type GroupMemberStatus struct {
	// name is the member's name.
	Name string `json:"name"`
	// desiredReplicas is the count in the member's scale subresource. It is absent until the member has been read.
	// +optional
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
	// replicas is the number of the member's replicas that exist. It is absent until the member has been read.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// selector is the one in the scale subresource of a member in this cluster.
	// +optional
	Selector string `json:"selector,omitempty"`
	// stale is true while the member cannot be read. Its counts are then the last known ones.
	// +optional
	Stale bool `json:"stale,omitempty"`
	// staleSince is when the member became stale.
	// +optional
	StaleSince *metav1.Time `json:"staleSince,omitempty"`
	// missingSince is since when the member's cluster answers that the workload does not exist.
	// After 30 seconds of that, its counts are 0 and its share goes to the others.
	// +optional
	MissingSince *metav1.Time `json:"missingSince,omitempty"`
	// message says why the member is stale, or why its ready replicas are not known.
	// +optional
	Message string `json:"message,omitempty"`
	// readyReplicas is the number of the member's replicas that are ready. It is absent if that is not known.
	// +optional
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`
	// share is the member's part of the total.
	// +optional
	Share *int32 `json:"share,omitempty"`
	// heldReplicas stay beyond its share until other members' replicas are ready.
	// +optional
	HeldReplicas int32 `json:"heldReplicas,omitempty"`
	// overflowedReplicas have gone to other members, because this one did not make them ready.
	// +optional
	OverflowedReplicas int32 `json:"overflowedReplicas,omitempty"`
	// waitingReplicas are asked of it beyond its share, to find out when it has room again. They are in none of the group's sums.
	// +optional
	WaitingReplicas int32 `json:"waitingReplicas,omitempty"`
	// capacity is how many replicas the member has made ready. It is set only while it would be given more.
	// +optional
	Capacity *int32 `json:"capacity,omitempty"`
	// shortSince is since when the member has had fewer ready replicas than shortOf.
	// +optional
	ShortSince *metav1.Time `json:"shortSince,omitempty"`
	// shortOf is what was asked of the member at shortSince.
	// +optional
	ShortOf int32 `json:"shortOf,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ScaleGroupList is a list of ScaleGroups.
type ScaleGroupList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the ScaleGroups.
	Items []ScaleGroup `json:"items"`
}
