package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// ErrNotScalable says that no HPA could scale a kind.
var ErrNotScalable = errors.New("the kind has no scale subresource in a namespace")

// Scales is the Rescaler of a real cluster.
type Scales struct {
	Kinds  *kinds.Resolver
	Rights *access.Self
	// Host reaches the workloads that are protected in place, and Loopback the server's own kinds, if it serves them.
	Host, Loopback dynamic.Interface

	// hpaManager is the field manager of the last write that an HPA has confirmed. A correction in place
	// has that name, so that the count belongs to the HPA as on a stock cluster, which Argo CD can be told to rely on.
	hpaManager atomic.Pointer[string]
}

// Get returns a workload as its Scale shows it now.
func (c *Scales) Get(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) (*subject.Subject, error) {
	if subject.IsOwn(kind.GroupKind()) {
		return c.getOwn(ctx, kind.GroupKind().WithVersion(subject.ScaleTarget.Version), name)
	}
	resolved, err := c.Kinds.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	if !resolved.HasScale {
		// Its definition may have gained one.
		if resolved, err = c.Kinds.Refresh(ctx, kind); err != nil {
			return nil, err
		}
	}
	if !resolved.HasScale || !resolved.Namespaced {
		return nil, ErrNotScalable
	}
	resource := resolved.Resource
	err = c.Rights.Check(ctx, authorizationv1.ResourceAttributes{
		Verb: "get", Group: resource.Group, Resource: resource.Resource, Subresource: "scale", Namespace: name.Namespace, Name: name.Name,
	})
	var scale *autoscalingv1.Scale
	if err == nil {
		scale, err = scaleclient.Get(ctx, c.Host.Resource(resource).Namespace(name.Namespace), name.Name)
	}
	if apierrors.IsForbidden(err) {
		return nil, withRuleToAdd(err, resource)
	} else if err != nil {
		return nil, err
	}
	return subject.OfScale(kind, scale), nil
}

func (c *Scales) getOwn(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) (*subject.Subject, error) {
	if c.Loopback == nil {
		return nil, kinds.ErrNotInstalled
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	scale, err := scaleclient.Get(ctx, c.Loopback.Resource(resource).Namespace(name.Namespace), name.Name)
	if err != nil {
		return nil, err
	}
	return subject.OfScale(kind, scale), nil
}

// Rescale implements Rescaler. A workload that has gone is no error.
func (c *Scales) Rescale(ctx context.Context, s *subject.Subject, to int32, author string) (stored int32, written bool, err error) {
	own := subject.IsOwn(s.Kind.GroupKind())
	client, manager := c.Loopback, author
	resource, _ := meta.UnsafeGuessKindToResource(s.Kind)
	if !own {
		kind, err := c.Kinds.Resolve(ctx, s.Kind)
		if err != nil {
			return 0, false, err
		}
		client, manager, resource = c.Host, ptr.Deref(c.hpaManager.Load(), autoscalers.FieldManager), kind.Resource
	}
	scales := client.Resource(resource).Namespace(s.Object.Namespace)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		scale, err := scaleclient.Get(ctx, scales, s.Object.Name)
		if err != nil || scale.UID != s.Object.UID || scale.Spec.Replicas != s.Replicas {
			return err
		}
		// The selector of a workload in place is only what a request has claimed.
		if live := subject.OfScale(s.Kind, scale).Selector; !own && (live == nil || live.String() != s.Selector.String()) {
			return nil
		}
		scale.Spec.Replicas = to
		if scale, err = scaleclient.Update(ctx, scales, scale, metav1.UpdateOptions{FieldManager: manager}); err == nil {
			stored, written = scale.Spec.Replicas, true
		}
		return err
	})
	switch {
	case apierrors.IsNotFound(err):
		return 0, false, nil
	case apierrors.IsForbidden(err) && !own:
		return 0, false, withRuleToAdd(err, resource)
	}
	return stored, written, err
}

func withRuleToAdd(refusal error, resource schema.GroupVersionResource) error {
	return fmt.Errorf("%w; unless a policy is the cause, set the chart's value targets.%q to Scale, which adds the rule {apiGroups: [%q], resources: [%q], verbs: [get, update]}",
		refusal, resource.GroupResource(), resource.Group, resource.Resource+"/scale")
}
