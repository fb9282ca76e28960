package v1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DeploymentStrategy says how a new revision replaces the old ones.
type DeploymentStrategy struct {
	// type is Rolling, the default, or Recreate. Custom is refused.
	// +optional
	Type DeploymentStrategyType `json:"type,omitempty"`
	// customParams describe a deployer pod. They are kept, but there is no deployer pod to use them.
	// +optional
	CustomParams *CustomDeploymentStrategyParams `json:"customParams,omitempty"`
	// recreateParams tune the Recreate strategy.
	// +optional
	RecreateParams *RecreateDeploymentStrategyParams `json:"recreateParams,omitempty"`
	// rollingParams tune the Rolling strategy.
	// +optional
	RollingParams *RollingDeploymentStrategyParams `json:"rollingParams,omitempty"`
	// resources are the requests and limits of hook pods. Defaults to those of the hook's container.
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitempty"`
	// labels are added to hook pods.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// annotations are added to hook pods.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
	// activeDeadlineSeconds is how long a hook pod may run. Defaults to 21600.
	// +optional
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty"`
}

// DeploymentStrategyType names a way to roll out a revision.
type DeploymentStrategyType string

const (
	// DeploymentStrategyTypeRolling replaces pods a few at a time.
	DeploymentStrategyTypeRolling DeploymentStrategyType = "Rolling"
	// DeploymentStrategyTypeRecreate removes all old pods before it starts new ones.
	DeploymentStrategyTypeRecreate DeploymentStrategyType = "Recreate"
	// DeploymentStrategyTypeCustom is OpenShift's rollout by a pod of the user's. It is refused.
	DeploymentStrategyTypeCustom DeploymentStrategyType = "Custom"
)

// CustomDeploymentStrategyParams describe OpenShift's deployer pod.
type CustomDeploymentStrategyParams struct {
	// image is the deployer's image.
	// +optional
	Image string `json:"image,omitempty"`
	// environment is the deployer's environment.
	// +optional
	// +listType=atomic
	Environment []corev1.EnvVar `json:"environment,omitempty"`
	// command is the deployer's command.
	// +optional
	// +listType=atomic
	Command []string `json:"command,omitempty"`
}

// RecreateDeploymentStrategyParams tune the Recreate strategy.
type RecreateDeploymentStrategyParams struct {
	// timeoutSeconds is how long to wait for the new pods before giving up. Defaults to 600.
	// +optional
	TimeoutSeconds *int64 `json:"timeoutSeconds,omitempty"`
	// pre runs before the old pods are removed.
	// +optional
	Pre *LifecycleHook `json:"pre,omitempty"`
	// mid runs when the old pods are gone, before the new ones start.
	// +optional
	Mid *LifecycleHook `json:"mid,omitempty"`
	// post runs when the new pods are available.
	// +optional
	Post *LifecycleHook `json:"post,omitempty"`
}

// RollingDeploymentStrategyParams tune the Rolling strategy.
type RollingDeploymentStrategyParams struct {
	// updatePeriodSeconds is OpenShift's pause between two steps. It has no effect here: use
	// minReadySeconds to slow a rollout. Defaults to 1.
	// +optional
	UpdatePeriodSeconds *int64 `json:"updatePeriodSeconds,omitempty"`
	// intervalSeconds is OpenShift's polling period. It has no effect here. Defaults to 1.
	// +optional
	IntervalSeconds *int64 `json:"intervalSeconds,omitempty"`
	// timeoutSeconds is how long to wait for one more new pod to become available before giving up. Defaults to 600.
	// +optional
	TimeoutSeconds *int64 `json:"timeoutSeconds,omitempty"`
	// maxUnavailable is how far the available pods may fall below replicas: a number, or a
	// percentage that is rounded down. Defaults to 25%, or to 0 if maxSurge is given and not zero.
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// maxSurge is how many pods may exist beyond replicas: a number, or a percentage that is
	// rounded up. Defaults to 25%, or to 0 if maxUnavailable is given and not zero.
	// +optional
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	// pre runs before the first new pod starts.
	// +optional
	Pre *LifecycleHook `json:"pre,omitempty"`
	// post runs when the new pods have replaced the old ones.
	// +optional
	Post *LifecycleHook `json:"post,omitempty"`
}

