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
	definition, err := client.Resource(definitions).Get(ctx, resource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return Paths{}, err
	}
	listed, _, _ := unstructured.NestedFieldNoCopy(definition.Object, "spec", "versions")
	versions, _ := listed.([]any)
	for _, version := range versions {
		if fields, _ := version.(map[string]any); fields["name"] == resource.Version {
			paths, _, _ := unstructured.NestedStringMap(fields, "subresources", "scale")
			return Paths{paths["specReplicasPath"], paths["statusReplicasPath"], paths["labelSelectorPath"]}, nil
		}
	}
	return Paths{}, nil
}
