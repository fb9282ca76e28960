package scaletarget

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// errNoLongerDue withdraws a write that rested on a count which someone has changed since.
var errNoLongerDue = errors.New("the count has changed")

// overwrite makes and records a change of the controller's own, unless the count is no longer the
// view's, or the ScaleTarget has changed since the cache had it. It calls tell with the outcome of the write.
func (c *Controller) overwrite(ctx context.Context, target *scalebridgev1.ScaleTarget, view *targets.View, change scalebridgev1.ScaleChange,
	tell func(written *targets.View, err error),
) error {
	turn, err := c.targets.TakeTurn(ctx, target)
	if err != nil {
		tell(nil, err)
		return err
	}
	defer turn.End()
	written, err := c.targets.Update(ctx, target, func(current *targets.View) (int32, error) {
		if current.Replicas != view.Replicas || current.Source() != view.Source() {
			return 0, errNoLongerDue
		}
		// This stores nothing new. It conflicts if a write has been recorded since, which may have been of this very count.
		err := c.status.Replace(ctx, target)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return 0, errNoLongerDue
		}
		return change.To, err
	}, false)
	if errors.Is(err, errNoLongerDue) {
		return nil
	}
	if tell(written, err); err != nil {
		return err
	}
	change.Time, change.User, change.From, change.To = metav1.Now().Rfc3339Copy(), targets.FieldManager, view.Replicas, written.Written
	return turn.Record(ctx, written, c.status, targetstatus.Write{Change: &change})
}