// LifecycleHook is an action at a fixed point of a rollout. It has either execNewPod or tagImages.
type LifecycleHook struct {
	// failurePolicy says what a failure of the hook does to the rollout.
	FailurePolicy LifecycleHookFailurePolicy `json:"failurePolicy"`
	// execNewPod runs a command in a pod of its own.
	// +optional
	ExecNewPod *ExecNewPodHook `json:"execNewPod,omitempty"`
	// tagImages needs OpenShift's image streams. It is kept, warned about and skipped.
	// +optional
	// +listType=atomic
	TagImages []TagImageHook `json:"tagImages,omitempty"`
}

// LifecycleHookFailurePolicy says what a failure of a hook does to the rollout.
// +enum
type LifecycleHookFailurePolicy string

const (
	// LifecycleHookFailurePolicyRetry runs the hook again until it succeeds.
	LifecycleHookFailurePolicyRetry LifecycleHookFailurePolicy = "Retry"
	// LifecycleHookFailurePolicyAbort fails the rollout.
	LifecycleHookFailurePolicyAbort LifecycleHookFailurePolicy = "Abort"
	// LifecycleHookFailurePolicyIgnore lets the rollout go on.
	LifecycleHookFailurePolicyIgnore LifecycleHookFailurePolicy = "Ignore"
)

// ExecNewPodHook runs a command in a pod that is modelled on one container of the template.
type ExecNewPodHook struct {
	// command is the command and its arguments.
	// +listType=atomic
	Command []string `json:"command"`
	// env is added to the container's environment.
	// +optional
	// +listType=atomic
	Env []corev1.EnvVar `json:"env,omitempty"`
	// containerName is the container whose image is used. Defaults to the template's only container.
	// +optional
	ContainerName string `json:"containerName"`
	// volumes are the names of the template's volumes that the hook pod mounts.
	// +optional
	// +listType=atomic
	Volumes []string `json:"volumes,omitempty"`
}

// TagImageHook asks OpenShift to tag a container's image in an image stream.
type TagImageHook struct {
	// containerName is the container whose image is tagged. Defaults to the template's only container.
	// +optional
	ContainerName string `json:"containerName"`
	// to is the ImageStreamTag to set.
	To corev1.ObjectReference `json:"to"`
}

// DeploymentTriggerPolicy is one thing that starts a new revision.
type DeploymentTriggerPolicy struct {
	// type is ConfigChange or ImageChange.
	// +optional
	Type DeploymentTriggerType `json:"type,omitempty"`
	// imageChangeParams describe an ImageChange trigger.
	// +optional
	ImageChangeParams *DeploymentTriggerImageChangeParams `json:"imageChangeParams,omitempty"`
}

// DeploymentTriggerType names what starts a revision.
type DeploymentTriggerType string

const (
	// DeploymentTriggerOnConfigChange starts a revision when the template changes.
	DeploymentTriggerOnConfigChange DeploymentTriggerType = "ConfigChange"
	// DeploymentTriggerOnImageChange takes containers' images from an image stream tag.
	DeploymentTriggerOnImageChange DeploymentTriggerType = "ImageChange"
	// DeploymentTriggerManual is the cause of a revision that someone asked for.
	DeploymentTriggerManual DeploymentTriggerType = "Manual"
)

// DeploymentTriggerImageChangeParams tie containers to an image stream tag.
type DeploymentTriggerImageChangeParams struct {
	// automatic lets the trigger set the image without a request.
	// +optional
	Automatic bool `json:"automatic,omitempty"`
	// containerNames are the containers whose image the trigger sets.
	// +optional
	// +listType=atomic
	ContainerNames []string `json:"containerNames,omitempty"`
	// from is the ImageStreamTag, by default in the config's namespace. The server resolves it
	// only if it runs with --image-stream-registry.
	From corev1.ObjectReference `json:"from"`
	// lastTriggeredImage is the image that the trigger last set.
	// +optional
	LastTriggeredImage string `json:"lastTriggeredImage,omitempty"`
}
