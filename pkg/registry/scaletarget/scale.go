package scaletarget

import (
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// writeLocks is large so that a target with a slow webhook is unlikely to hold up another.
const writeLocks = 1 << 14

// countPaths gives the managers of the Scale's count a field to own. In the target itself, the
// count's manager is always the server.
var countPaths = managedfields.ResourcePathMappings{
	kind.GroupVersion().String(): fieldpath.MakePathOrDie("status", "desiredReplicas"),
}

type backend struct {
	store   *registry.Store
	reader  *stored.Reader
	targets *targets.Client
	status  targetstatus.Writer
	// writing keeps the history of a ScaleTarget in the order of its writes.
	writing keymutex.KeyMutex
}

func newBackend(config Config, store *registry.Store) scale.Backend {
	return &backend{store: store, reader: config.Reader, targets: config.Targets, status: targetstatus.NewWriter(store), writing: keymutex.NewHashed(writeLocks)}
}

func (b *backend) Get(ctx context.Context, name string) (*scale.State, error) {
	target, err := b.scaleTarget(ctx, name)
	if err != nil {
		return nil, err
	}
	view, err := b.targets.Read(ctx, target)
	if err != nil {
		return nil, err
	}
	return stateOf(target, view), nil
}

// Update writes the target first, since that is the truth, and then notes it in the ScaleTarget.
func (b *backend) Update(ctx context.Context, name string, decide scale.Decide, dryRun bool) (*scale.State, error) {
	key := request.NamespaceValue(ctx) + "/" + name
	b.writing.LockKey(key)
	defer func() { _ = b.writing.UnlockKey(key) }() // It never fails.

	target, err := b.scaleTarget(ctx, name)
	if err != nil {
		return nil, err
	}
	if dryRun {
		view, _, err := b.write(ctx, target, decide, true)
		if err != nil {
			return nil, err
		}
		return stateOf(target, view), nil
	}

	turn, err := b.targets.TakeTurn(ctx, target)
	if err != nil {
		return nil, err
	}
	defer turn.End()
	if turn.Exclusive() {
		// Whoever had the turn before may have recorded another count.
		if target, err = b.scaleTarget(ctx, name); err != nil {
			return nil, err
		}
	}
	view, write, err := b.write(ctx, target, decide, false)
	if err != nil {
		return nil, err
	}
	if write.Change != nil || write.ManagedFields != nil || turn.Exclusive() {
		err = turn.Record(ctx, view, b.status, write)
	}
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot record a change of a count", "scaleTarget", key)
		if turn.Exclusive() {
			return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the count was written but not recorded, so it may be undone; write it again: %v", err))
		}
		// To fail now would tell the caller that a count which has changed, and will stay, has not.
		warning.AddWarning(ctx, "", fmt.Sprintf("the count was written, but status.history was not: %v", err))
	}
	return stateOf(target, view), nil
}

// write changes the target, and returns its new view and what there is to record.
func (b *backend) write(ctx context.Context, target *scalebridgev1.ScaleTarget, decide scale.Decide, dryRun bool) (*targets.View, targetstatus.Write, error) {
	var write targetstatus.Write
	view, err := b.targets.Update(ctx, target, func(current *targets.View) (int32, error) {
		change, err := decide(ctx, stateOf(target, current))
		if err != nil {
			return 0, err
		}
		write = targetstatus.Write{ManagedFields: change.ManagedFields}
		if change.Entry != nil {
			write.Change = &scalebridgev1.ScaleChange{}
			utilruntime.Must(scalebridgev1.Convert_scalebridge_ScaleChange_To_v1_ScaleChange(change.Entry, write.Change, nil))
		} else if !current.Unset && wouldReplace(target, current.Written) {
			// The write changes nothing, but its count is now the one to keep.
			write.Change = &scalebridgev1.ScaleChange{From: current.Written}
		}
		// The write is about to erase the only trace of a change that the controller has yet to record.
		if seen := target.Status.DesiredReplicas; write.Change != nil && seen != nil && *seen != current.Replicas {
			if manager := current.Manager(ctx); manager != targets.FieldManager {
				write.Overwritten = manager
			}
		}
		return change.Replicas, nil
	}, dryRun)
	if err == nil && write.Change != nil {
		write.Change.To = view.Written
	}
	return view, write, err
}

// wouldReplace reports whether a ScaleTarget has another count to put back, or one to start with.
func wouldReplace(target *scalebridgev1.ScaleTarget, replicas int32) bool {
	if last := target.Status.LastWrittenReplicas; last != nil {
		return *last != replicas
	}
	return target.Spec.InitialReplicas != nil
}

func (b *backend) scaleTarget(ctx context.Context, name string) (*scalebridgev1.ScaleTarget, error) {
	obj, err := b.reader.Get(ctx, b.store, name)
	if err != nil {
		return nil, err
	}
	return served(obj.(*scalebridge.ScaleTarget))
}

func stateOf(target *scalebridgev1.ScaleTarget, view *targets.View) *scale.State {
	state := subject.Of(target)
	// This changes with the count alone, so no churn of the target can fail a write.
	state.Version = view.UID + "." + strconv.Itoa(int(view.Replicas))
	state.Replicas, state.StatusReplicas, state.Selector = view.Replicas, view.StatusReplicas, view.Selector
	state.Limits, state.PodsPerReplica, state.Rollout.RevisionLabels = view.Limits, view.PodsPerReplica, view.RevisionLabels
	return state
}
