// Package validation validates DeploymentConfigs by OpenShift's rules. The inside of the pod
// template is left to the host cluster, which has the last word on it anyway.
package validation

import (
	"fmt"
	"maps"
	"math"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	scaling "scalebridge.dev/scalebridge/pkg/apis/scalebridge/validation"
)

// maxNameLength leaves room for "-9999" in a label value, which is where a revision's name goes.
const maxNameLength = 58

// ValidateDeploymentConfig checks a config that was sent through the given API group.
func ValidateDeploymentConfig(config *apps.DeploymentConfig, group string) field.ErrorList {
	errs := apivalidation.ValidateObjectMeta(&config.ObjectMeta, true, validateName, field.NewPath("metadata"))
	errs = append(errs, validateScaling(config, group)...)

	spec, path := &config.Spec, field.NewPath("spec")
	errs = append(errs, validateStrategy(spec, path)...)
	for i, trigger := range spec.Triggers {
		errs = append(errs, validateTrigger(trigger, path.Child("triggers").Index(i))...)
	}
	errs = append(errs, scaling.ValidateCount(spec.Replicas, path.Child("replicas"))...)
	errs = append(errs, scaling.ValidateCount(spec.RevisionHistoryLimit, path.Child("revisionHistoryLimit"))...)
	errs = append(errs, scaling.ValidateCount(&spec.MinReadySeconds, path.Child("minReadySeconds"))...)
	return scaling.Brief(append(errs, validateTemplate(spec, path)...))
}

// ValidateDeploymentConfigStatusUpdate checks a write of the status subresource.
func ValidateDeploymentConfigStatusUpdate(config, old *apps.DeploymentConfig) field.ErrorList {
	var errs field.ErrorList
	status := &config.Status
	for _, counter := range []struct {
		name         string
		value, floor int64
	}{
		{"latestVersion", status.LatestVersion, old.Status.LatestVersion},
		{"observedGeneration", status.ObservedGeneration, old.Status.ObservedGeneration},
		{"replicas", int64(status.Replicas), 0},
		{"updatedReplicas", int64(status.UpdatedReplicas), 0},
		{"readyReplicas", int64(status.ReadyReplicas), 0},
		{"availableReplicas", int64(status.AvailableReplicas), 0},
		{"unavailableReplicas", int64(status.UnavailableReplicas), 0},
	} {
		if counter.value < counter.floor {
			errs = append(errs, field.Invalid(field.NewPath("status", counter.name), counter.value, fmt.Sprintf("must be at least %d", counter.floor)))
		}
	}
	return errs
}

func validateName(name string, prefix bool) []string {
	problems := apivalidation.NameIsDNSSubdomain(name, prefix)
	if !prefix && len(name) > maxNameLength {
		problems = append(problems, fmt.Sprintf("must be no more than %d characters, so that <name>-<revision> fits in a label; choose a shorter name", maxNameLength))
	}
	return problems
}

// validateScaling checks the three fields that are annotations in OpenShift's group, and speaks of
// them as the client knows them.
func validateScaling(config *apps.DeploymentConfig, group string) field.ErrorList {
	var errs field.ErrorList
	spec, annotations := &config.Spec, field.NewPath("metadata", "annotations")
	count := fmt.Sprintf("must be a whole number from 0 to %d, with no sign, space or leading zero", math.MaxInt32)
	for _, carried := range []struct{ annotation, field, form string }{
		{apps.MinReplicasAnnotation, "spec.minReplicas", count},
		{apps.MaxReplicasAnnotation, "spec.maxReplicas", count},
		{apps.RolloutGuardAnnotation, "spec.rolloutGuard", "must be Enabled, Observe or Disabled"},
	} {
		if value, found := config.Annotations[carried.annotation]; found {
			problem := carried.form
			if group != apps.OpenShiftGroupName {
				problem = fmt.Sprintf("is for %s only; in %s, set %s instead", apps.OpenShiftGroupName, apps.GroupName, carried.field)
			}
			errs = append(errs, field.Invalid(annotations.Key(carried.annotation), value, problem))
		}
	}
	for _, err := range scaling.ValidateBounds(spec.MinReplicas, spec.MaxReplicas, field.NewPath("spec")) {
		if group == apps.OpenShiftGroupName {
			err.Detail += fmt.Sprintf(" (here the annotations %s and %s)", apps.MinReplicasAnnotation, apps.MaxReplicasAnnotation)
		}
		errs = append(errs, err)
	}
	return append(errs, scaling.ValidateRolloutGuard(spec.RolloutGuard, field.NewPath("spec", "rolloutGuard"))...)
}

func validateTemplate(spec *apps.DeploymentConfigSpec, path *field.Path) field.ErrorList {
	template, labels := spec.Template, path.Child("template", "metadata", "labels")
	if template == nil {
		return field.ErrorList{field.Required(path.Child("template"), "describe the pods to run")}
	}
	errs := metavalidation.ValidateLabels(spec.Selector, path.Child("selector"))
	errs = append(errs, metavalidation.ValidateLabels(template.Labels, labels)...)
	errs = append(errs, apivalidation.ValidateAnnotations(template.Annotations, path.Child("template", "metadata", "annotations"))...)
	if len(spec.Selector) == 0 {
		errs = append(errs, field.Required(path.Child("selector"), "give a selector, or give the template labels"))
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Selector)) {
		if value, found := template.Labels[key]; !found || value != spec.Selector[key] {
			errs = append(errs, field.Invalid(labels, template.Labels,
				fmt.Sprintf("`selector` does not match template `labels`: add %s=%s here, or remove it from spec.selector", key, spec.Selector[key])))
		}
	}
	if len(template.Spec.Containers) == 0 {
		errs = append(errs, field.Required(path.Child("template", "spec", "containers"), "a pod needs a container"))
	}
	return errs
}

func validateTrigger(trigger apps.DeploymentTriggerPolicy, path *field.Path) field.ErrorList {
	if trigger.Type == "" {
		return field.ErrorList{field.Required(path.Child("type"), "use ConfigChange or ImageChange")}
	}
	if trigger.Type != apps.DeploymentTriggerOnImageChange {
		return nil
	}
	params, path := trigger.ImageChangeParams, path.Child("imageChangeParams")
	if params == nil {
		return field.ErrorList{field.Required(path, "name the image stream tag and the containers")}
	}
	if len(params.ContainerNames) == 0 {
		return field.ErrorList{field.Required(path.Child("containerNames"), "name the containers whose image the trigger sets")}
	}
	// A source that cannot be resolved gets a warning only: the config can run with its images as written.
	return nil
}
