package deploymentconfig

import (
	"fmt"
	"slices"
	"strings"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// specWarnings names each part of a valid spec that is stored, but will not do what its author may expect.
func specWarnings(config *appsv1.DeploymentConfig, imageRegistry string) []string {
	return slices.Concat(triggerWarnings(config.Spec.Triggers, imageRegistry), strategyWarnings(&config.Spec.Strategy), templateWarnings(config))
}

func triggerWarnings(triggers []appsv1.DeploymentTriggerPolicy, imageRegistry string) []string {
	var warnings []string
	for i, trigger := range triggers {
		switch trigger.Type {
		case appsv1.DeploymentTriggerOnConfigChange, appsv1.DeploymentTriggerManual:
		case appsv1.DeploymentTriggerOnImageChange:
			if _, ok := revisions.StreamPath(trigger.ImageChangeParams.From); !ok {
				warnings = append(warnings, fmt.Sprintf("spec.triggers[%d].imageChangeParams.from: the image is used as written, "+
					"because this names no image stream; give the kind ImageStreamTag and a name of the form <name>:<tag>", i))
			} else if imageRegistry == "" {
				warnings = append(warnings, fmt.Sprintf("spec.triggers[%d]: there are no image streams here, so this ImageChange trigger does not follow %q "+
					"and the image is used as written; the server's --image-stream-registry flag resolves it", i, trigger.ImageChangeParams.From.Name))
			}
		default:
			warnings = append(warnings, fmt.Sprintf("spec.triggers[%d]: a trigger of type %q never fires; use ConfigChange or ImageChange", i, trigger.Type))
		}
	}
	return warnings
}

func strategyWarnings(strategy *appsv1.DeploymentStrategy) []string {
	var warnings []string
	params, other := "rollingParams", *strategy
	other.Type = appsv1.DeploymentStrategyTypeRecreate
	if strategy.Type == appsv1.DeploymentStrategyTypeRecreate {
		params, other.Type = "recreateParams", appsv1.DeploymentStrategyTypeRolling
	}
	for stage, hook := range revisions.Hooks(strategy) {
		if len(hook.TagImages) > 0 {
			warnings = append(warnings, fmt.Sprintf("spec.strategy.%s.%s.tagImages is skipped: there are no image streams here", params, stage))
		}
	}
	slices.Sort(warnings)
	if len(revisions.Hooks(&other)) > 0 {
		warnings = append(warnings, fmt.Sprintf("spec.strategy: the hooks of the %s strategy do not run, since the type is %s; move them to %s", other.Type, strategy.Type, params))
	}
	if strategy.CustomParams != nil {
		warnings = append(warnings, "spec.strategy.customParams is ignored: there is no deployer pod here; use a hook to run a command")
	}
	return warnings
}

func templateWarnings(config *appsv1.DeploymentConfig) []string {
	var warnings []string
	template := config.Spec.Template
	for container := range revisions.Containers(template) {
		if revisions.Blank(container.Image) {
			warnings = append(warnings, fmt.Sprintf("spec.template: container %q has no image, so nothing is rolled out until it gets one", container.Name))
		} else if strings.TrimSpace(container.Image) != container.Image {
			warnings = append(warnings, fmt.Sprintf("spec.template: the image of container %q begins or ends with white space, so its pods will be refused", container.Name))
		}
	}
	if value, found := template.Labels[appsv1.ConfigPodLabel]; found && value != config.Name {
		warnings = append(warnings, fmt.Sprintf("spec.template.metadata.labels: pods get %s=%s, not %q", appsv1.ConfigPodLabel, config.Name, value))
	}
	if value, found := template.Labels[appsv1.RevisionPodLabel]; found {
		warnings = append(warnings, fmt.Sprintf("spec.template.metadata.labels: pods get %s=%s-<revision>, not %q", appsv1.RevisionPodLabel, config.Name, value))
	}
	return warnings
}
