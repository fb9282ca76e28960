package validation

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

// validateStrategy checks the parameters of the chosen type only: manifests often carry the other type's too.
func validateStrategy(spec *apps.DeploymentConfigSpec, specPath *field.Path) field.ErrorList {
	strategy, path := &spec.Strategy, specPath.Child("strategy")
	errs := metavalidation.ValidateLabels(strategy.Labels, path.Child("labels"))
	errs = append(errs, apivalidation.ValidateAnnotations(strategy.Annotations, path.Child("annotations"))...)
	errs = append(errs, validateSeconds(strategy.ActiveDeadlineSeconds, path.Child("activeDeadlineSeconds"))...)

	var timeout *int64
	hooks := map[string]*apps.LifecycleHook{}
	switch strategy.Type {
	case apps.DeploymentStrategyTypeRolling:
		path = path.Child("rollingParams")
		if params := strategy.RollingParams; params != nil {
			timeout, hooks["pre"], hooks["post"] = params.TimeoutSeconds, params.Pre, params.Post
			errs = append(errs, validateRolling(params, path)...)
		}
	case apps.DeploymentStrategyTypeRecreate:
		path = path.Child("recreateParams")
		if params := strategy.RecreateParams; params != nil {
			timeout, hooks["pre"], hooks["mid"], hooks["post"] = params.TimeoutSeconds, params.Pre, params.Mid, params.Post
		}
	case apps.DeploymentStrategyTypeCustom:
		errs = append(errs, field.Invalid(path.Child("type"), strategy.Type,
			"the Custom strategy needs OpenShift's deployer pod, which does not exist here; use Rolling or Recreate, with hooks"))
	default:
		errs = append(errs, field.NotSupported(path.Child("type"), strategy.Type,
			[]apps.DeploymentStrategyType{apps.DeploymentStrategyTypeRolling, apps.DeploymentStrategyTypeRecreate}))
	}

	errs = append(errs, validateSeconds(timeout, path.Child("timeoutSeconds"))...)
	if timeout != nil && *timeout > 0 && int64(spec.MinReadySeconds) >= *timeout {
		errs = append(errs, field.Invalid(specPath.Child("minReadySeconds"), spec.MinReadySeconds,
			fmt.Sprintf("must be less than %s, which is %d, or no rollout could finish", path.Child("timeoutSeconds"), *timeout)))
	}
	for _, name := range []string{"pre", "mid", "post"} {
		if hook := hooks[name]; hook != nil && spec.Template != nil {
			errs = append(errs, validateHook(hook, &spec.Template.Spec, path.Child(name))...)
		}
	}
	return errs
}

func validateRolling(params *apps.RollingDeploymentStrategyParams, path *field.Path) field.ErrorList {
	errs := validateSeconds(params.IntervalSeconds, path.Child("intervalSeconds"))
	errs = append(errs, validateSeconds(params.UpdatePeriodSeconds, path.Child("updatePeriodSeconds"))...)
	surge, surgeErrs := validateShare(params.MaxSurge, path.Child("maxSurge"))
	unavailable, unavailableErrs := validateShare(params.MaxUnavailable, path.Child("maxUnavailable"))
	switch {
	case len(surgeErrs)+len(unavailableErrs) > 0:
		errs = slices.Concat(errs, surgeErrs, unavailableErrs)
	case surge == 0 && unavailable == 0:
		errs = append(errs, field.Invalid(path.Child("maxUnavailable"), 0, "cannot be 0 while maxSurge is 0; raise one of them"))
	case unavailable > 100 && params.MaxUnavailable.Type == intstr.String:
		errs = append(errs, field.Invalid(path.Child("maxUnavailable"), params.MaxUnavailable.StrVal, "must not be greater than 100%"))
	}
	return errs
}

// validateShare returns the number in a count or a percentage.
func validateShare(share *intstr.IntOrString, path *field.Path) (int, field.ErrorList) {
	if share == nil {
		return 0, nil
	}
	n, err := intstr.GetScaledValueFromIntOrPercent(share, 100, false)
	if err != nil || n < 0 || n > math.MaxInt32 {
		return 0, field.ErrorList{field.Invalid(path, share.String(), `must be a number or a percentage such as "25%", and not negative`)}
	}
	return n, nil
}

func validateSeconds(seconds *int64, path *field.Path) field.ErrorList {
	if seconds == nil || (*seconds > 0 && *seconds <= math.MaxInt32) {
		return nil
	}
	return field.ErrorList{field.Invalid(path, *seconds, validation.InclusiveRangeError(1, math.MaxInt32))}
}

func validateHook(hook *apps.LifecycleHook, pod *corev1.PodSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	policies := []apps.LifecycleHookFailurePolicy{apps.LifecycleHookFailurePolicyAbort, apps.LifecycleHookFailurePolicyRetry, apps.LifecycleHookFailurePolicyIgnore}
	if !slices.Contains(policies, hook.FailurePolicy) {
		errs = append(errs, field.NotSupported(path.Child("failurePolicy"), hook.FailurePolicy, policies))
	}
	if (hook.ExecNewPod != nil) == (len(hook.TagImages) > 0) {
		return append(errs, field.Invalid(path, field.OmitValueType{}, "must have either execNewPod or tagImages"))
	}
	for i, tag := range hook.TagImages {
		// Each such error lists all the containers, so one is enough.
		if unknown := validateContainerName(tag.ContainerName, pod, path.Child("tagImages").Index(i)); unknown != nil {
			return append(errs, unknown...)
		}
		if tag.To.Kind != "ImageStreamTag" || tag.To.Name == "" {
			errs = append(errs, field.Invalid(path.Child("tagImages").Index(i).Child("to"), tag.To.Name, "must have the kind ImageStreamTag and a name"))
		}
	}
	if exec := hook.ExecNewPod; exec != nil {
		path = path.Child("execNewPod")
		errs = append(errs, validateContainerName(exec.ContainerName, pod, path)...)
		if len(exec.Command) == 0 {
			errs = append(errs, field.Required(path.Child("command"), "give the command to run"))
		}
		for i, env := range exec.Env {
			for _, problem := range validation.IsRelaxedEnvVarName(env.Name) {
				errs = append(errs, field.Invalid(path.Child("env").Index(i).Child("name"), env.Name, problem))
			}
		}
		if i := slices.Index(exec.Volumes, ""); i >= 0 {
			errs = append(errs, field.Required(path.Child("volumes").Index(i), "name a volume of the template"))
		}
	}
	return errs
}

func validateContainerName(name string, pod *corev1.PodSpec, parent *field.Path) field.ErrorList {
	if slices.ContainsFunc(pod.Containers, func(container corev1.Container) bool { return container.Name == name }) {
		return nil
	}
	names := make([]string, len(pod.Containers))
	for i, container := range pod.Containers {
		names[i] = container.Name
	}
	return field.ErrorList{field.NotSupported(parent.Child("containerName"), name, names)}
}
