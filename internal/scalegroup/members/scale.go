package members

import (
	"context"
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// FieldManager owns the counts that groups write.
	FieldManager = "scalebridge-scalegroup"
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
		return Scale{}, explained{fmt.Sprintf("the kind %s is not installed", ref.Kind.GroupKind()), err}
	case err != nil:
		return Scale{}, explain(err)
	case !kind.Namespaced:
		return Scale{}, fmt.Errorf("the kind %s is cluster-scoped", ref.Kind.GroupKind())
	case !kind.HasScale:
		return Scale{}, fmt.Errorf("the kind %s has no scale subresource; name a ScaleTarget for it instead", ref.Kind.GroupKind())
	}
	scale, err := c.exchange(ctx, kind.Resource, ref, func(ctx context.Context, resource dynamic.ResourceInterface) (*autoscalingv1.Scale, error) {
		return scaleclient.Get(ctx, resource, ref.Name)
	})
	if apierrors.IsNotFound(err) {
		// It may be the version that has gone. The next read takes up the answer.
		_, _ = c.kinds.Refresh(ctx, ref.Kind)
	}
	return scale, err
}

// write sets the count of the workload that was read, and returns what it stored. A share does not
// depend on the member's present count, so the write names no resourceVersion, with which a busy
// status could starve it.
func (c *connection) write(ctx context.Context, ref Ref, read Scale, replicas int32) (Scale, error) {
	return c.exchange(ctx, read.Resource, ref, func(ctx context.Context, resource dynamic.ResourceInterface) (*autoscalingv1.Scale, error) {
		return scaleclient.Update(ctx, resource, &autoscalingv1.Scale{
			TypeMeta:   metav1.TypeMeta{APIVersion: read.apiVersion},
			ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, UID: read.UID},
			Spec:       autoscalingv1.ScaleSpec{Replicas: replicas},
			Status:     autoscalingv1.ScaleStatus{Replicas: read.Replicas, Selector: read.Selector},
		}, metav1.UpdateOptions{FieldManager: FieldManager})
	})
}

// exchange makes a request that a Scale answers.
func (c *connection) exchange(ctx context.Context, resource schema.GroupVersionResource, ref Ref,
	request func(context.Context, dynamic.ResourceInterface) (*autoscalingv1.Scale, error),
) (Scale, error) {
	var answer *autoscalingv1.Scale
	if err := c.do(ctx, func(ctx context.Context) (err error) {
		answer, err = request(ctx, c.dynamic.Resource(resource).Namespace(ref.Namespace))
		return err
	}); err != nil {
		return Scale{}, err
	}
	scale := Scale{Resource: resource, UID: answer.UID, Desired: answer.Spec.Replicas, Replicas: answer.Status.Replicas, apiVersion: answer.APIVersion}
	if len(answer.Status.Selector) <= longestSelector {
		scale.Selector = answer.Status.Selector
	}
	return scale, nil
}

// newPoller watches the workload itself, since a Scale cannot be watched.
func (c *connection) newPoller(ctx context.Context, ref Ref) *poller {
	if ref.Cluster != "" {
		return newPoller(ctx, c.timing, ref.Name, c.watchFunc(ref.Kind, ref.Namespace))
	}
	shared, done := c.feeds.Hold(ref.Kind, ref.Namespace)
	context.AfterFunc(ctx, done)
	return shared.newPoller(ctx, c.timing, ref.Name)
}

func (c *connection) watchFunc(kind schema.GroupVersionKind, namespace string) watchFunc {
	return func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		served, err := c.kinds.Resolve(ctx, kind)
		if err != nil {
			return nil, err
		}
		return c.metadata.Resource(served.Resource).Namespace(namespace).Watch(ctx, options)
	}
}
