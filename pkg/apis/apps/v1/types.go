package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=Instantiate,verb=create,subresource=instantiate,input=DeploymentRequest
// +genclient:method=Rollback,verb=create,subresource=rollback,input=DeploymentConfigRollback
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentConfig runs a pod template as a series of revisions, each a ReplicationController.
// The same object is served under apps.scalebridge.dev/v1 and apps.openshift.io/v1.
type DeploymentConfig struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what to run and how to roll it out.
	Spec DeploymentConfigSpec `json:"spec"`
	// status is what the server last saw.
	// +optional
	Status DeploymentConfigStatus `json:"status,omitempty"`
}

// DeploymentConfigSpec says what to run and how to roll it out.
type DeploymentConfigSpec struct {
	// strategy says how a new revision replaces the old ones.
	// +optional
	Strategy DeploymentStrategy `json:"strategy"`
	// minReadySeconds is how long a pod must have been ready before it counts as available.
	// +optional
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// triggers say what starts a new revision. If the field is absent, a change of the template
	// does. With an empty list, only a request does.
	// +optional
	// +listType=atomic
	Triggers []DeploymentTriggerPolicy `json:"triggers"`
	// replicas is the desired number of pods. Leave it out of a manifest to keep the present
	// count; at creation that is the lower bound, or else 1.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// minReplicas is the lowest count. An autoscaler's write is raised to it; anyone else's is refused.
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// maxReplicas is the highest count. An autoscaler's write is lowered to it; anyone else's is refused.
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
	// rolloutGuard is the mode of the rollout guard. If it is left out, the server's default applies.
	// +optional
	RolloutGuard scalebridgev1.RolloutGuardMode `json:"rolloutGuard,omitempty"`
	// revisionHistoryLimit is the number of old ReplicationControllers to keep. Defaults to 10 at creation.
	// +optional
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
	// test keeps the config at zero pods except while a revision is being rolled out.
	// +optional
	Test bool `json:"test"`
	// paused stops new revisions and holds a rollout where it is. Scaling still takes effect.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// selector holds labels that the template must carry. Defaults to the template's labels.
	// +optional
	Selector map[string]string `json:"selector,omitempty"`
	// template describes the pods.
	// +optional
	Template *corev1.PodTemplateSpec `json:"template,omitempty"`
}

// DeploymentConfigStatus is what the server last saw of a config's revisions.
type DeploymentConfigStatus struct {
	// latestVersion is the number of the newest revision, or 0 before the first.
	// +optional
	LatestVersion int64 `json:"latestVersion"`
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration"`
	// replicas is the number of pods of all revisions.
	// +optional
	Replicas int32 `json:"replicas"`
	// updatedReplicas is the number of pods of the newest revision.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`
	// availableReplicas is the number of pods that have been ready for minReadySeconds.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// unavailableReplicas is the number of wanted pods that are not available.
	// +optional
	UnavailableReplicas int32 `json:"unavailableReplicas"`
	// readyReplicas is the number of ready pods.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// details say what started the newest revision.
	// +optional
	Details *DeploymentDetails `json:"details,omitempty"`
	// conditions are Available, Progressing, ReplicaFailure and Guarding.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []DeploymentCondition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`

	scalebridgev1.CountLog `json:",inline"`

	// rollout is the latest rollout that the guard has seen. Only the server writes it.
	// +optional
	Rollout *scalebridgev1.RolloutWindow `json:"rollout,omitempty"`
}

// DeploymentDetails say what started a revision.
type DeploymentDetails struct {
	// message describes the causes to a person.
	// +optional
	Message string `json:"message,omitempty"`
	// causes are the triggers that fired.
	// +optional
	// +listType=atomic
	Causes []DeploymentCause `json:"causes"`
}

// DeploymentCause is one trigger that fired.
type DeploymentCause struct {
	// type is the type of the trigger.
	Type DeploymentTriggerType `json:"type"`
	// imageTrigger names the image, for an ImageChange trigger.
	// +optional
	ImageTrigger *DeploymentCauseImageTrigger `json:"imageTrigger,omitempty"`
}

// DeploymentCauseImageTrigger names the image that started a revision.
type DeploymentCauseImageTrigger struct {
	// from is the image.
	From corev1.ObjectReference `json:"from"`
}

// DeploymentConditionType names an aspect of a config's state.
type DeploymentConditionType string

const (
	// DeploymentAvailable is True while enough pods are available.
	DeploymentAvailable DeploymentConditionType = "Available"
	// DeploymentProgressing is True while the newest revision advances, and once it is complete.
	DeploymentProgressing DeploymentConditionType = "Progressing"
	// DeploymentReplicaFailure is True while pods cannot be created or deleted.
	DeploymentReplicaFailure DeploymentConditionType = "ReplicaFailure"
	// DeploymentGuarding is True while the rollout guard holds back an increase.
	DeploymentGuarding DeploymentConditionType = scalebridgev1.ConditionGuarding
)

// DeploymentCondition is one aspect of a config's state.
type DeploymentCondition struct {
	// type names the aspect.
	Type DeploymentConditionType `json:"type"`
	// status is True, False or Unknown.
	Status corev1.ConditionStatus `json:"status"`
	// lastUpdateTime is when the condition last changed in any way.
	// +optional
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty"`
	// lastTransitionTime is when status last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty"`
	// reason is the cause, in one word for programs.
	// +optional
	Reason string `json:"reason,omitempty"`
	// message is the cause, for people.
	// +optional
	Message string `json:"message,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentConfigList is a list of DeploymentConfigs.
type DeploymentConfigList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the DeploymentConfigs.
	Items []DeploymentConfig `json:"items"`
}
