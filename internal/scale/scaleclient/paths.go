package scaleclient

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Paths say which fields of a custom resource its Scale is made of. They are empty if it has none.
type Paths struct{ Replicas, StatusReplicas, Selector string }

// PathsOf reads the definition of a custom resource.
func PathsOf(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource) (Paths, error) {
	version, err := DefinitionOf(ctx, client, resource)
	return PathsIn(version), err
}

// PathsIn takes the paths from what DefinitionOf returns.
func PathsIn(version map[string]any) Paths {
	paths, _, _ := unstructured.NestedStringMap(version, "subresources", "scale")
	return Paths{paths["specReplicasPath"], paths["statusReplicasPath"], paths["labelSelectorPath"]}
}

// DefinitionOf returns a custom resource's entry among the versions of its definition, or nil if it has none.
func DefinitionOf(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource) (map[string]any, error) {
	definition, err := client.Resource(definitions).Get(ctx, resource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	listed, _, _ := unstructured.NestedFieldNoCopy(definition.Object, "spec", "versions")
	versions, _ := listed.([]any)
	for _, version := range versions {
		if fields, _ := version.(map[string]any); fields["name"] == resource.Version {
			return fields, nil
		}
	}
	return nil, nil
}
