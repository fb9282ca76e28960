package targets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// writeAttempts is ample: each attempt loses only to a write that lands within one round trip.
const writeAttempts = 32

// Transaction spans a write to a target and its record, which are in two stores.
//
// The controller takes a count that is not on record for an external change, and may overwrite it.
// Where it would, a Transaction is exclusive: no other write of the server's, and no revert, comes between
// the two, on any replica. The write must then not be answered with success unless Record succeeds.
type Transaction struct {
	// View is what was last read or written. After subject.ErrStale it is the live one.
	View *View

	client   *Client
	status   targetstatus.Writer
	dryRun   bool
	attempts int
	// lock is nil unless the Transaction is exclusive.
	lock *targetstatus.Lock
}

// overwrites reports whether the controller may write a ScaleTarget's count of its own accord.
func overwrites(target *scalebridgev1.ScaleTarget) bool {
	awaitsInitial := target.Spec.InitialReplicas != nil && target.Status.LastWrittenReplicas == nil
	return awaitsInitial || target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert
}

// Begin waits until a write through a ScaleTarget may begin. Its error is a 503.
func (c *Client) Begin(ctx context.Context, target *scalebridgev1.ScaleTarget, status targetstatus.Writer, dryRun bool) (*Transaction, error) {
	if mayBeUndone := overwrites(target) || len(c.overwritingSiblings(target)) > 0; dryRun || !mayBeUndone {
		return &Transaction{client: c, status: status, dryRun: dryRun}, nil
	}
	lock, err := c.locks.Acquire(ctx, target)
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf(
			"the count was not written, because Scalebridge's etcd cannot record it, and a ScaleTarget's externalChanges or initialReplicas would then undo it: %v", err))
	}
	return &Transaction{client: c, status: lock.Fence(status), lock: lock}, nil
}

// Siblings returns the other ScaleTargets on the same object.
func (c *Client) Siblings(target *scalebridgev1.ScaleTarget) []*scalebridgev1.ScaleTarget {
	return slices.DeleteFunc(c.indexed(byName, cache.NewObjectName(target.Namespace, target.Spec.TargetRef.Name).String()), func(other *scalebridgev1.ScaleTarget) bool {
		return other.Name == target.Name || other.Spec.TargetRef.Kind != target.Spec.TargetRef.Kind
	})
}

// overwritingSiblings returns those whose counts the controller may write.
func (c *Client) overwritingSiblings(target *scalebridgev1.ScaleTarget) []*scalebridgev1.ScaleTarget {
	return slices.DeleteFunc(c.Siblings(target), func(other *scalebridgev1.ScaleTarget) bool { return !overwrites(other) })
}

// Exclusive reports whether the count could be overwritten if it were not recorded.
func (t *Transaction) Exclusive() bool { return t.lock != nil }

// End must follow each Transaction.
func (t *Transaction) End() {
	if t.Exclusive() {
		t.lock.Release()
	}
}

// Read sets the first View, from the watch if it can. Its error is a 405 for a read-only target, or a NotReadyError.
func (t *Transaction) Read(ctx context.Context, target *scalebridgev1.ScaleTarget) error {
	b, err := t.client.bind(ctx, target)
	if err != nil {
		return err
	}
	if b.mapping.ReadOnly() {
		return b.readOnly()
	}
	if t.View, err = b.read(ctx); err != nil {
		t.View, err = b.readLive(ctx)
	}
	return err
}

// Confirm returns subject.ErrStale if the View came from a watch that is behind.
func (t *Transaction) Confirm(ctx context.Context) error {
	if !t.View.cached {
		return nil
	}
	live, err := t.View.Refresh(ctx)
	if err != nil || live.evaluation.version == t.View.evaluation.version {
		return err
	}
	t.View = live
	return subject.ErrStale
}

// Write sets the count, provided that the View is current. Its error is subject.ErrStale, the target's
// own refusal, or a NotReadyError.
func (t *Transaction) Write(ctx context.Context, replicas int32) error {
	if replicas == t.View.Replicas && !t.View.Unset {
		// There is no write whose preconditions would check the View.
		return t.Confirm(ctx)
	}
	b := t.View.binding
	view, err := b.write(ctx, t.View, t.View.reading.Stored(replicas), t.dryRun)
	var outcome error
	if errors.Is(err, subject.ErrStale) || errors.Is(err, errMoved) {
		if t.attempts++; t.attempts == writeAttempts {
			return notReadyf(reasonUnreachable, "%s changed under each of %d attempts to write its count; try again", b, writeAttempts)
		}
		view, err = b.readLive(ctx)
		outcome = subject.ErrStale
	}
	if err != nil {
		return err
	}
	t.View = view
	return outcome
}

// Defer hands the record of the last Write to a backlog, and reports whether Record is then not needed.
func (t *Transaction) Defer(backlog *targetstatus.Backlog, write targetstatus.Write) bool {
	return !t.dryRun && !t.Exclusive() && backlog.Defer(t.View.binding.target, t.View.stamp(write))
}

// stamp says of a write where it went.
func (v *View) stamp(write targetstatus.Write) targetstatus.Write {
	if write.Source = v.Source(); write.Change != nil {
		write.Change.TargetVersion = v.Version
	}
	return write
}

// Record notes a write in the view's ScaleTarget, and keeps others of the same count from undoing it.
//
// Until then, the server's ownership of the count is what tells the write from an external change. Afterwards that is
// given up wherever an apply must not conflict: under Revert, or if the server has set the count of its own accord.
func (t *Transaction) Record(ctx context.Context, view *View, write targetstatus.Write) error {
	if t.dryRun {
		return nil
	}
	target, write := view.binding.target, view.stamp(write)
	for _, sibling := range t.client.overwritingSiblings(target) {
		if !t.Exclusive() || !mayShareCount(sibling, target, write.Source) {
			continue
		}
		// It may count in another unit.
		var replicas *int32
		if seen, err := t.client.Read(context.WithoutCancel(ctx), sibling); err == nil {
			replicas = &seen.Written
		}
		if err := t.status.Supersede(ctx, sibling, replicas); err != nil {
			return err
		}
	}
	if err := t.status.Record(ctx, target, write); err != nil || write.Change == nil {
		return err
	}
	if target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert || write.Change.Reason == scalebridgev1.ScaleReasonInitial {
		view.Disown(ctx)
	}
	return nil
}

// mayShareCount reports whether a write to source, through target, may have changed a sibling's count.
func mayShareCount(sibling, target *scalebridgev1.ScaleTarget, source scalebridgev1.CountSource) bool {
	theirs := sibling.Status.Source
	if theirs == nil || theirs.UID != source.UID {
		return false
	}
	fields := []string{theirs.Field, source.Field}
	for i := range fields {
		fields[i], _, _ = strings.Cut(fields[i], stepSeparator)
	}
	// Discovery does not say where a kind's own Scale keeps the count.
	mayBeBehindScale := sibling.Spec.Component == "" && target.Spec.Component == "" && slices.Contains(fields, ownScale)
	return fields[0] == fields[1] || mayBeBehindScale
}
