package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=Instantiate,verb=create,subresource=instantiate,input=DeploymentRequest
// +genclient:method=Rollback,verb=create,subresource=rollback,input=DeploymentConfigRollback
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentConfig runs a pod template as a series of revisions, each a ReplicationController.
// The same object is served under apps.scalebridge.dev/v1 and apps.openshift.io/v1. This view takes
// the bounds and the mode of the rollout guard from the annotations scalebridge.dev/min-replicas,
// scalebridge.dev/max-replicas and scalebridge.dev/rollout-guard.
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
	Strategy appsv1.DeploymentStrategy `json:"strategy"`
	// minReadySeconds is how long a pod must have been ready before it counts as available.
	// +optional
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// triggers say what starts a new revision. If the field is absent, a change of the template
	// does. With an empty list, only a request does.
	// +optional
	// +listType=atomic
	Triggers []appsv1.DeploymentTriggerPolicy `json:"triggers"`
	// replicas is the desired number of pods. Leave it out of a manifest to keep the present
	// count; at creation that is the lower bound, or else 1.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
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
	Details *appsv1.DeploymentDetails `json:"details,omitempty"`
	// conditions are Available, Progressing, ReplicaFailure and Guarding.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []appsv1.DeploymentCondition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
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
