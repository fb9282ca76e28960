// Package validation validates the kinds of the scalebridge.dev group, and the fields that every
// scalable kind has.
package validation

import (
	"fmt"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// ValidateCount checks an optional count.
func ValidateCount(count *int32, path *field.Path) field.ErrorList {
	if count == nil {
		return nil
	}
	return apivalidation.ValidateNonnegativeField(int64(*count), path)
}

// ValidateBounds checks the fields minReplicas and maxReplicas under parent.
func ValidateBounds(minReplicas, maxReplicas *int32, parent *field.Path) field.ErrorList {
	minPath, maxPath := parent.Child("minReplicas"), parent.Child("maxReplicas")
	errs := append(ValidateCount(minReplicas, minPath), ValidateCount(maxReplicas, maxPath)...)
	if minReplicas != nil && maxReplicas != nil && *minReplicas > *maxReplicas {
		errs = append(errs, field.Invalid(minPath, *minReplicas, fmt.Sprintf("must not be greater than %s, which is %d", maxPath, *maxReplicas)))
	}
	return errs
}

// ValidateRolloutGuard checks an optional mode of the rollout guard.
func ValidateRolloutGuard(mode scalebridge.RolloutGuardMode, path *field.Path) field.ErrorList {
	if mode == "" || mode.IsKnown() {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, mode, []scalebridge.RolloutGuardMode{
		scalebridge.RolloutGuardEnabled, scalebridge.RolloutGuardObserve, scalebridge.RolloutGuardDisabled,
	})}
}
