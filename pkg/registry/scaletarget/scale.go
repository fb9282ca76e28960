package scaletarget

import (
	"context"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/subject"
	"scalebridge.dev/scalebridge/internal/targetstatus"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
	"scalebridge.dev/scalebridge/pkg/targets"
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
	var change scale.Change
	var overwritten string
	view, err := b.targets.Update(ctx, target, func(current *targets.View) (int32, error) {
		var err error
		if change, err = decide(ctx, stateOf(target, current)); err != nil {
			return 0, err
		}
		// The write is about to erase the only trace of a change that the controller has yet to record.
		overwritten = ""
		if seen := target.Status.DesiredReplicas; change.Entry != nil && seen != nil && *seen != current.Replicas {
			if manager := current.Manager(ctx); manager != targets.FieldManager {
				overwritten = manager
			}
		}
		return change.Replicas, nil
	}, dryRun)
	if err != nil {
		return nil, err
	}

	write := targetstatus.Write{Overwritten: overwritten, ManagedFields: change.ManagedFields}
	if change.Entry != nil {
		write.Change = &scalebridgev1.ScaleChange{}
		utilruntime.Must(scalebridgev1.Convert_scalebridge_ScaleChange_To_v1_ScaleChange(change.Entry, write.Change, nil))
		write.Change.To = view.Written
	}
	if !dryRun && (change.Entry != nil || change.ManagedFields != nil) {
		if err := view.Record(ctx, b.status, write); err != nil {
			// To fail now would tell the caller that a count which has changed has not.
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot record a change of a count", "scaleTarget", key)
			warning.AddWarning(ctx, "", fmt.Sprintf("the count was written, but status.history was not: %v", err))
		}
	}
	return stateOf(target, view), nil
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
