package keepcount

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"

	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	pathLifetime    = time.Minute
	rememberedPaths = 1024
)

// ScalePaths finds the field behind a kind's own scale subresource. It reads a definition when it
// is needed, since a watch would hold all of them, at megabytes each.
type ScalePaths struct {
	host  dynamic.Interface
	known *utilcache.LRUExpireCache
}

// NewScalePaths returns ScalePaths that ask the host.
func NewScalePaths(host dynamic.Interface) *ScalePaths {
	return &ScalePaths{host: host, known: utilcache.NewLRUExpireCache(rememberedPaths)}
}

// For returns a mapping that has only the path, or nil if that cannot be found.
func (p *ScalePaths) For(ctx context.Context, resource schema.GroupVersionResource) *mapping.Mapping {
	if known, ok := p.known.Get(resource); ok {
		return known.(*mapping.Mapping)
	}
	// This is where every kind that is not a custom resource has its count.
	path := ".spec.replicas"
	if strings.Contains(resource.Group, ".") {
		paths, err := scaleclient.PathsOf(ctx, p.host, resource)
		if err != nil && !apierrors.IsNotFound(err) {
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot find the count of a kind, so it is not kept", "resource", resource)
			return nil
		}
		if err == nil {
			path = paths.Replicas
		}
	}
	var found *mapping.Mapping
	if path != "" {
		found, _ = mapping.Compile(scalebridgev1.Mapping{ReplicasPath: path}, nil) // It is nil with an error.
	}
	p.known.Add(resource, found, pathLifetime)
	return found
}
