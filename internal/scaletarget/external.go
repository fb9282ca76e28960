package scaletarget

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// The reasons of the Events.
const (
	eventExternalChange = "ExternalChange"
	eventReverted       = "Reverted"
	eventRevertFailed   = "RevertFailed"
	eventStartFailed    = "InitialReplicasFailed"
)

// A write through the scale subresource, on any replica, changes the target first and the status
// next. So a difference between the two is nearly always about to vanish.
const (
	// settleTime passes before the host is asked who changed the count.
	settleTime = 500 * time.Millisecond
	// ownWriteTime passes before a write that may be the server's own is given up for unrecorded.
	ownWriteTime = 6 * time.Second
	// backlogTime takes its place where the record may be in another replica's backlog.
	backlogTime = targetstatus.MaxDelay + ownWriteTime
)

// investigate explains a count that differs from the status. It returns the live view and the
// external change, if there is one; or how long to wait before that can be told.
func (c *Controller) investigate(ctx context.Context, target *scalebridgev1.ScaleTarget, seen *targets.View, known *observations) (
	view *targets.View, change *scalebridgev1.ScaleChange, wait time.Duration, err error,
) {
	if known.divergedVersion != target.ResourceVersion {
		known.divergedVersion, known.divergedSince = target.ResourceVersion, time.Now()
	}
	age := time.Since(known.divergedSince)
	if age < settleTime && !seen.ReadOnly {
		return nil, nil, settleTime - age, nil
	}
	reverts := target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert
	// Once it has been changed to Revert, a wrong guess at the writer would undo a write from before that.
	if turned := reverts && known.accepted; age < backlogTime && (turned || !reverts && seen.Claimed() && !c.writtenBySibling(target, seen)) {
		return nil, nil, backlogTime - age, nil
	}
	from := *target.Status.DesiredReplicas
	if view, err = seen.Refresh(ctx); err != nil || view.Replicas == from {
		return view, nil, 0, err
	}
	manager, patience := view.Manager(ctx), ownWriteTime
	if c.writtenBySibling(target, view) {
		manager = targets.FieldManager
	} else if manager == targets.FieldManager && !reverts {
		patience = backlogTime
	}
	if direct := c.directHPAs(target); manager != autoscalers.FieldManager && target.Spec.Component == "" && len(direct) > 0 && !view.ReadOnly {
		// An HPA writes its status after the count.
		if scaled(direct, from, view.Replicas, age+ownWriteTime) {
			manager = autoscalers.FieldManager
		} else if age < ownWriteTime {
			return nil, nil, min(ownWriteTime-age, time.Second), nil
		}
	}
	if mayBeOwn := manager == targets.FieldManager || manager == targets.UnknownManager; mayBeOwn && age < patience && !view.ReadOnly {
		return nil, nil, patience - age, nil
	}
	return view, new(targetstatus.External(manager, from, view.Replicas, view.Version)), 0, nil
}

// writtenBySibling reports whether another ScaleTarget has the present count on record as its own
// write. The target does not show that once the server has given up its ownership.
func (c *Controller) writtenBySibling(target *scalebridgev1.ScaleTarget, view *targets.View) bool {
	return slices.ContainsFunc(c.targets.Siblings(target), func(other *scalebridgev1.ScaleTarget) bool {
		history := other.Status.History
		return ptr.Equal(other.Status.Source, new(view.Source())) &&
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
	if change.User == targets.FieldManager || c.writtenByGroup(target) {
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
