package validation

import (
	"fmt"
	"math"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

const maxGroupMembers = 100

var groupPolicies = sets.New(scalebridge.GroupPolicyWeighted, scalebridge.GroupPolicyPriority, scalebridge.GroupPolicyObserve)

// ValidateScaleGroup checks a group's metadata and spec.
func ValidateScaleGroup(group *scalebridge.ScaleGroup) field.ErrorList {
	return Brief(validateScaleGroup(group))
}

func validateScaleGroup(group *scalebridge.ScaleGroup) field.ErrorList {
	errs := apivalidation.ValidateObjectMeta(&group.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	spec, path := &group.Spec, field.NewPath("spec")
	if !groupPolicies.Has(spec.Policy) {
		errs = append(errs, field.NotSupported(path.Child("policy"), spec.Policy, sets.List(groupPolicies)))
	}
	errs = append(errs, ValidateCount(spec.Replicas, path.Child("replicas"))...)
	errs = append(errs, ValidateBounds(spec.MinReplicas, spec.MaxReplicas, path)...)
	errs = append(errs, ValidateRolloutGuard(spec.RolloutGuard, path.Child("rolloutGuard"))...)
	errs = append(errs, validateGroupSelector(spec.Selector, path.Child("selector"))...)

	switch n := len(spec.Members); {
	case n == 0:
		return append(errs, field.Required(path.Child("members"), "a group needs at least one member"))
	case n > maxGroupMembers:
		return append(errs, field.TooMany(path.Child("members"), n, maxGroupMembers))
	}
	errs = append(errs, validateGroupMembers(spec.Members, path.Child("members"))...)
	errs = append(errs, validateGroupShares(spec, path)...)
	errs = append(errs, validateGroupMoves(spec, path)...)
	if spec.MirrorTo != nil {
		mirror := *spec.MirrorTo
		if mirror.Cluster != "" {
			errs = append(errs, invalidIf(path.Child("mirrorTo", "cluster"), mirror.Cluster, utilvalidation.IsDNS1123Subdomain(mirror.Cluster))...)
		}
		mirror.Cluster = ""
		errs = append(errs, validateGroupWorkload(mirror, path.Child("mirrorTo"))...)
		if spec.Policy != scalebridge.GroupPolicyObserve {
			errs = append(errs, field.Forbidden(path.Child("mirrorTo"), "only a group whose spec.policy is Observe can have a mirror"))
		}
	}
	return append(errs, ValidateDistinctWorkloads(spec, func(cluster string, ref scalebridge.TargetReference) [4]string {
		return [...]string{cluster, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, ref.Kind, ref.Name}
	})...)
}

// ValidateDistinctWorkloads checks that no two of a group's members and its mirror have one identity.
func ValidateDistinctWorkloads[Identity comparable](spec *scalebridge.ScaleGroupSpec, identify func(cluster string, ref scalebridge.TargetReference) Identity) field.ErrorList {
	var errs field.ErrorList
	names := map[Identity]string{}
	for i, member := range spec.Members {
		id := identify(member.Cluster, member.TargetRef)
		if first, taken := names[id]; taken {
			duplicate := field.Duplicate(field.NewPath("spec", "members").Index(i).Child("targetRef"), member.TargetRef.Name)
			duplicate.Detail = fmt.Sprintf("the member %q is the same workload; remove one of the two", first)
			errs = append(errs, duplicate)
			continue
		}
		names[id] = member.Name
	}
	if spec.MirrorTo != nil {
		if name, taken := names[identify(spec.MirrorTo.Cluster, *spec.MirrorTo)]; taken {
			errs = append(errs, field.Invalid(field.NewPath("spec", "mirrorTo"), spec.MirrorTo.Name,
				fmt.Sprintf("is the same workload as the member %q, so the sum would feed itself; mirror to another", name)))
		}
	}
	return errs
}

func validateGroupSelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return field.ErrorList{field.Invalid(path, "{}", "would match every pod; name the members' labels, or leave it out to have it derived")}
	}
	return metav1validation.ValidateLabelSelector(selector, metav1validation.LabelSelectorValidationOptions{}, path)
}

