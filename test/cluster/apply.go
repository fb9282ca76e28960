package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// FieldManager owns the fields that Apply sets.
const FieldManager = "test"

// Decode parses YAML or JSON documents.
func Decode(manifest string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifest), 4096); ; {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		obj := &unstructured.Unstructured{}
		if err := obj.UnmarshalJSON(document.Raw); err != nil {
			return nil, err
		}
		objects = append(objects, obj)
	}
}

// Apply is a forced server-side apply of each document, in order. Those that
// name no namespace go into the given one. After a CustomResourceDefinition it
// waits until the kind is served. An API error stays one for errors.As.
func (c *Client) Apply(ctx context.Context, namespace, manifest string) error {
	objects, err := Decode(manifest)
	if err != nil {
		return err
	}
	return c.ApplyObjects(ctx, namespace, objects...)
}

// ApplyObjects is Apply for decoded objects.
func (c *Client) ApplyObjects(ctx context.Context, namespace string, objects ...*unstructured.Unstructured) error {
	for _, obj := range objects {
		resource, err := c.Resource(obj.GroupVersionKind(), cmp.Or(obj.GetNamespace(), namespace))
		if err == nil {
			_, err = resource.Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: FieldManager, Force: true})
		}
		if err == nil && obj.GetKind() == "CustomResourceDefinition" {
			err = c.waitForKind(ctx, obj)
		}
		if err != nil {
			return fmt.Errorf("applying %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	return nil
}

// Resource returns the dynamic client of a kind. It ignores the namespace if
// the kind has none.
func (c *Client) Resource(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		c.mapper.Reset()
		mapping, err = c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	}
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(namespace), nil
}

func (c *Client) waitForKind(ctx context.Context, crd *unstructured.Unstructured) error {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return Poll(ctx, func(ctx context.Context) error {
		resource, err := c.Resource(schema.GroupVersionKind{Group: group, Kind: kind}, "")
		if err == nil {
			_, err = resource.List(ctx, metav1.ListOptions{Limit: 1})
		}
		return err
	})
}
