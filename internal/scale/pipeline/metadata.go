package pipeline

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// Metadata reads a workload that is protected in place, for the annotations that its Scale lacks.
func (c *Scales) Metadata(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) (metav1.Object, error) {
	resolved, err := c.Kinds.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	right := authorizationv1.ResourceAttributes{Verb: "get", Group: kind.Group, Resource: resolved.Resource.Resource, Namespace: name.Namespace, Name: name.Name}
	if err := c.Rights.Check(ctx, right); err != nil {
		return nil, err
	}
	return c.Host.Resource(resolved.Resource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
}
