package scalebridge

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TargetReference names a workload in the namespace of the object that holds the reference.
type TargetReference struct {
	APIVersion string
	Kind       string
	Name       string
	Cluster    string
}

// RolloutGuardMode says what the rollout guard does with an autoscaler's increase.
type RolloutGuardMode string

// The values of RolloutGuardMode.
const (
	RolloutGuardEnabled  RolloutGuardMode = "Enabled"
	RolloutGuardObserve  RolloutGuardMode = "Observe"
	RolloutGuardDisabled RolloutGuardMode = "Disabled"
)

// IsKnown reports whether m is one of the three modes.
func (m RolloutGuardMode) IsKnown() bool {
	return m == RolloutGuardEnabled || m == RolloutGuardObserve || m == RolloutGuardDisabled
}

// Condition types that several kinds report.
const (
	ConditionReady    = "Ready"
	ConditionGuarding = "Guarding"
)

// RolloutWindow is the rollout guard's memory of the latest rollout. It is stored so that the
// guard outlasts a restart of the server.
type RolloutWindow struct {
	InProgress   bool
	EndTime      *metav1.Time
	HeldReplicas int32
	KeptReplicas int32
	ColdSince    *metav1.Time
}

// ScaleReason says why a count became what it did.
type ScaleReason string

// The values of ScaleReason.
const (
	ScaleReasonRequested ScaleReason = "Requested"
	ScaleReasonClamped   ScaleReason = "Clamped"
	ScaleReasonGuarded   ScaleReason = "Guarded"
	ScaleReasonReleased  ScaleReason = "Released"
	ScaleReasonHeld      ScaleReason = "Held"
	ScaleReasonUnchecked ScaleReason = "Unchecked"
	ScaleReasonExternal  ScaleReason = "External"
	ScaleReasonReverted  ScaleReason = "Reverted"
	ScaleReasonInitial   ScaleReason = "Initial"
)

// ScaleChange is one change of a count.
type ScaleChange struct {
	Time          metav1.Time
	User          string
	From          int32
	To            int32
	Requested     int32
	Reason        ScaleReason
	TargetVersion string
}

// CountLog is what the server records about a count that it stores. Clients cannot write it.
type CountLog struct {
	History           []ScaleChange
	CountChangedAfter string
}

// AccessGrant is a right that the author of a spec was found to hold. The server does nothing on
// an object's behalf that its grants do not cover.
type AccessGrant struct {
	Group       string
	Resource    string
	Subresource string
	Name        string
	Verbs       []string
}
