package apps

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DeploymentStrategy says how a new revision replaces the old ones.
type DeploymentStrategy struct {
	Type                  DeploymentStrategyType
	CustomParams          *CustomDeploymentStrategyParams
	RecreateParams        *RecreateDeploymentStrategyParams
	RollingParams         *RollingDeploymentStrategyParams
	Resources             corev1.ResourceRequirements
	Labels                map[string]string
	Annotations           map[string]string
	ActiveDeadlineSeconds *int64
}

// DeploymentStrategyType names a way to roll out a revision.
type DeploymentStrategyType string

// The values of DeploymentStrategyType.
const (
	DeploymentStrategyTypeRolling  DeploymentStrategyType = "Rolling"
	DeploymentStrategyTypeRecreate DeploymentStrategyType = "Recreate"
	DeploymentStrategyTypeCustom   DeploymentStrategyType = "Custom"
)

// CustomDeploymentStrategyParams describe OpenShift's deployer pod.
type CustomDeploymentStrategyParams struct {
	Image       string
	Environment []corev1.EnvVar
	Command     []string
}

// RecreateDeploymentStrategyParams tune the Recreate strategy.
type RecreateDeploymentStrategyParams struct {
	TimeoutSeconds *int64
	Pre            *LifecycleHook
	Mid            *LifecycleHook
	Post           *LifecycleHook
}

// RollingDeploymentStrategyParams tune the Rolling strategy.
type RollingDeploymentStrategyParams struct {
	UpdatePeriodSeconds *int64
	IntervalSeconds     *int64
	TimeoutSeconds      *int64
	MaxUnavailable      *intstr.IntOrString
	MaxSurge            *intstr.IntOrString
	Pre                 *LifecycleHook
	Post                *LifecycleHook
}

// LifecycleHook is an action at a fixed point of a rollout. It has either execNewPod or tagImages.
type LifecycleHook struct {
	FailurePolicy LifecycleHookFailurePolicy
	ExecNewPod    *ExecNewPodHook
	TagImages     []TagImageHook
}

// LifecycleHookFailurePolicy says what a failure of a hook does to the rollout.
type LifecycleHookFailurePolicy string

// The values of LifecycleHookFailurePolicy.
const (
	LifecycleHookFailurePolicyRetry  LifecycleHookFailurePolicy = "Retry"
	LifecycleHookFailurePolicyAbort  LifecycleHookFailurePolicy = "Abort"
	LifecycleHookFailurePolicyIgnore LifecycleHookFailurePolicy = "Ignore"
)

// ExecNewPodHook runs a command in a pod that is modelled on one container of the template.
type ExecNewPodHook struct {
	Command       []string
	Env           []corev1.EnvVar
	ContainerName string
	Volumes       []string
}

// TagImageHook asks OpenShift to tag a container's image in an image stream.
type TagImageHook struct {
	ContainerName string
	To            corev1.ObjectReference
}

// DeploymentTriggerPolicy is one thing that starts a new revision.
type DeploymentTriggerPolicy struct {
	Type              DeploymentTriggerType
	ImageChangeParams *DeploymentTriggerImageChangeParams
}

// DeploymentTriggerType names what starts a revision.
type DeploymentTriggerType string

// The values of DeploymentTriggerType.
const (
	DeploymentTriggerOnConfigChange DeploymentTriggerType = "ConfigChange"
	DeploymentTriggerOnImageChange  DeploymentTriggerType = "ImageChange"
	DeploymentTriggerManual         DeploymentTriggerType = "Manual"
)

// DeploymentTriggerImageChangeParams tie containers to an image stream tag.
type DeploymentTriggerImageChangeParams struct {
	Automatic          bool
	ContainerNames     []string
	From               corev1.ObjectReference
	LastTriggeredImage string
}
