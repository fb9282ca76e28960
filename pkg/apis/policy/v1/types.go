package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hold;holds
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.targetRef.kind`,priority=1
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.spec.targetRef.name`
// +kubebuilder:printcolumn:name=Floor,type=integer,JSONPath=`.status.minReplicas`
// +kubebuilder:printcolumn:name=Freeze,type=string,JSONPath=`.spec.freeze`
// +kubebuilder:printcolumn:name=Active,type=string,JSONPath=`.status.conditions[?(@.type=="Active")].status`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Active")].reason`
// +kubebuilder:printcolumn:name=Until,type=string,JSONPath=`.spec.until`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.spec.reason`,priority=1

// ScaleHold puts a floor under a count that a HorizontalPodAutoscaler sets, or freezes it, with no edit to the autoscaler.
// Of several holds the highest floor wins, and a floor wins over a freeze. Nothing is held while no Scalebridge server runs.
type ScaleHold struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what is held, and when.
	Spec ScaleHoldSpec `json:"spec"`
	// status is what the server last saw. Only the server writes it.
	// +optional
	Status ScaleHoldStatus `json:"status,omitempty"`
}

// The formats alone admit times and durations that Go cannot parse, and one such hold would fail every list. Hence the patterns.

// +kubebuilder:validation:XValidation:rule=`has(self.minReplicas) || has(self.minReplicasOf) || has(self.freeze)`,reason=FieldValueRequired,message=`the hold has nothing to do: set minReplicas, minReplicasOf or freeze`
// +kubebuilder:validation:XValidation:rule=`has(self.targetRef) || !has(self.minReplicas) && !has(self.minReplicasOf) && !has(self.whileMetricsMissingFor)`,reason=FieldValueRequired,fieldPath=`.targetRef`,message=`minReplicas, minReplicasOf and whileMetricsMissingFor are for one workload: name it, or set only freeze to hold the whole namespace`
// +kubebuilder:validation:XValidation:rule=`!has(self.from) || !has(self.until) || self.from < self.until`,fieldPath=`.until`,message=`must be later than spec.from`
// +kubebuilder:validation:XValidation:rule=`!has(self.targetRef) || !has(self.minReplicasOf) || self.minReplicasOf.kind != self.targetRef.kind || self.minReplicasOf.name != self.targetRef.name || self.minReplicasOf.apiVersion.find('^.*/') != self.targetRef.apiVersion.find('^.*/')`,fieldPath=`.minReplicasOf`,message=`must name another workload than spec.targetRef; to keep a count from falling, set freeze to Decreases`

// ScaleHoldSpec says what is held, and when.
type ScaleHoldSpec struct {
	// targetRef is what the autoscaler's scaleTargetRef names. Left out, it is every workload in the
	// namespace that an autoscaler targets, and only freeze is allowed.
	// +optional
	TargetRef *WorkloadReference `json:"targetRef,omitempty"`
	// minReplicas is a floor. The count is raised to it, and load can take it higher. It stops at the autoscaler's
	// maxReplicas and at the target's own bounds. It leaves a workload at 0, unless KEDA or the autoscaler has put it to sleep.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// minReplicasOf is a floor that follows the count of another workload in the namespace. Beside minReplicas, the higher one applies.
	// +optional
	MinReplicasOf *FollowedWorkload `json:"minReplicasOf,omitempty"`
	// freeze keeps autoscalers from lowering the count (Decreases), or from changing it (All). A count that a person sets stands.
	// +optional
	Freeze Freeze `json:"freeze,omitempty"`
	// from is when the hold begins, such as 2027-01-02T06:00:00Z. Left out, it begins at once.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	From *metav1.Time `json:"from,omitempty"`
	// until is when the hold ends. The count then stays for the autoscaler's scale-down stabilization window, and falls
	// by its policies. Left out, the hold lasts until it is deleted, which ends it at once.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
	// whileMetricsMissingFor is a duration, such as 5m. The hold is then active only once the autoscaler has had
	// no metrics for that long, although a pod was ready, and until it has them again.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$') && duration(self) > duration('0s')`,message=`must be a duration above 0, such as 90s or 5m`
	// +optional
	WhileMetricsMissingFor *metav1.Duration `json:"whileMetricsMissingFor,omitempty"`
	// reason is free text, which Events and the kubectl plugin show.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Reason string `json:"reason,omitempty"`
}

