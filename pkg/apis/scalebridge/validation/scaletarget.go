package validation

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

const maxComponentLength = 253

// ValidateScaleTarget checks all of a ScaleTarget but its mapping, which has to be compiled for that.
func ValidateScaleTarget(target *scalebridge.ScaleTarget) field.ErrorList {
	spec, path := &target.Spec, field.NewPath("spec")
	errs := apivalidation.ValidateObjectMeta(&target.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	errs = append(errs, validateTargetOfScaleTarget(spec.TargetRef, path.Child("targetRef"))...)
	if spec.TargetRef.Cluster != "" {
		errs = append(errs, field.Forbidden(path.Child("targetRef", "cluster"), "a target is in the ScaleTarget's own cluster; a ScaleGroup can reach others"))
	}
	if len(spec.Component) > maxComponentLength {
		errs = append(errs, field.TooLong(path.Child("component"), "", maxComponentLength))
	}
	if spec.Profile != "" {
		errs = append(errs, invalidIf(path.Child("profile"), spec.Profile, apivalidation.NameIsDNSSubdomain(spec.Profile, false))...)
	}
	errs = append(errs, ValidateBounds(spec.MinReplicas, spec.MaxReplicas, path)...)
	errs = append(errs, ValidateRolloutGuard(spec.RolloutGuard, path.Child("rolloutGuard"))...)
	errs = append(errs, eitherOf(path.Child("scaleDown"), cmp.Or(spec.ScaleDown, scalebridge.ScaleDownAllow), scalebridge.ScaleDownAllow, scalebridge.ScaleDownDeny)...)
	errs = append(errs, eitherOf(path.Child("unit"), cmp.Or(spec.Unit, scalebridge.ScaleUnitReplicas), scalebridge.ScaleUnitReplicas, scalebridge.ScaleUnitPods)...)
	errs = append(errs, ValidateCount(spec.InitialReplicas, path.Child("initialReplicas"))...)
	return append(errs, eitherOf(path.Child("externalChanges"), spec.ExternalChanges, scalebridge.ExternalChangesAccept, scalebridge.ExternalChangesRevert)...)
}

// ValidateScaleTargetUpdate also checks that the target stays the same object.
func ValidateScaleTargetUpdate(target, old *scalebridge.ScaleTarget) field.ErrorList {
	errs := ValidateScaleTarget(target)
	ref, oldRef, path := target.Spec.TargetRef, old.Spec.TargetRef, field.NewPath("spec", "targetRef")
	const remedy = "; create another ScaleTarget for another target"
	if schema.FromAPIVersionAndKind(ref.APIVersion, "").Group != schema.FromAPIVersionAndKind(oldRef.APIVersion, "").Group {
		errs = append(errs, field.Invalid(path.Child("apiVersion"), ref.APIVersion, "the group is immutable"+remedy))
	}
	if ref.Kind != oldRef.Kind {
		errs = append(errs, field.Invalid(path.Child("kind"), ref.Kind, apivalidation.FieldImmutableErrorMsg+remedy))
	}
	if ref.Name != oldRef.Name {
		errs = append(errs, field.Invalid(path.Child("name"), ref.Name, apivalidation.FieldImmutableErrorMsg+remedy))
	}
	return errs
}

// ValidateScaleTargetStatus checks the status of a ScaleTarget.
func ValidateScaleTargetStatus(status *scalebridge.ScaleTargetStatus) field.ErrorList {
	path := field.NewPath("status")
	errs := append(ValidateCount(status.DesiredReplicas, path.Child("desiredReplicas")), ValidateCount(status.Replicas, path.Child("replicas"))...)
	return append(errs, metavalidation.ValidateConditions(status.Conditions, path.Child("conditions"))...)
}

// ValidateScaleProfile checks all of a ScaleProfile but its mapping, which has to be compiled for that.
func ValidateScaleProfile(profile *scalebridge.ScaleProfile) field.ErrorList {
	path := field.NewPath("spec")
	errs := apivalidation.ValidateObjectMeta(&profile.ObjectMeta, false, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	return append(errs, validateTargetKind(schema.GroupKind{Group: profile.Spec.Group, Kind: profile.Spec.Kind}, path.Child("group"), path.Child("kind"))...)
}

func validateTargetOfScaleTarget(ref scalebridge.TargetReference, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	versionPath, namePath := path.Child("apiVersion"), path.Child("name")
	if version, err := schema.ParseGroupVersion(ref.APIVersion); err != nil || len(utilvalidation.IsDNS1035Label(version.Version)) > 0 {
		errs = append(errs, field.Invalid(versionPath, ref.APIVersion, "must be a group and a version, such as ray.io/v1"))
	} else {
		errs = validateTargetKind(version.WithKind(ref.Kind).GroupKind(), versionPath, path.Child("kind"))
	}
	switch {
	case ref.Name == "":
		return append(errs, field.Required(namePath, ""))
	case len(ref.Name) > content.DNS1123SubdomainMaxLength:
		return append(errs, field.TooLong(namePath, "", content.DNS1123SubdomainMaxLength))
	}
	return append(errs, invalidIf(namePath, ref.Name, content.IsPathSegmentName(ref.Name))...)
}

// validateTargetKind keeps out the kinds through which a ScaleTarget could read secrets or reach itself.
func validateTargetKind(kind schema.GroupKind, groupPath, kindPath *field.Path) field.ErrorList {
	switch {
	case kind.Kind == "":
		return field.ErrorList{field.Required(kindPath, "")}
	case len(utilvalidation.IsDNS1035Label(strings.ToLower(kind.Kind))) > 0:
		return field.ErrorList{field.Invalid(kindPath, kind.Kind, "must be the name of a kind, such as RayCluster")}
	case kind.Group == scalebridge.GroupName:
		return field.ErrorList{field.Invalid(groupPath, kind.Group, "the kinds of this group cannot be targets; point the HPA at the object itself")}
	case kind.Group != "":
		return invalidIf(groupPath, kind.Group, content.IsDNS1123Subdomain(kind.Group))
	case kind.Kind != "ReplicationController":
		return field.ErrorList{field.Invalid(kindPath, kind.Kind, "of the core group only ReplicationController can be a target; any other kind needs its group in "+groupPath.String())}
	}
	return nil
}

func invalidIf(path *field.Path, value string, faults []string) field.ErrorList {
	if len(faults) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, strings.Join(faults, "; "))}
}

func eitherOf[T ~string](path *field.Path, value, one, other T) field.ErrorList {
	if value == one || value == other {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, []T{one, other})}
}
