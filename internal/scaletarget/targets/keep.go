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
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Mapped yields the ScaleTargets that may use an object, each with its mapping.
func (c *Client) Mapped(ctx context.Context, resource schema.GroupResource, name cache.ObjectName) iter.Seq2[*scalebridgev1.ScaleTarget, *mapping.Mapping] {
	return func(yield func(*scalebridgev1.ScaleTarget, *mapping.Mapping) bool) {
		// The only error is an unknown index.
		naming, _ := c.named.ByIndex(byName, name.String())
		for _, obj := range naming {
			if b, err := c.bind(ctx, obj.(*scalebridgev1.ScaleTarget)); err == nil && b.kind.Resource.GroupResource() == resource && !yield(b.target, b.mapping) {
				return
			}
		}
	}
}

// Record notes in the ScaleTarget a write to its target. Until then, the server's ownership of the count
// is what tells the write from an external change. Afterwards that is given up wherever an apply must not conflict:
// under Revert, or if the server has set the count of its own accord, for want of a count or to overrule one.
func (v *View) Record(ctx context.Context, status targetstatus.Writer, write targetstatus.Write) error {
	b := v.binding
	write.Source = v.Source()
	if err := status.Record(ctx, b.target, write); err != nil {
		return err
	}
	if change := write.Change; change != nil && (b.target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert || change.Reason == scalebridgev1.ScaleReasonReverted || change.Reason == scalebridgev1.ScaleReasonInitial) {
		v.Disown(ctx)
	}
	return nil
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
