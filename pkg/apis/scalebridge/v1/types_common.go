package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TargetReference names a workload in the namespace of the object that holds the reference.
// +structType=atomic
type TargetReference struct {
	// apiVersion is the workload's group and version. The version is a hint: if it is no longer
	// served, the group's preferred version is used.
	APIVersion string `json:"apiVersion"`
	// kind is the workload's kind.
	Kind string `json:"kind"`
	// name is the workload's name.
	Name string `json:"name"`
	// cluster is a registered cluster. Only a ScaleGroup's mirrorTo can name one.
	// +optional
	Cluster string `json:"cluster,omitempty"`
}

// RolloutGuardMode says what the rollout guard does with an autoscaler's write.
// +enum
type RolloutGuardMode string

const (
	// RolloutGuardEnabled holds back the part of a change that only extra, missing or starting pods explain.
	RolloutGuardEnabled RolloutGuardMode = "Enabled"
	// RolloutGuardObserve reports what the guard would hold back, and changes nothing.
	RolloutGuardObserve RolloutGuardMode = "Observe"
	// RolloutGuardDisabled turns the guard off.
	RolloutGuardDisabled RolloutGuardMode = "Disabled"
)

// Condition types that several kinds report.
const (
	// ConditionReady is True while the object's scale subresource can answer.
	ConditionReady = "Ready"
	// ConditionGuarding is True while the rollout guard holds back a change.
	ConditionGuarding = "Guarding"
)

// RolloutWindow is the rollout guard's memory of the latest rollout. It is stored so that the
// guard outlasts a restart of the server.
// +structType=atomic
type RolloutWindow struct {
	// inProgress is true while the rollout runs.
	// +optional
	InProgress bool `json:"inProgress,omitempty"`
	// endTime is when the rollout was seen to be over.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// heldReplicas is the highest count that the guard has held back. Until the window closes, the
	// guard itself grants what comes to be needed of it.
	// +optional
	HeldReplicas int32 `json:"heldReplicas,omitempty"`
	// keptReplicas is, in Observe mode, the count at which the guard would have kept the workload.
	// +optional
	KeptReplicas int32 `json:"keptReplicas,omitempty"`
	// coldSince is since when all pods have been within their warm-up.
	// +optional
	ColdSince *metav1.Time `json:"coldSince,omitempty"`
}

// ScaleReason says why a count became what it did.
type ScaleReason string

const (
	// ScaleReasonRequested means that the count is the one that the writer asked for.
	ScaleReasonRequested ScaleReason = "Requested"
	// ScaleReasonClamped means that minReplicas or maxReplicas decided the count.
	ScaleReasonClamped ScaleReason = "Clamped"
	// ScaleReasonGuarded means that the rollout guard granted a part of a change.
	ScaleReasonGuarded ScaleReason = "Guarded"
	// ScaleReasonReleased means that the rollout guard, or safe scale-in, granted a change that it had held back.
	ScaleReasonReleased ScaleReason = "Released"
	// ScaleReasonHeld means that a ScaleHold raised the count, or kept some or all of a change from being made.
	ScaleReasonHeld ScaleReason = "Held"
	// ScaleReasonUnchecked means that the rollout guard let the write through for want of evidence.
	ScaleReasonUnchecked ScaleReason = "Unchecked"
	// ScaleReasonExternal means that the count was changed on the target itself.
	ScaleReasonExternal ScaleReason = "External"
	// ScaleReasonReverted means that the server undid an external change.
	ScaleReasonReverted ScaleReason = "Reverted"
	// ScaleReasonInitial means that the server wrote spec.initialReplicas.
	ScaleReasonInitial ScaleReason = "Initial"
)

// ScaleChange is one change of a count.
type ScaleChange struct {
	// time is when the count changed.
	Time metav1.Time `json:"time"`
	// user is who changed it. For an External change it is the name of the field manager.
	User string `json:"user"`
	// from is the count before the change.
	From int32 `json:"from"`
	// to is the count after the change.
	To int32 `json:"to"`
	// requested is the count that the writer asked for.
	Requested int32 `json:"requested"`
	// reason is Requested, Clamped, Guarded, Released, Held, Unchecked, External or Reverted.
	Reason ScaleReason `json:"reason"`
	// targetVersion is, in a ScaleTarget's history, the resourceVersion at which its target was seen
	// to have the new count. It puts in order the changes that several servers record.
	// +optional
	TargetVersion string `json:"targetVersion,omitempty"`
}

// CountLog is what the server records about a count that it stores. Clients cannot write it.
type CountLog struct {
	// history holds the last 10 changes of the count, newest first.
	// +optional
	// +listType=atomic
	History []ScaleChange `json:"history,omitempty"`
	// countChangedAfter is the last resourceVersion at which the count was not yet what it is now.
	// A write to the scale subresource conflicts only if it was based on this version or an older one.
	// +optional
	CountChangedAfter string `json:"countChangedAfter,omitempty"`
}

// AccessGrant is a right that the author of a spec was found to hold. The server does nothing on
// an object's behalf that its grants do not cover.
type AccessGrant struct {
	// group is the API group of the resource.
	// +optional
	Group string `json:"group,omitempty"`
	// resource is the resource, or "*" for every resource of the group.
	Resource string `json:"resource"`
	// subresource is "scale", or empty for the object itself.
	// +optional
	Subresource string `json:"subresource,omitempty"`
	// name is the name of the object.
	// +optional
	Name string `json:"name,omitempty"`
	// verbs are the verbs that were allowed.
	// +listType=atomic
	Verbs []string `json:"verbs"`
}