// WorkloadReference names an object with a scale subresource, in the hold's namespace.
type WorkloadReference struct {
	// apiVersion is the workload's group and version, such as apps/v1.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$`
	APIVersion string `json:"apiVersion"`
	// kind is the workload's kind, such as Deployment.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	Kind string `json:"kind"`
	// name is the workload's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[^./%][^/%]*$`
	Name string `json:"name"`
}

// FollowedWorkload is a workload whose count is another's floor.
type FollowedWorkload struct {
	WorkloadReference `json:",inline"`
	// percent is the share of that count, which is rounded up. Defaults to 100.
	// +kubebuilder:default=100
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Percent *int32 `json:"percent,omitempty"`
}

// Freeze says which changes of a count are kept from autoscalers.
// +kubebuilder:validation:Enum=Decreases;All
type Freeze string

const (
	// FreezeDecreases lets a count grow.
	FreezeDecreases Freeze = "Decreases"
	// FreezeAll lets only a person or a floor change a count.
	FreezeAll Freeze = "All"
)

// ScaleHoldStatus is what the server last saw of a hold.
type ScaleHoldStatus struct {
	// observedGeneration is the generation of the spec that the status tells of.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// conditions has Active, whose reason and message say what the hold does, or why it does nothing.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	Limits `json:",inline"`
	// ended has the limits that have ended or fallen by themselves, for as long as they still keep the count from falling.
	// +listType=atomic
	// +optional
	Ended []EndedLimits `json:"ended,omitempty"`
}

// Limits are what a hold does at one time.
type Limits struct {
	// minReplicas is the floor in effect.
	// +optional
	MinReplicas int32 `json:"minReplicas,omitempty"`
	// freeze is the freeze in effect.
	// +optional
	Freeze Freeze `json:"freeze,omitempty"`
}

// EndedLimits count as if the autoscaler had asked for them until they ended.
type EndedLimits struct {
	Limits `json:",inline"`
	// time is when they ended.
	Time metav1.Time `json:"time"`
}

// ConditionActive is true while a hold is in force.
const ConditionActive = "Active"

// The reasons for which a hold is active.
const (
	// ReasonHolding means that the hold does all that it says.
	ReasonHolding = "Holding"
	// ReasonLimited means that the floor stops at the autoscaler's maxReplicas, or at the target's bounds.
	ReasonLimited = "Limited"
)

// The reasons for which a hold rightly does nothing.
const (
	// ReasonNotStarted means that spec.from has not come.
	ReasonNotStarted = "NotStarted"
	// ReasonEnded means that spec.until has passed.
	ReasonEnded = "Ended"
	// ReasonNotTriggered means that the autoscaler has not lacked metrics for spec.whileMetricsMissingFor.
	ReasonNotTriggered = "NotTriggered"
	// ReasonTargetStopped means that someone has set the target's count to 0.
	ReasonTargetStopped = "TargetStopped"
	// ReasonFollowedStopped means that the count of spec.minReplicasOf is 0.
	ReasonFollowedStopped = "FollowedStopped"
)

// The reasons for which a hold cannot do what it says.
const (
	// ReasonNoAutoscaler means that no HorizontalPodAutoscaler targets the workload, or KEDA has paused it.
	ReasonNoAutoscaler = "NoAutoscaler"
	// ReasonTargetNotFound means that the workload or its kind does not exist, or has no usable scale subresource.
	ReasonTargetNotFound = "TargetNotFound"
	// ReasonFollowedNotFound means the same of spec.minReplicasOf.
	ReasonFollowedNotFound = "FollowedNotFound"
	// ReasonForbidden means that the server lacks a right, which the message names.
	ReasonForbidden = "Forbidden"
	// ReasonScaleFailed means that a count could not be read or raised.
	ReasonScaleFailed = "ScaleFailed"
	// ReasonNoWebhook means that the autoscaler's writes are not sent to the server.
	ReasonNoWebhook = "NoWebhook"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true

// ScaleHoldList is a list of ScaleHolds.
type ScaleHoldList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the holds.
	Items []ScaleHold `json:"items"`
}
