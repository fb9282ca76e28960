// Package scaleclient reads and writes someone else's scale subresource, in whichever version of
// Scale it speaks.
//
// client-go's scale client cannot do this job: it fails on a selector with "!=", and never forgets
// the version that it has once seen in discovery.
package scaleclient

import (
	"cmp"
	"context"
	"math"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
)

// MalformedError says that a scale subresource answered with something that holds no count.
type MalformedError string

func (e MalformedError) Error() string { return string(e) }

// Get reads an object's Scale. The result's APIVersion is the one in which it came.
func Get(ctx context.Context, resource dynamic.ResourceInterface, name string) (*autoscalingv1.Scale, error) {
	body, err := resource.Get(ctx, name, metav1.GetOptions{}, "scale")
	if err != nil {
		return nil, err
	}
	return decode(body)
}

// Update writes a Scale in its APIVersion, and returns what was stored. The UID and the
// resourceVersion are preconditions, where they are set.
func Update(ctx context.Context, resource dynamic.ResourceInterface, scale *autoscalingv1.Scale, options metav1.UpdateOptions) (*autoscalingv1.Scale, error) {
	body, err := resource.Update(ctx, encode(scale), options, "scale")
	if err != nil {
		return nil, err
	}
	return decode(body)
}

// Touch writes an object's Scale as it is, for the sake of what admission does to a write.
func Touch(ctx context.Context, resource dynamic.ResourceInterface, name string) error {
	scale, err := Get(ctx, resource, name)
	if err == nil {
		_, err = Update(ctx, resource, scale, metav1.UpdateOptions{})
	}
	return err
}

// Parse reads a Scale of any version from JSON.
func Parse(data []byte) (*autoscalingv1.Scale, error) {
	body := &unstructured.Unstructured{}
	if err := body.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	return decode(body)
}

// encode includes the status, because OpenShift answers a write with the body that it was sent.
func encode(scale *autoscalingv1.Scale) *unstructured.Unstructured {
	selectorField := "targetSelector"
	if scale.APIVersion == autoscalingv1.SchemeGroupVersion.String() {
		selectorField = "selector"
	}
	body := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": scale.APIVersion,
		"kind":       "Scale",
		"spec":       map[string]any{"replicas": int64(scale.Spec.Replicas)},
		"status":     map[string]any{"replicas": int64(scale.Status.Replicas), selectorField: scale.Status.Selector},
	}}
	body.SetNamespace(scale.Namespace)
	body.SetName(scale.Name)
	body.SetUID(scale.UID)
	body.SetResourceVersion(scale.ResourceVersion)
	return body
}

func decode(body *unstructured.Unstructured) (*autoscalingv1.Scale, error) {
	// A Scale leaves out a count of 0, so any other object would read as one.
	if body.GetKind() != "Scale" {
		return nil, MalformedError("its scale subresource did not answer with a Scale")
	}
	desired, specErr := countIn(body, "spec")
	replicas, statusErr := countIn(body, "status")
	if err := cmp.Or(specErr, statusErr); err != nil {
		return nil, err
	}
	return &autoscalingv1.Scale{
		TypeMeta:   metav1.TypeMeta{APIVersion: body.GetAPIVersion(), Kind: body.GetKind()},
		ObjectMeta: metav1.ObjectMeta{Namespace: body.GetNamespace(), Name: body.GetName(), UID: body.GetUID(), ResourceVersion: body.GetResourceVersion()},
		Spec:       autoscalingv1.ScaleSpec{Replicas: desired},
		Status:     autoscalingv1.ScaleStatus{Replicas: replicas, Selector: selectorIn(body)},
	}, nil
}

func countIn(body *unstructured.Unstructured, part string) (int32, error) {
	count, _, err := unstructured.NestedInt64(body.Object, part, "replicas")
	if err != nil || count < 0 || count > math.MaxInt32 {
		return 0, MalformedError("its Scale has a " + part + ".replicas that is no count")
	}
	return int32(count), nil
}

// selectorIn prefers a string to the map of the old versions, which cannot hold every selector.
func selectorIn(body *unstructured.Unstructured) string {
	for _, field := range []string{"selector", "targetSelector"} {
		if selector, _, _ := unstructured.NestedString(body.Object, "status", field); selector != "" {
			return selector
		}
	}
	set, _, _ := unstructured.NestedStringMap(body.Object, "status", "selector")
	return labels.Set(set).String()
}
