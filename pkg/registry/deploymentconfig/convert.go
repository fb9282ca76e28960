package deploymentconfig

import (
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// Package revisions, which the controller shares, speaks v1. The two types have the same fields, so
// these conversions cannot fail.

// external returns a copy that shares nothing with config.
func external(config *apps.DeploymentConfig) *appsv1.DeploymentConfig {
	out := &appsv1.DeploymentConfig{}
	utilruntime.Must(appsv1.Convert_apps_DeploymentConfig_To_v1_DeploymentConfig(config.DeepCopy(), out, nil))
	return out
}

func internal(config *appsv1.DeploymentConfig) *apps.DeploymentConfig {
	out := &apps.DeploymentConfig{}
	utilruntime.Must(appsv1.Convert_v1_DeploymentConfig_To_apps_DeploymentConfig(config, out, nil))
	return out
}

func internalDetails(details *appsv1.DeploymentDetails) *apps.DeploymentDetails {
	out := &apps.DeploymentDetails{}
	utilruntime.Must(appsv1.Convert_v1_DeploymentDetails_To_apps_DeploymentDetails(details, out, nil))
	return out
}
