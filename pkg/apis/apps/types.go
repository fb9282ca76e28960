package apps

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentConfig runs a pod template as a series of revisions, each a ReplicationController.
// The same object is served under apps.scalebridge.dev/v1 and apps.openshift.io/v1.
type DeploymentConfig struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	Spec   DeploymentConfigSpec
	Status DeploymentConfigStatus
}

// DeploymentConfigSpec says what to run and how to roll it out.
type DeploymentConfigSpec struct {
	Strategy             DeploymentStrategy
	MinReadySeconds      int32
	Triggers             []DeploymentTriggerPolicy
	Replicas             *int32
	MinReplicas          *int32
	MaxReplicas          *int32
	RolloutGuard         scalebridge.RolloutGuardMode
	RevisionHistoryLimit *int32
	Test                 bool
	Paused               bool
	Selector             map[string]string
	Template             *corev1.PodTemplateSpec
}

// DeploymentConfigStatus is what the server last saw of a config's revisions.
type DeploymentConfigStatus struct {
	LatestVersion       int64
	ObservedGeneration  int64
	Replicas            int32
	UpdatedReplicas     int32
	AvailableReplicas   int32
	UnavailableReplicas int32
	ReadyReplicas       int32
	Details             *DeploymentDetails
	Conditions          []DeploymentCondition

	scalebridge.CountLog

	Rollout *scalebridge.RolloutWindow
}

// DeploymentDetails say what started a revision.
type DeploymentDetails struct {
	Message string
	Causes  []DeploymentCause
}

// DeploymentCause is one trigger that fired.
type DeploymentCause struct {
	Type         DeploymentTriggerType
	ImageTrigger *DeploymentCauseImageTrigger
}

// DeploymentCauseImageTrigger names the image that started a revision.
type DeploymentCauseImageTrigger struct {
	From corev1.ObjectReference
}

// DeploymentConditionType names an aspect of a config's state.
type DeploymentConditionType string

// The values of DeploymentConditionType.
const (
	DeploymentAvailable      DeploymentConditionType = "Available"
	DeploymentProgressing    DeploymentConditionType = "Progressing"
	DeploymentReplicaFailure DeploymentConditionType = "ReplicaFailure"
	DeploymentGuarding       DeploymentConditionType = scalebridge.ConditionGuarding
)

// DeploymentCondition is one aspect of a config's state.
type DeploymentCondition struct {
	Type               DeploymentConditionType
	Status             corev1.ConditionStatus
	LastUpdateTime     metav1.Time
	LastTransitionTime metav1.Time
	Reason             string
	Message            string
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentConfigList is a list of DeploymentConfigs.
type DeploymentConfigList struct {
	metav1.TypeMeta
	metav1.ListMeta

	Items []DeploymentConfig
}
