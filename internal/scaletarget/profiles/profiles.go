// Package profiles holds the built-in ScaleProfiles, one file each in the directory builtin, and
// the rule by which a profile is chosen for a ScaleTarget that names none.
package profiles

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

//go:embed builtin/*.yaml
var files embed.FS

// BuiltIn returns a new copy of the built-in profiles.
func BuiltIn() ([]scalebridgev1.ScaleProfile, error) {
	names, err := fs.Glob(files, "builtin/*.yaml")
	if err != nil {
		return nil, err
	}
	profiles := make([]scalebridgev1.ScaleProfile, len(names))
	for i, name := range names {
		content, err := files.ReadFile(name)
		if err == nil {
			err = yaml.UnmarshalStrict(content, &profiles[i])
		}
		if err != nil {
			return nil, fmt.Errorf("reading the profile %s: %w", name, err)
		}
	}
	return profiles, nil
}

// Description says what a profile is for, and its caveats. It may be empty.
func Description(profile *scalebridgev1.ScaleProfile) string {
	return strings.Join(strings.Fields(profile.Annotations["kubernetes.io/description"]), " ")
}

// Fitting returns the profiles that suit a ScaleTarget. If there is just one, it is the one to use.
//
// A profile fits if it describes the target's kind. Where that leaves a choice, those are preferred
// that need a component if and only if the ScaleTarget names one. A ScaleTarget that finds its count
// by itself and names no component is never given a profile that needs one.
func Fitting(all []scalebridgev1.ScaleProfile, spec *scalebridgev1.ScaleTargetSpec) []scalebridgev1.ScaleProfile {
	kind := schema.FromAPIVersionAndKind(spec.TargetRef.APIVersion, spec.TargetRef.Kind)
	ofKind := slices.DeleteFunc(slices.Clone(all), func(profile scalebridgev1.ScaleProfile) bool {
		return profile.Spec.Group != kind.Group || profile.Spec.Kind != kind.Kind
	})
	preferred := slices.DeleteFunc(slices.Clone(ofKind), func(profile scalebridgev1.ScaleProfile) bool {
		return mapping.NeedsComponent(&profile.Spec) != (spec.Component != "")
	})
	if selfSufficient := hasOwnCount(spec) && spec.Component == ""; selfSufficient || len(preferred) > 0 {
		return preferred
	}
	return ofKind
}

// A profile with this annotation leaves alone the manifests that worked before there was one.
const chosenAnnotation, ifNeeded = "scalebridge.dev/chosen", "if-needed"

// Needed drops from fitting profiles those that are chosen only if needed, where a ScaleTarget finds a
// count without them: by its own mapping, or by naming no component of a kind with a scale subresource.
func Needed(fitting []scalebridgev1.ScaleProfile, spec *scalebridgev1.ScaleTargetSpec, hasScale bool) []scalebridgev1.ScaleProfile {
	usesScale := hasScale && spec.Component == ""
	findsCount := usesScale || hasOwnCount(spec)
	return slices.DeleteFunc(slices.Clone(fitting), func(profile scalebridgev1.ScaleProfile) bool {
		return findsCount && profile.Annotations[chosenAnnotation] == ifNeeded
	})
}

// Having returns the profiles by which an object has a component, for a kind with a profile for each of several lists.
func Having(fitting []scalebridgev1.ScaleProfile, object *unstructured.Unstructured, component string) []scalebridgev1.ScaleProfile {
	return slices.DeleteFunc(slices.Clone(fitting), func(profile scalebridgev1.ScaleProfile) bool {
		compiled, errs := mapping.Compile(mapping.OfProfile(&profile.Spec, component), nil)
		if len(errs) > 0 {
			return true
		}
		_, err := compiled.Locate(object, component)
		return err != nil || compiled.CheckComponent(object, component) != nil
	})
}

func hasOwnCount(spec *scalebridgev1.ScaleTargetSpec) bool {
	return spec.Mapping != nil && (spec.Mapping.ReplicasPath != "" || spec.Mapping.ReplicasExpression != "")
}
