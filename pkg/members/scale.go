package members

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/kinds"
)

const (
	// fieldManager owns the counts that groups write.
	fieldManager = "scalebridge-scalegroup"
	// longestSelector keeps the status of a group with 100 members far below etcd's limit.
	longestSelector = 4096
)

// Ref names a workload.
type Ref struct {
	// Cluster is empty for the host cluster.
	Cluster         string
	Kind            schema.GroupVersionKind
	Namespace, Name string
}

// NewRef returns the Ref of what a ScaleGroup in namespace refers to.
func NewRef[Reference scalebridge.TargetReference | scalebridgev1.TargetReference](cluster, namespace string, reference Reference) Ref {
	target := scalebridge.TargetReference(reference)
	return Ref{Cluster: cluster, Kind: schema.FromAPIVersionAndKind(target.APIVersion, target.Kind), Namespace: namespace, Name: target.Name}
}

// Unversioned leaves out the version, which is only a hint.
func (r Ref) Unversioned() Ref {
	r.Kind.Version = ""
	return r
}

// String reads like `Deployment "web" in cluster "east"`.
func (r Ref) String() string {
	if r.Cluster == "" {
		return fmt.Sprintf("%s %q", r.Kind.Kind, r.Name)
	}
	return fmt.Sprintf("%s %q in cluster %q", r.Kind.Kind, r.Name, r.Cluster)
}

// Scale is what a workload's scale subresource says.
type Scale struct {
	// Resource and UID identify the workload that answered.
	Resource schema.GroupVersionResource
	UID      types.UID

	Desired, Replicas int32
	// Selector is empty if the workload reports none.
	Selector string

	// apiVersion is the version of Scale that the workload speaks.
	apiVersion string
}

func (c *connection) read(ctx context.Context, ref Ref) (Scale, error) {
	kind, err := c.kinds.Resolve(ctx, ref.Kind)
	if err == nil && !kind.HasScale {
		kind, err = c.kinds.Refresh(ctx, ref.Kind)
	}
	switch {
	case errors.Is(err, kinds.ErrNotInstalled):
		return Scale{}, fmt.Errorf("the kind %s is not installed", ref.Kind.GroupKind())
	case err != nil:
		return Scale{}, explain(err)
	case !kind.Namespaced:
		return Scale{}, fmt.Errorf("the kind %s is cluster-scoped", ref.Kind.GroupKind())
	case !kind.HasScale:
		return Scale{}, fmt.Errorf("the kind %s has no scale subresource; name a ScaleTarget for it instead", ref.Kind.GroupKind())
	}
	var body *unstructured.Unstructured
	err = c.do(ctx, func(ctx context.Context) (err error) {
		body, err = c.scales.Resource(kind.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}, "scale")
		return err
	})
	if apierrors.IsNotFound(err) {
		// It may be the version that has gone. The next read takes up the answer.
		_, _ = c.kinds.Refresh(ctx, ref.Kind)
	}
	if err != nil {
		return Scale{}, err
	}
	return decodeScale(kind.Resource, body)
}

// write sets the count of the workload that was read, and returns what it stored. A share does not
// depend on the member's present count, so the write names no resourceVersion, with which a busy
// status could starve it.
func (c *connection) write(ctx context.Context, ref Ref, read Scale, replicas int32) (Scale, error) {
	body := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": read.apiVersion,
		"kind":       "Scale",
		"metadata":   map[string]any{"namespace": ref.Namespace, "name": ref.Name, "uid": string(read.UID)},
		"spec":       map[string]any{"replicas": int64(replicas)},
	}}
	err := c.do(ctx, func(ctx context.Context) (err error) {
		body, err = c.scales.Resource(read.Resource).Namespace(ref.Namespace).Update(ctx, body, metav1.UpdateOptions{FieldManager: fieldManager}, "scale")
		return err
	})
	if err != nil {
		return Scale{}, err
	}
	return decodeScale(read.Resource, body)
}

// watch reports changes of the workload itself, since a Scale cannot be watched.
func (c *connection) watch(ctx context.Context, ref Ref) (watch.Interface, error) {
	kind, err := c.kinds.Resolve(ctx, ref.Kind)
	if err != nil {
		return nil, err
	}
	return c.metadata.Resource(kind.Resource).Namespace(ref.Namespace).Watch(ctx, watchOf(ref.Name))
}

func decodeScale(resource schema.GroupVersionResource, body *unstructured.Unstructured) (Scale, error) {
	// A Scale leaves out a count of 0, so any other object would read as one.
	if body.GetKind() != "Scale" {
		return Scale{}, errors.New("its scale subresource did not answer with a Scale")
	}
	desired, specErr := countIn(body, "spec")
	replicas, statusErr := countIn(body, "status")
	if err := cmp.Or(specErr, statusErr); err != nil {
		return Scale{}, err
	}
	scale := Scale{Resource: resource, UID: body.GetUID(), Desired: desired, Replicas: replicas, apiVersion: body.GetAPIVersion()}
	if selector := selectorIn(body); len(selector) <= longestSelector {
		scale.Selector = selector
	}
	return scale, nil
}

func countIn(body *unstructured.Unstructured, part string) (int32, error) {
	count, _, err := unstructured.NestedInt64(body.Object, part, "replicas")
	if err != nil || count < 0 || count > math.MaxInt32 {
		return 0, fmt.Errorf("its Scale has a %s.replicas that is no count", part)
	}
	return int32(count), nil
}

// selectorIn also reads the old versions of Scale, which have a string or a map.
func selectorIn(body *unstructured.Unstructured) string {
	for _, field := range []string{"selector", "targetSelector"} {
		if selector, _, _ := unstructured.NestedString(body.Object, "status", field); selector != "" {
			return selector
		}
	}
	set, _, _ := unstructured.NestedStringMap(body.Object, "status", "selector")
	return labels.Set(set).String()
}
