package scaletarget

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
	"scalebridge.dev/scalebridge/pkg/scaling/history"
	"scalebridge.dev/scalebridge/pkg/targets"
)

const (
	// writeLocks is large so that a target with a slow webhook is unlikely to hold up another.
	writeLocks    = 1 << 14
	recordTimeout = 5 * time.Second
)

// countPaths gives the managers of the Scale's count a field to own. In the target itself, the
// count's manager is always the server.
var countPaths = managedfields.ResourcePathMappings{
	kind.GroupVersion().String(): fieldpath.MakePathOrDie("status", "desiredReplicas"),
}

type backend struct {
	store   *registry.Store
	reader  *stored.Reader
	targets *targets.Client
	// writing keeps the history of a ScaleTarget in the order of its writes.
	writing keymutex.KeyMutex
}

func newBackend(config Config, store *registry.Store) scale.Backend {
	return &backend{store: store, reader: config.Reader, targets: config.Targets, writing: keymutex.NewHashed(writeLocks)}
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
			overwritten = current.Manager(ctx)
		}
		return change.Replicas, nil
	}, dryRun)
	if err != nil {
		return nil, err
	}

	if change.Entry != nil {
		change.Entry.To = view.Replicas
	}
	if !dryRun && (change.Entry != nil || change.ManagedFields != nil) {
		if err := b.record(ctx, target, view.Source(), change, overwritten); err != nil {
			// To fail now would tell the caller that a count which has changed has not.
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot record a change of a count", "scaleTarget", key)
			warning.AddWarning(ctx, "", fmt.Sprintf("the count was written, but status.history was not: %v", err))
		}
	}
	return stateOf(target, view), nil
}

// record goes to the storage directly, since nothing that a strategy checks has changed.
func (b *backend) record(ctx context.Context, written *scalebridgev1.ScaleTarget, source scalebridgev1.CountSource, change scale.Change, overwritten string) error {
	key, err := b.store.KeyFunc(ctx, written.Name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	return b.store.Storage.GuaranteedUpdate(ctx, key, b.store.NewFunc(), false, &storage.Preconditions{UID: &written.UID},
		storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
			target := obj.(*scalebridge.ScaleTarget)
			// With another spec, the managers are out of date.
			if change.ManagedFields != nil && target.Generation == written.Generation {
				target.ManagedFields = change.ManagedFields
			}
			if change.Entry != nil {
				recordChange(&target.Status, scalebridge.CountSource(source), *change.Entry, overwritten)
			}
			return target, nil
		}), false, nil)
}

func recordChange(status *scalebridge.ScaleTargetStatus, source scalebridge.CountSource, entry scalebridge.ScaleChange, overwritten string) {
	if status.Source == nil || *status.Source != source {
		status.Source, status.DesiredReplicas = &source, nil
	}
	if seen := status.DesiredReplicas; overwritten != "" && overwritten != targets.FieldManager && seen != nil && *seen != entry.From {
		status.History = history.Record(status.History, scalebridge.ScaleChange{
			Time: entry.Time, User: overwritten,
			From: *seen, To: entry.From, Requested: entry.From, Reason: scalebridge.ScaleReasonExternal,
		})
	}
	if entry.To != entry.From {
		status.History = history.Record(status.History, entry)
	}
	status.DesiredReplicas, status.LastWrittenReplicas = &entry.To, &entry.To
}

func (b *backend) scaleTarget(ctx context.Context, name string) (*scalebridgev1.ScaleTarget, error) {
	obj, err := b.reader.Get(ctx, b.store, name)
	if err != nil {
		return nil, err
	}
	return served(obj.(*scalebridge.ScaleTarget))
}

func stateOf(target *scalebridgev1.ScaleTarget, view *targets.View) *scale.State {
	return &scale.State{
		Kind:   kind,
		Object: &target.ObjectMeta,
		// This changes with the count alone, so no churn of the target can fail a write.
		Version:        view.UID + "." + strconv.Itoa(int(view.Replicas)),
		Replicas:       view.Replicas,
		StatusReplicas: view.StatusReplicas,
		Selector:       view.Selector,
		Limits:         view.Limits,
		Rollout: scale.Rollout{
			Mode:           scalebridge.RolloutGuardMode(target.Spec.RolloutGuard),
			RevisionLabels: view.RevisionLabels,
			Window:         (*scalebridge.RolloutWindow)(target.Status.Rollout),
		},
	}
}
