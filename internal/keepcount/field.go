package keepcount

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
)

const (
	pathLifetime    = time.Minute
	rememberedPaths = 1024
)

// A Field says where the objects of a kind have a count.
type Field interface {
	// Locate fails if the object lacks the entry of a list that would hold the count.
	Locate(object *unstructured.Unstructured) (Place, error)
	SamePath(other Field) bool
}

// A Place is where one version of one object has its count.
type Place interface {
	String() string
	Count() (count int32, present bool)
	// Fields are the names that lead to the count, or to its list if it is InList.
	Fields() []string
	InList() bool
	IsManagedAs(object *unstructured.Unstructured, path fieldpath.Path) bool
	Writes(count int32) ([]webhook.Operation, error)
}

// ScaleFields returns a function that finds the Field behind a kind's own scale subresource, or nil. That
// reads a definition when it is needed, since a watch would hold all of them, at megabytes each.
func ScaleFields(host dynamic.Interface, fieldAt func(path string) Field) func(context.Context, schema.GroupVersionResource) Field {
	known := utilcache.NewLRUExpireCache(rememberedPaths)
	return func(ctx context.Context, resource schema.GroupVersionResource) Field {
		if found, ok := known.Get(resource); ok {
			field, _ := found.(Field)
			return field
		}
		// This is where every kind that is not a custom resource has its count.
		path := ".spec.replicas"
		if strings.Contains(resource.Group, ".") {
			if paths, err := scaleclient.PathsOf(ctx, host, resource); err == nil {
				path = paths.Replicas
			} else if !apierrors.IsNotFound(err) {
				utilruntime.HandleErrorWithContext(ctx, err, "Cannot find the count of a kind, so it is not kept", "resource", resource)
				return nil
			}
		}
		field := fieldAt(path)
		known.Add(resource, field, pathLifetime)
		return field
	}
}
