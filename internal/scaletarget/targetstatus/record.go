package targetstatus

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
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

	// after is the TargetVersion of the newest entry that the writer knew, and lastWritten the count that it knew of.
	after       string
	lastWritten *int32
}

// madeOn returns the write with what its author had read of the status.
func (w Write) madeOn(status *scalebridgev1.ScaleTargetStatus) Write {
	if w.lastWritten = status.LastWrittenReplicas; len(status.History) > 0 {
		w.after = status.History[0].TargetVersion
	}
	return w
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
			write.madeOn(&target.Status).recordIn(&latest.Status)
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
	if isGone(err) {
		return nil
	}
	return err
}

// isGone reports whether a Writer has found no ScaleTarget, or another of its name.
func isGone(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }

// recordIn puts a write in its place, however late it comes, and only once. It changes nothing that status points to.
func (w Write) recordIn(status *scalebridgev1.ScaleTargetStatus) {
	change, seen := *w.Change, status.DesiredReplicas
	if slices.ContainsFunc(status.History, w.isEntry) {
		return
	}
	if !ptr.Equal(status.Source, &w.Source) {
		seen = nil
	}
	newer := 0
	for newer < len(status.History) && w.precedes(status.History[newer]) {
		newer++
	}
	if newer > 0 {
		w.recordBelow(newer, status)
		return
	}
	if w.Overwritten != "" && seen != nil && *seen != change.From {
		status.History = history.Record(status.History, External(w.Overwritten, *seen, change.From, change.TargetVersion))
	}
	if w.hasEntry() {
		status.History = history.Record(status.History, change)
	}
	// A write that began while the ScaleTarget did not revert holds no lock, and may have been recorded first.
	if change.Reason != scalebridgev1.ScaleReasonReverted || ptr.Equal(seen, &change.From) {
		status.Source, status.DesiredReplicas, status.LastWrittenReplicas = &w.Source, &change.To, &change.To
	}
}

// recordBelow is for a write that some entries have overtaken. The present count is theirs.
func (w Write) recordBelow(newer int, status *scalebridgev1.ScaleTargetStatus) {
	above, below := slices.Clone(status.History[:newer]), status.History[newer:]
	isOwn := func(entry scalebridgev1.ScaleChange) bool { return entry.Reason != scalebridgev1.ScaleReasonExternal }
	if ptr.Equal(status.Source, &w.Source) {
		// The count to put back is replaced only if it is known to be older.
		last, earlier := status.LastWrittenReplicas, slices.IndexFunc(below, isOwn)
		if !slices.ContainsFunc(above, isOwn) && (ptr.Equal(last, w.lastWritten) || earlier >= 0 && ptr.Equal(last, &below[earlier].To)) {
			status.LastWrittenReplicas = new(w.Change.To)
		}
		// An external change is only what no write explained, and this one explains some or all of it.
		if next := &above[newer-1]; !isOwn(*next) && w.Change.To != w.Change.From {
			if next.From = w.Change.To; next.From == next.To {
				above = above[:newer-1]
			}
		}
	}
	if w.hasEntry() {
		below = history.Record(below, *w.Change)
	}
	all := slices.Concat(above, below)
	status.History = all[:min(len(all), history.Length)]
}

func (w Write) hasEntry() bool {
	return w.Change.To != w.Change.From || w.Change.Reason == scalebridgev1.ScaleReasonHeld
}

func (w Write) isEntry(entry scalebridgev1.ScaleChange) bool {
	own := w.Change
	return own.TargetVersion != "" && entry.TargetVersion == own.TargetVersion && entry.Reason == own.Reason && entry.From == own.From && entry.To == own.To
}

// precedes reports whether an entry is of a later change. What the writer had read is earlier whatever
// its version, since a host that is restored from a backup counts anew.
func (w Write) precedes(entry scalebridgev1.ScaleChange) bool {
	order, err := resourceversion.CompareResourceVersion(w.Change.TargetVersion, entry.TargetVersion)
	madeTheVersion := w.Change.To != w.Change.From
	return err == nil && entry.TargetVersion != w.after && (order < 0 || order == 0 && madeTheVersion)
}

// External returns the entry of a change that a field manager has made on the target itself, no later than some version.
func External(manager string, from, to int32, version string) scalebridgev1.ScaleChange {
	return scalebridgev1.ScaleChange{
		Time: metav1.Now().Rfc3339Copy(), User: manager, From: from, To: to, Requested: to, Reason: scalebridgev1.ScaleReasonExternal, TargetVersion: version,
	}
}
