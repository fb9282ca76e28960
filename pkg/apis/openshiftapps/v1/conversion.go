package v1

import (
	"maps"
	"strconv"

	"k8s.io/apimachinery/pkg/conversion"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// Convert_v1_DeploymentConfig_To_apps_DeploymentConfig moves the well-formed annotations into the
// spec. It leaves a malformed one in place, so that validation can refuse it by name.
func Convert_v1_DeploymentConfig_To_apps_DeploymentConfig(in *DeploymentConfig, out *apps.DeploymentConfig, s conversion.Scope) error {
	if err := autoConvert_v1_DeploymentConfig_To_apps_DeploymentConfig(in, out, s); err != nil {
		return err
	}
	// The conversion shares the map with its input.
	annotations := maps.Clone(in.Annotations)
	out.Spec.MinReplicas = takeCount(annotations, apps.MinReplicasAnnotation)
	out.Spec.MaxReplicas = takeCount(annotations, apps.MaxReplicasAnnotation)
	out.Spec.RolloutGuard = ""
	if mode := scalebridge.RolloutGuardMode(annotations[apps.RolloutGuardAnnotation]); mode.IsKnown() {
		out.Spec.RolloutGuard = mode
		delete(annotations, apps.RolloutGuardAnnotation)
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	out.Annotations = annotations
	return nil
}

// takeCount accepts only the spelling that it would write, so that what is read back is what was applied.
func takeCount(annotations map[string]string, key string) *int32 {
	n, err := strconv.ParseUint(annotations[key], 10, 31)
	if err != nil || strconv.FormatUint(n, 10) != annotations[key] {
		return nil
	}
	delete(annotations, key)
	return new(int32(n))
}

// Convert_apps_DeploymentConfig_To_v1_DeploymentConfig shows the spec fields that OpenShift lacks as annotations.
func Convert_apps_DeploymentConfig_To_v1_DeploymentConfig(in *apps.DeploymentConfig, out *DeploymentConfig, s conversion.Scope) error {
	if err := autoConvert_apps_DeploymentConfig_To_v1_DeploymentConfig(in, out, s); err != nil {
		return err
	}
	annotations := map[string]string{}
	if in.Spec.MinReplicas != nil {
		annotations[apps.MinReplicasAnnotation] = strconv.Itoa(int(*in.Spec.MinReplicas))
	}
	if in.Spec.MaxReplicas != nil {
		annotations[apps.MaxReplicasAnnotation] = strconv.Itoa(int(*in.Spec.MaxReplicas))
	}
	if in.Spec.RolloutGuard != "" {
		annotations[apps.RolloutGuardAnnotation] = string(in.Spec.RolloutGuard)
	}
	if len(annotations) > 0 {
		maps.Copy(annotations, in.Annotations)
		out.Annotations = annotations
	}
	return nil
}

// Convert_apps_DeploymentConfigSpec_To_v1_DeploymentConfigSpec leaves out the fields that become annotations.
func Convert_apps_DeploymentConfigSpec_To_v1_DeploymentConfigSpec(in *apps.DeploymentConfigSpec, out *DeploymentConfigSpec, s conversion.Scope) error {
	return autoConvert_apps_DeploymentConfigSpec_To_v1_DeploymentConfigSpec(in, out, s)
}

// Convert_apps_DeploymentConfigStatus_To_v1_DeploymentConfigStatus leaves out the server's own
// records, which the registry carries over on every write.
func Convert_apps_DeploymentConfigStatus_To_v1_DeploymentConfigStatus(in *apps.DeploymentConfigStatus, out *DeploymentConfigStatus, s conversion.Scope) error {
	return autoConvert_apps_DeploymentConfigStatus_To_v1_DeploymentConfigStatus(in, out, s)
}
