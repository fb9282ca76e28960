package v1

import (
	"k8s.io/apimachinery/pkg/conversion"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

// The generator calls across packages only to conversions that are written by hand.

// Convert_v1_DeploymentStrategy_To_apps_DeploymentStrategy also serves the OpenShift view.
func Convert_v1_DeploymentStrategy_To_apps_DeploymentStrategy(in *DeploymentStrategy, out *apps.DeploymentStrategy, s conversion.Scope) error {
	return autoConvert_v1_DeploymentStrategy_To_apps_DeploymentStrategy(in, out, s)
}

// Convert_apps_DeploymentStrategy_To_v1_DeploymentStrategy also serves the OpenShift view.
func Convert_apps_DeploymentStrategy_To_v1_DeploymentStrategy(in *apps.DeploymentStrategy, out *DeploymentStrategy, s conversion.Scope) error {
	return autoConvert_apps_DeploymentStrategy_To_v1_DeploymentStrategy(in, out, s)
}

// Convert_v1_DeploymentConfigRollbackSpec_To_apps_DeploymentConfigRollbackSpec also serves the OpenShift view.
func Convert_v1_DeploymentConfigRollbackSpec_To_apps_DeploymentConfigRollbackSpec(in *DeploymentConfigRollbackSpec, out *apps.DeploymentConfigRollbackSpec, s conversion.Scope) error {
	return autoConvert_v1_DeploymentConfigRollbackSpec_To_apps_DeploymentConfigRollbackSpec(in, out, s)
}

// Convert_apps_DeploymentConfigRollbackSpec_To_v1_DeploymentConfigRollbackSpec also serves the OpenShift view.
func Convert_apps_DeploymentConfigRollbackSpec_To_v1_DeploymentConfigRollbackSpec(in *apps.DeploymentConfigRollbackSpec, out *DeploymentConfigRollbackSpec, s conversion.Scope) error {
	return autoConvert_apps_DeploymentConfigRollbackSpec_To_v1_DeploymentConfigRollbackSpec(in, out, s)
}
