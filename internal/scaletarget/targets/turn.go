package targets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Turn spans a write to a target and its record, which are in two stores.
//
// The controller takes a count that is not on record for an external change, and may overwrite it.
// Where it would, a Turn is exclusive: no other write of the server's, and no revert, comes between
// the two, on any replica. The write must then not be answered with success unless Record succeeds.
type Turn struct {
	client *Client
	// lock is nil unless the Turn is exclusive.
	lock *targetstatus.Lock
}

// overwrites reports whether the controller may write a ScaleTarget's count of its own accord.
func overwrites(target *scalebridgev1.ScaleTarget) bool {
	return target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert ||
		target.Spec.InitialReplicas != nil && target.Status.LastWrittenReplicas == nil
}

// TakeTurn waits until a write through a ScaleTarget may begin. Its error is a 503.
func (c *Client) TakeTurn(ctx context.Context, target *scalebridgev1.ScaleTarget) (*Turn, error) {
	if !overwrites(target) && len(c.overwritingSiblings(target)) == 0 {
		return &Turn{client: c}, nil
	}
	lock, err := c.locks.Acquire(ctx, target)
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf(
			"the count was not written, because Scalebridge's etcd cannot record it, and a ScaleTarget's externalChanges or initialReplicas would then undo it: %v", err))
	}
	return &Turn{client: c, lock: lock}, nil
}

// overwritingSiblings returns the other ScaleTargets on the same object whose counts the controller may write.
func (c *Client) overwritingSiblings(target *scalebridgev1.ScaleTarget) (siblings []*scalebridgev1.ScaleTarget) {
	// The only error is an unknown index.
	naming, _ := c.named.ByIndex(byName, cache.NewObjectName(target.Namespace, target.Spec.TargetRef.Name).String())
	for _, obj := range naming {
		if other := obj.(*scalebridgev1.ScaleTarget); other.Name != target.Name && other.Spec.TargetRef.Kind == target.Spec.TargetRef.Kind && overwrites(other) {
			siblings = append(siblings, other)
		}
	}
	return siblings
}

// Exclusive reports whether the count could be overwritten if it were not recorded.
func (t *Turn) Exclusive() bool { return t.lock != nil }

// End must follow each Turn.
func (t *Turn) End() {
	if t.Exclusive() {
		t.lock.Release()
	}
}

// Record is View.Record, and also keeps other ScaleTargets of the same count from undoing the write.
func (t *Turn) Record(ctx context.Context, view *View, status targetstatus.Writer, write targetstatus.Write) error {
	if !t.Exclusive() {
		return view.Record(ctx, status, write)
	}
	status = t.lock.Fence(status)
	target := view.binding.target
	for _, sibling := range t.client.overwritingSiblings(target) {
		if !mayShareCount(sibling, target, view.Source()) {
			continue
		}
		// It may count in another unit.
		var replicas *int32
		if seen, err := t.client.Read(context.WithoutCancel(ctx), sibling); err == nil {
			replicas = &seen.Written
		}
		if err := status.Supersede(ctx, sibling, replicas); err != nil {
			return err
		}
	}
	return view.Record(ctx, status, write)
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
	wholeObject := sibling.Spec.Component == "" && target.Spec.Component == ""
	return fields[0] == fields[1] || wholeObject && slices.Contains(fields, ownScale)
}
