package targets

import (
	"context"
	"iter"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Mapped yields the ScaleTargets that may use an object, each with its mapping.
func (c *Client) Mapped(ctx context.Context, resource schema.GroupResource, name cache.ObjectName) iter.Seq2[*scalebridgev1.ScaleTarget, *mapping.Mapping] {
	return func(yield func(*scalebridgev1.ScaleTarget, *mapping.Mapping) bool) {
		for _, target := range c.indexed(byName, name.String()) {
			if b, err := c.bind(ctx, target); err == nil && b.kind.Resource.GroupResource() == resource && !yield(b.target, b.mapping) {
				return
			}
		}
	}
}

// Disown gives up the server's ownership of the count, so that a server-side apply does not
// conflict with it. A failure costs no more than that conflict, and is only logged.
func (v *View) Disown(ctx context.Context) {
	b := v.binding
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj := b.client.Peek(ctx, b.kind.Resource, b.name())
		if obj == nil {
			return nil
		}
		managers := []string{FieldManager}
		for _, entry := range obj.GetManagedFields() {
			if entryManager.MatchString(entry.Manager) {
				managers = append(managers, entry.Manager)
			}
		}
		if !b.mapping.UsesOwnCount() {
			return ownership.Disown(ctx, b.resource(), obj, managers...)
		}
		// The server may write nothing but the Scale.
		if ownership.Drop(obj, managers...) {
			return scaleclient.Touch(ctx, b.resource(), b.name().Name)
		}
		return nil
	})
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot give up the ownership of a count", "target", b.String())
	}
}
