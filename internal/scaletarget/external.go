package scaletarget

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// The reasons of the Events.
const (
	eventExternalChange = "ExternalChange"
	eventReverted       = "Reverted"
	eventRevertFailed   = "RevertFailed"
)

// A write through the scale subresource, on any replica, changes the target first and the status
// next. So a difference between the two is nearly always about to vanish.
const (
	// settleTime passes before the host is asked who changed the count.
	settleTime = 500 * time.Millisecond
	// ownWriteTime passes before a write that may be the server's own is given up for unrecorded.
	ownWriteTime = 6 * time.Second
)

// doubts remembers since when a version of a ScaleTarget has differed from its target.
type doubts struct {
	byName sync.Map
}

type doubt struct {
	version string
	since   time.Time
}

func (d *doubts) age(target *scalebridgev1.ScaleTarget) time.Duration {
	name := cache.MetaObjectToName(target)
	if known, ok := d.byName.Load(name); ok && known.(doubt).version == target.ResourceVersion {
		return time.Since(known.(doubt).since)
	}
	d.byName.Store(name, doubt{version: target.ResourceVersion, since: time.Now()})
	return 0
}

func (d *doubts) forget(name cache.ObjectName) { d.byName.Delete(name) }

// investigate explains a count that differs from the status. It returns the live view and the
// external change, if there is one; or how long to wait before that can be told.
func (c *Controller) investigate(ctx context.Context, target *scalebridgev1.ScaleTarget, seen *targets.View) (
	view *targets.View, change *scalebridgev1.ScaleChange, wait time.Duration, err error,
) {
	age := c.doubts.age(target)
	if age < settleTime && !seen.ReadOnly {
		return nil, nil, settleTime - age, nil
	}
	from := *target.Status.DesiredReplicas
	if view, err = seen.Refresh(ctx); err != nil || view.Replicas == from {
		return view, nil, 0, err
	}
	manager := view.Manager(ctx)
	if c.writtenBySibling(target, view) {
		manager = targets.FieldManager
	}
	if direct := c.losses.direct(target); manager != autoscalers.FieldManager && target.Spec.Component == "" && len(direct) > 0 && !view.ReadOnly {
		// An HPA writes its status after the count.
		if scaled(direct, from, view.Replicas, age+ownWriteTime) {
			manager = autoscalers.FieldManager
		} else if age < ownWriteTime {
			return nil, nil, min(ownWriteTime-age, time.Second), nil
		}
	}
	if (manager == targets.FieldManager || manager == targets.UnknownManager) && age < ownWriteTime && !view.ReadOnly {
		return nil, nil, ownWriteTime - age, nil
	}
	return view, new(targetstatus.External(manager, from, view.Replicas)), 0, nil
}

// writtenBySibling reports whether another ScaleTarget has the present count on record as its own
// write. The target does not show that once the server has given up its ownership.
func (c *Controller) writtenBySibling(target *scalebridgev1.ScaleTarget, view *targets.View) bool {
	all, _ := c.lister.ScaleTargets(target.Namespace).List(labels.Everything()) // A cache cannot fail.
	return slices.ContainsFunc(all, func(other *scalebridgev1.ScaleTarget) bool {
		history := other.Status.History
		return other.UID != target.UID && ptr.Equal(other.Status.Source, new(view.Source())) &&
			len(history) > 0 && history[0].To == view.Replicas && history[0].Reason != scalebridgev1.ScaleReasonExternal
	})
}

func (c *Controller) recordExternal(status *scalebridgev1.ScaleTargetStatus, target *scalebridgev1.ScaleTarget, change *scalebridgev1.ScaleChange) {
	if change == nil {
		return
	}
	status.History = history.Record(status.History, *change)
	// That was a write through a scale subresource: one whose record was lost, another ScaleTarget's
	// or a ScaleGroup's. To undo it would start a fight.
	if change.User == targets.FieldManager || c.losses.writtenByGroup(target) {
		status.LastWrittenReplicas = &change.To
	}
}

func externalMessage(target *scalebridgev1.ScaleTarget, change *scalebridgev1.ScaleChange) string {
	message := fmt.Sprintf("%s changed the count in %s %q from %d to %d", change.User, target.Spec.TargetRef.Kind, target.Spec.TargetRef.Name, change.From, change.To)
	if change.To == 0 && target.Spec.ExternalChanges != scalebridgev1.ExternalChangesRevert {
		message += ", which stops an HPA; spec.externalChanges: Revert would put the count back"
	}
	return message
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
		func(written *targets.View, err error) {
			if err != nil {
				c.events.Warn(subject.ScaleTarget, target, eventRevertFailed, fmt.Sprintf("cannot put the count back from %d to %d: %v", view.Replicas, wanted, err))
				return
			}
			c.events.Warn(subject.ScaleTarget, target, eventReverted, fmt.Sprintf("put the count back from %d to %d, because spec.externalChanges is Revert", view.Replicas, written.Replicas))
		})
}
