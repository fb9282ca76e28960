package v1

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// OpenShift's defaults.
const (
	defaultStepSeconds           int64 = 1
	defaultTimeoutSeconds        int64 = 600
	defaultActiveDeadlineSeconds int64 = 21600
	defaultRollingShare                = "25%"
)

// SetDefaults_DeploymentConfig applies OpenShift's defaults. It leaves replicas absent, because
// only the registry knows the count to keep.
func SetDefaults_DeploymentConfig(config *DeploymentConfig) {
	spec := &config.Spec
	if spec.Triggers == nil {
		spec.Triggers = []DeploymentTriggerPolicy{{Type: DeploymentTriggerOnConfigChange}}
	}
	for _, trigger := range spec.Triggers {
		if params := trigger.ImageChangeParams; params != nil && params.From.Kind == "" {
			params.From.Kind = "ImageStreamTag"
		}
	}
	if spec.Template == nil {
		return
	}
	if len(spec.Selector) == 0 {
		spec.Selector = maps.Clone(spec.Template.Labels)
	}
	if containers := spec.Template.Spec.Containers; len(containers) == 1 {
		if params := spec.Strategy.RollingParams; params != nil {
			defaultHookContainer(containers[0].Name, params.Pre, params.Post)
		}
		if params := spec.Strategy.RecreateParams; params != nil {
			defaultHookContainer(containers[0].Name, params.Pre, params.Mid, params.Post)
		}
	}
}

func defaultHookContainer(name string, hooks ...*LifecycleHook) {
	for _, hook := range hooks {
		if hook == nil {
			continue
		}
		if hook.ExecNewPod != nil && hook.ExecNewPod.ContainerName == "" {
			hook.ExecNewPod.ContainerName = name
		}
		for i := range hook.TagImages {
			if hook.TagImages[i].ContainerName == "" {
				hook.TagImages[i].ContainerName = name
			}
		}
	}
}

// SetDefaults_DeploymentStrategy chooses Rolling and gives the chosen type its parameters.
func SetDefaults_DeploymentStrategy(strategy *DeploymentStrategy) {
	if strategy.Type == "" {
		strategy.Type = DeploymentStrategyTypeRolling
	}
	if strategy.Type == DeploymentStrategyTypeRolling && strategy.RollingParams == nil {
		strategy.RollingParams = &RollingDeploymentStrategyParams{}
	}
	if strategy.Type == DeploymentStrategyTypeRecreate && strategy.RecreateParams == nil {
		strategy.RecreateParams = &RecreateDeploymentStrategyParams{}
	}
	setIfAbsent(&strategy.ActiveDeadlineSeconds, defaultActiveDeadlineSeconds)
}

// SetDefaults_RecreateDeploymentStrategyParams sets the timeout.
func SetDefaults_RecreateDeploymentStrategyParams(params *RecreateDeploymentStrategyParams) {
	setIfAbsent(&params.TimeoutSeconds, defaultTimeoutSeconds)
}

// SetDefaults_RollingDeploymentStrategyParams sets the periods, and leaves the rollout room to move.
func SetDefaults_RollingDeploymentStrategyParams(params *RollingDeploymentStrategyParams) {
	setIfAbsent(&params.UpdatePeriodSeconds, defaultStepSeconds)
	setIfAbsent(&params.IntervalSeconds, defaultStepSeconds)
	setIfAbsent(&params.TimeoutSeconds, defaultTimeoutSeconds)
	surge, unavailable := complementOf(params.MaxUnavailable), complementOf(params.MaxSurge)
	setIfAbsent(&params.MaxSurge, surge)
	setIfAbsent(&params.MaxUnavailable, unavailable)
}

// complementOf gives the default of maxSurge from maxUnavailable, and the other way round.
func complementOf(other *intstr.IntOrString) intstr.IntOrString {
	if other == nil || *other == intstr.FromInt32(0) || *other == intstr.FromString("0%") {
		return intstr.FromString(defaultRollingShare)
	}
	return intstr.FromInt32(0)
}

func setIfAbsent[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}
