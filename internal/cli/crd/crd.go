// Package crd answers questions about the schema in a CustomResourceDefinition.
package crd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
)

const namedFields = 5

// Schema returns that of one version, or nil if the definition has no such version.
func Schema(definition *apiextensionsv1.CustomResourceDefinition, version string) *apiextensionsv1.JSONSchemaProps {
	validation, _ := apihelpers.GetSchemaForVersion(definition, version)
	return ptr.Deref(validation, apiextensionsv1.CustomResourceValidation{}).OpenAPIV3Schema
}

// Scale returns the paths that one version declares for its scale subresource, or nil.
func Scale(definition *apiextensionsv1.CustomResourceDefinition, version string) *apiextensionsv1.CustomResourceSubresourceScale {
	subresources, _ := apihelpers.GetSubresourcesForVersion(definition, version)
	return ptr.Deref(subresources, apiextensionsv1.CustomResourceSubresources{}).Scale
}

// Check fails if the API server would drop or refuse what a mapping writes, or if a key of its paths cannot exist.
func Check(schema *apiextensionsv1.JSONSchemaProps, fields []mapping.Field) error {
	for _, field := range fields {
		kind, err := typeAt(schema, field.Steps)
		if err != nil {
			return err
		}
		noCount := field.IsCount && slices.Contains([]string{"string", "boolean"}, kind)
		if kind == "object" || kind == "array" || noCount {
			return fmt.Errorf("%s is of type %s; a path must lead to %s", strings.ReplaceAll("."+strings.Join(field.Steps, "."), "."+mapping.AnyEntry, mapping.AnyEntry),
				kind, map[bool]string{true: "an integer", false: "a single value"}[field.IsCount])
		}
	}
	return nil
}

// typeAt returns the type of the field that steps lead to, or "" if the schema allows several.
func typeAt(schema *apiextensionsv1.JSONSchemaProps, steps []string) (string, error) {
	at := ""
	for _, name := range steps {
		property, declared := schema.Properties[name]
		switch open := ptr.Deref(schema.XPreserveUnknownFields, false); {
		case name == mapping.AnyEntry && schema.Items != nil && schema.Items.Schema != nil:
			schema, at = schema.Items.Schema, at+name
			continue
		case open && schema.Type == "" && !declared:
			return "", nil
		case name == mapping.AnyEntry:
			return "", fmt.Errorf("%s is of type %s, not a list", at, schema.Type)
		case schema.Type == "array":
			return "", fmt.Errorf(`%s is a list; pick an entry, as in %[1]s[?(@.name=="$(component)")]`, at)
		case declared:
			schema = &property
		case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
			schema = schema.AdditionalProperties.Schema
		case open, schema.AdditionalProperties != nil && schema.AdditionalProperties.Allows:
			return "", nil
		default:
			return "", fmt.Errorf("%s has no field %q; the nearest are: %s", cmp.Or(at, "the object"), name, nearest(name, schema))
		}
		at += "." + name
	}
	return schema.Type, nil
}

func nearest(name string, schema *apiextensionsv1.JSONSchemaProps) string {
	names := slices.Sorted(maps.Keys(schema.Properties))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(similarity(name, b), similarity(name, a)) })
	return cmp.Or(strings.Join(names[:min(len(names), namedFields)], ", "), "none")
}

// similarity is the share of their pairs of letters that two names have in common. Unlike an edit
// distance, it puts replicaCount near replicas.
func similarity(a, b string) float64 {
	a, b = "^"+strings.ToLower(a)+"$", "^"+strings.ToLower(b)+"$"
	shared := 0
	for i := range len(a) - 1 {
		if strings.Contains(b, a[i:i+2]) {
			shared++
		}
	}
	return float64(shared) / float64(len(a)+len(b))
}