func validateGroupMembers(members []scalebridge.GroupMember, parent *field.Path) field.ErrorList {
	var errs field.ErrorList
	names := sets.New[string]()
	for i, member := range members {
		path := parent.Index(i)
		switch {
		case member.Name == "":
			errs = append(errs, field.Required(path.Child("name"), "it identifies the member in the status"))
		case names.Has(member.Name):
			errs = append(errs, field.Duplicate(path.Child("name"), member.Name))
		default:
			errs = append(errs, invalidIf(path.Child("name"), member.Name, utilvalidation.IsDNS1123Subdomain(member.Name))...)
		}
		names.Insert(member.Name)
		if member.Cluster != "" {
			errs = append(errs, invalidIf(path.Child("cluster"), member.Cluster, utilvalidation.IsDNS1123Subdomain(member.Cluster))...)
		}
		errs = append(errs, validateGroupWorkload(member.TargetRef, path.Child("targetRef"))...)
		errs = append(errs, ValidateCount(member.Weight, path.Child("weight"))...)
		errs = append(errs, ValidateBounds(member.MinReplicas, member.MaxReplicas, path)...)
		errs = append(errs, ValidateCount(member.MinActiveReplicas, path.Child("minActiveReplicas"))...)
		if active := member.MinActiveReplicas; active != nil && *active > ptr.Deref(member.MaxReplicas, math.MaxInt32) {
			errs = append(errs, field.Invalid(path.Child("minActiveReplicas"), *active, fmt.Sprintf("must be at most maxReplicas, which is %d", *member.MaxReplicas)))
		}
	}
	return errs
}

func validateGroupMoves(spec *scalebridge.ScaleGroupSpec, path *field.Path) (errs field.ErrorList) {
	if spec.MaxUnavailable != nil {
		const hundred = 100
		value, err := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, hundred, false)
		if overHundredPercent := value > hundred && spec.MaxUnavailable.Type == intstr.String; err != nil || value < 0 || overHundredPercent {
			errs = append(errs, field.Invalid(path.Child("maxUnavailable"), spec.MaxUnavailable.String(), "must be a number from 0, or a percentage from 0% to 100%"))
		}
	}
	if after := spec.OverflowAfter; after != nil && after.Duration < time.Second {
		errs = append(errs, field.Invalid(path.Child("overflowAfter"), after.Duration.String(), "must be at least 1s, and should be well above the time that a pod takes to start; leave it out for no overflow"))
	}
	return errs
}

// validateGroupShares refuses a group that could meet no total at all.
func validateGroupShares(spec *scalebridge.ScaleGroupSpec, path *field.Path) field.ErrorList {
	var weights, minimums, maximums int64
	for _, member := range spec.Members {
		weights += int64(max(ptr.Deref(member.Weight, 1), 0))
		minimums += int64(max(ptr.Deref(member.MinReplicas, 0), ptr.Deref(member.MinActiveReplicas, 0)))
		maximums += int64(ptr.Deref(member.MaxReplicas, math.MaxInt32))
	}
	var errs field.ErrorList
	if weights == 0 && spec.Policy == scalebridge.GroupPolicyWeighted {
		errs = append(errs, field.Invalid(path.Child("members").Index(0).Child("weight"), 0, "the weights are all zero; give at least one member a weight above 0"))
	}
	if spec.MaxReplicas != nil && minimums > int64(*spec.MaxReplicas) {
		errs = append(errs, field.Invalid(path.Child("maxReplicas"), *spec.MaxReplicas, fmt.Sprintf("must be at least %d, the sum of minReplicas in spec.members", minimums)))
	} else if minimums > math.MaxInt32 {
		errs = append(errs, field.Invalid(path.Child("members"), minimums, fmt.Sprintf("the sum of their minReplicas must be at most %d", math.MaxInt32)))
	}
	if spec.MinReplicas != nil && maximums < int64(*spec.MinReplicas) {
		errs = append(errs, field.Invalid(path.Child("minReplicas"), *spec.MinReplicas, fmt.Sprintf("must be at most %d, the sum of maxReplicas in spec.members", maximums)))
	}
	return errs
}

// validateGroupWorkload checks a member or a mirror: whatever a ScaleTarget can target, or a ScaleTarget.
func validateGroupWorkload(ref scalebridge.TargetReference, path *field.Path) field.ErrorList {
	switch {
	case ref.Cluster != "":
		return field.ErrorList{field.Forbidden(path.Child("cluster"), "name the cluster beside targetRef, not in it")}
	case schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group != scalebridge.GroupName:
		return validateTargetOfScaleTarget(ref, path)
	case ref.Kind != "ScaleTarget":
		return field.ErrorList{field.Invalid(path.Child("kind"), ref.Kind,
			"groups do not nest: of the kinds in "+scalebridge.GroupName+", only ScaleTarget can be used here; list the workloads themselves")}
	case ref.APIVersion != scalebridge.GroupName+"/v1":
		return field.ErrorList{field.NotSupported(path.Child("apiVersion"), ref.APIVersion, []string{scalebridge.GroupName + "/v1"})}
	}
	return invalidIf(path.Child("name"), ref.Name, apivalidation.NameIsDNSSubdomain(ref.Name, false))
}
