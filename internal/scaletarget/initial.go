package scaletarget

import (
	"context"
	"fmt"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const eventStartFailed = "InitialReplicasFailed"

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
		func(_ *targets.View, err error) {
			if err != nil {
				c.events.Warn(subject.ScaleTarget, target, eventStartFailed, fmt.Sprintf("cannot write spec.initialReplicas: %v", err))
			}
		})
}
