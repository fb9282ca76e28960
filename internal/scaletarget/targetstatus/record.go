package targetstatus

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/scale/history"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// recordTimeout bounds a record, which is made even if whoever caused the write has gone.
const recordTimeout = 5 * time.Second

// Write is something that the server has done to a target.
type Write struct {
	// Source is the count that was written.
	Source scalebridgev1.CountSource
	// Change is nil if only the managers of the count have changed.
	Change *scalebridgev1.ScaleChange
	// Overwritten is the field manager of an external change that the write has erased, if there was one.
	Overwritten string
	// ManagedFields replace the ScaleTarget's, unless they are nil.
	ManagedFields []metav1.ManagedFieldsEntry
}

// Record notes a write that was made on behalf of target.
func (w Writer) Record(ctx context.Context, target *scalebridgev1.ScaleTarget, write Write) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	return w(ctx, target, func(latest *scalebridgev1.ScaleTarget) error {
		// With another spec, the managers are out of date.
		if write.ManagedFields != nil && latest.Generation == target.Generation {
			latest.ManagedFields = write.ManagedFields
		}
		if write.Change != nil {
			write.recordIn(&latest.Status)
		}
		return nil
	})
}

// Supersede gives a ScaleTarget the count that was written through another, or nil if it cannot be
// read. One that has gone needs none.
func (w Writer) Supersede(ctx context.Context, target *scalebridgev1.ScaleTarget, replicas *int32) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	err := w(ctx, target, func(latest *scalebridgev1.ScaleTarget) error {
		if ptr.Equal(latest.Status.Source, target.Status.Source) {
			latest.Status.LastWrittenReplicas = replicas
		}
		return nil
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func (w Write) recordIn(status *scalebridgev1.ScaleTargetStatus) {
	change, seen := *w.Change, status.DesiredReplicas
	if !ptr.Equal(status.Source, &w.Source) {
		seen = nil
	}
	if w.Overwritten != "" && seen != nil && *seen != change.From {
		status.History = history.Record(status.History, External(w.Overwritten, *seen, change.From))
	}
	if change.To != change.From || change.Reason == scalebridgev1.ScaleReasonHeld {
		status.History = history.Record(status.History, change)
	}
	// A write that began while the ScaleTarget did not revert holds no lock, and may have been recorded first.
	if change.Reason != scalebridgev1.ScaleReasonReverted || ptr.Equal(seen, &change.From) {
		status.Source, status.DesiredReplicas, status.LastWrittenReplicas = &w.Source, &change.To, &change.To
	}
}

// External returns the entry of a change that a field manager has made on the target itself.
func External(manager string, from, to int32) scalebridgev1.ScaleChange {
	return scalebridgev1.ScaleChange{
		Time: metav1.Now().Rfc3339Copy(), User: manager, From: from, To: to, Requested: to, Reason: scalebridgev1.ScaleReasonExternal,
	}
}
