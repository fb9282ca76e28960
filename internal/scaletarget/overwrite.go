package scaletarget

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// errNoLongerDue withdraws a write that rested on a count which someone has changed since.
var errNoLongerDue = errors.New("the count has changed")

// start writes spec.initialReplicas into a target that has no count yet. The record of that write
// is what keeps it from happening again.
func (c *Controller) start(ctx context.Context, target *scalebridgev1.ScaleTarget, view *targets.View) error {
	initial := target.Spec.InitialReplicas
	if initial == nil || view.ReadOnly || !view.Blank() {
		return nil
	}
	// A blank count may stand for a default or a minimum, which a start must not lower.
	wanted, _ := view.Limits.Fit(view.Replicas, *initial)
	if wanted <= view.Replicas {
		return nil
	}
	return c.overwrite(ctx, target, view, scalebridgev1.ScaleChange{To: wanted, Requested: *initial, Reason: scalebridgev1.ScaleReasonInitial},
		eventStartFailed, "cannot write spec.initialReplicas")
}

// revert puts back the last count that was written, within the limits as they are now. It runs only
// once the status agrees with the view, so the external change is in the history first.
func (c *Controller) revert(ctx context.Context, target *scalebridgev1.ScaleTarget, view *targets.View) error {
	last := target.Status.LastWrittenReplicas
	if target.Spec.ExternalChanges != scalebridgev1.ExternalChangesRevert || view.ReadOnly || last == nil || *last == view.Replicas {
		return nil
	}
	wanted, _ := view.Limits.Fit(view.Replicas, *last)
	if wanted == view.Replicas || view.Stores(wanted) {
		return nil
	}
	return c.overwrite(ctx, target, view, scalebridgev1.ScaleChange{To: wanted, Requested: *last, Reason: scalebridgev1.ScaleReasonReverted},
		eventRevertFailed, fmt.Sprintf("cannot put the count back from %d to %d", view.Replicas, wanted))
}

// overwrite makes and records a change of the controller's own, unless the count is no longer the
// view's, or the ScaleTarget has changed since the cache had it. A failure leaves an Event.
func (c *Controller) overwrite(ctx context.Context, target *scalebridgev1.ScaleTarget, view *targets.View, change scalebridgev1.ScaleChange,
	failureReason, failure string,
) error {
	tx, err := c.targets.Begin(ctx, target, c.status, false)
	if err == nil {
		defer tx.End()
		err = c.writeIfDue(ctx, tx, target, view, change.To)
	}
	if errors.Is(err, errNoLongerDue) {
		return nil
	} else if err != nil {
		c.events.Warn(subject.ScaleTarget, target, failureReason, fmt.Sprintf("%s: %v", failure, err))
		return err
	}
	if change.Reason == scalebridgev1.ScaleReasonReverted {
		c.events.Warn(subject.ScaleTarget, target, eventReverted, fmt.Sprintf("put the count back from %d to %d, because spec.externalChanges is Revert", view.Replicas, tx.View.Replicas))
	}
	change.Time, change.User, change.From, change.To = metav1.Now().Rfc3339Copy(), targets.FieldManager, view.Replicas, tx.View.Written
	return tx.Record(ctx, tx.View, targetstatus.Write{Change: &change})
}

func (c *Controller) writeIfDue(ctx context.Context, tx *targets.Transaction, target *scalebridgev1.ScaleTarget, seen *targets.View, replicas int32) error {
	if err := tx.Read(ctx, target); err != nil {
		return err
	}
	for tx.View.Replicas == seen.Replicas && tx.View.Source() == seen.Source() {
		// This stores nothing new. It conflicts if a write has been recorded since, which may have been of this very count.
		if err := c.status.Replace(ctx, target); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			break
		} else if err != nil {
			return err
		}
		if err := tx.Write(ctx, replicas); !errors.Is(err, subject.ErrStale) {
			return err
		}
	}
	return errNoLongerDue
}
