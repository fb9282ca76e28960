package mapping

import (
	"encoding/json"
	"slices"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Each variant is compiled when its profile is written.
const maxVariants, maxVariantComponents = 32, 32

// OfProfile returns a profile's mapping for one component.
func OfProfile(profile *scalebridgev1.ScaleProfileSpec, component string) scalebridgev1.Mapping {
	base := profile.Mapping
	var named []string
	for _, variant := range profile.Variants {
		if slices.Contains(variant.Components, component) {
			return overlay(base, &variant.Mapping)
		}
		named = append(named, variant.Components...)
	}
	// If only the variants say where a count is, they also say which components there are.
	if len(named) > 0 && base.ReplicasPath == "" && base.ReplicasExpression == "" && base.Components == "" {
		list, err := json.Marshal(named)
		utilruntime.Must(err)
		base.Components = string(list) // A JSON list of strings is CEL.
	}
	return base
}

// NeedsComponent reports whether a profile needs to be told a component.
func NeedsComponent(profile *scalebridgev1.ScaleProfileSpec) bool {
	compiled, errs := Compile(OfProfile(profile, ""), nil)
	return len(errs) == 0 && compiled.UsesComponent()
}

// ValidateProfile compiles a profile's mapping and its variants.
func ValidateProfile(profile *scalebridgev1.ScaleProfileSpec, parent *field.Path) field.ErrorList {
	variants := parent.Child("variants")
	if len(profile.Variants) > maxVariants {
		return field.ErrorList{field.TooMany(variants, len(profile.Variants), maxVariants)}
	}
	_, errs := Compile(profile.Mapping, parent.Child("mapping"))
	seen := sets.New[string]()
	for i, variant := range profile.Variants {
		at := variants.Index(i).Child("components")
		if len(variant.Components) > maxVariantComponents {
			return append(errs, field.TooMany(at, len(variant.Components), maxVariantComponents))
		}
		if len(variant.Components) == 0 {
			errs = append(errs, field.Required(at, "name the components that the variant is for"))
		}
		for j, component := range variant.Components {
			if seen.Has(component) {
				errs = append(errs, field.Duplicate(at.Index(j), component))
			}
			seen.Insert(component)
		}
		_, variantErrs := Compile(variant.Mapping, variants.Index(i).Child("mapping"))
		errs = append(errs, variantErrs...)
	}
	return errs
}
