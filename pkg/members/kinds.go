package members

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ErrNotInstalled is the cause of an error about a kind that a cluster does not serve.
var ErrNotInstalled = errors.New("is not installed")

// Kind is what a cluster's discovery says of a kind.
type Kind struct {
	Resource   schema.GroupVersionResource
	Namespaced bool
	scalable   bool
}

// kind looks up a kind in the given version, and else in the other versions of its group. Only a
// kind that can be scaled is remembered, so one that is installed or mended later is found at once.
func (c *connection) kind(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	if known, ok := c.kinds.Load(gvk); ok {
		return known.(Kind), nil
	}
	kind, err := c.kindIn(ctx, gvk.GroupVersion(), gvk.Kind)
	if errors.Is(err, ErrNotInstalled) && gvk.Group != "" {
		var group metav1.APIGroup
		if err := c.discover(ctx, &group, "apis", gvk.Group); err != nil {
			return Kind{}, err
		}
		// The preferred version is listed first.
		for _, served := range group.Versions {
			if served.Version != gvk.Version && errors.Is(err, ErrNotInstalled) {
				kind, err = c.kindIn(ctx, schema.GroupVersion{Group: gvk.Group, Version: served.Version}, gvk.Kind)
			}
		}
	}
	if kind.scalable && kind.Namespaced {
		c.kinds.Store(gvk, kind)
	}
	return kind, err
}

func (c *connection) kindIn(ctx context.Context, version schema.GroupVersion, name string) (Kind, error) {
	root := "apis"
	if version.Group == "" {
		root = "api"
	}
	var list metav1.APIResourceList
	if err := c.discover(ctx, &list, root, version.String()); err != nil {
		return Kind{}, err
	}
	for _, resource := range list.APIResources {
		if resource.Kind == name && !strings.Contains(resource.Name, "/") {
			return Kind{
				Resource:   version.WithResource(resource.Name),
				Namespaced: resource.Namespaced,
				scalable:   slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Name+"/scale" }),
			}, nil
		}
	}
	return Kind{}, fmt.Errorf("the kind %s %w", version.WithKind(name).GroupKind(), ErrNotInstalled)
}

// discover reads one discovery document, and leaves it empty if there is none. client-go's mapper
// would read all of them, and so depend on every aggregated server in the cluster.
func (c *connection) discover(ctx context.Context, document runtime.Object, path ...string) error {
	err := c.do(ctx, func(ctx context.Context) error {
		return c.discovery.RESTClient().Get().AbsPath(path...).Do(ctx).Into(document)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
