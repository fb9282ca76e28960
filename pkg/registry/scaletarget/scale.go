package scaletarget

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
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
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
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
	groups  listers.ScaleGroupLister
	status  targetstatus.Writer
	backlog *targetstatus.Backlog
	// writing keeps the history of a ScaleTarget in the order of its writes.
	writing keymutex.KeyMutex
}

func newBackend(config Config, store *registry.Store) *backend {
	status := targetstatus.NewWriter(store)
	return &backend{
		store: store, reader: config.Reader, targets: config.Targets, groups: config.Groups,
		status: status, backlog: targetstatus.NewBacklog(status), writing: keymutex.NewHashed(writeLocks),
	}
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

func (b *backend) Begin(ctx context.Context, name string, dryRun bool) (begun scale.Transaction, err error) {
	t := &transaction{backend: b, key: request.NamespaceValue(ctx) + "/" + name}
	b.writing.LockKey(t.key)
	defer func() {
		if begun == nil {
			t.End()
		}
	}()
	if t.target, err = b.scaleTarget(ctx, name); err != nil {
		return nil, err
	}
	if t.Transaction, err = b.targets.Begin(ctx, t.target, b.status, dryRun); err != nil {
		return nil, err
	}
	if t.Exclusive() {
		// Whoever held the lock before may have recorded another count.
		if t.target, err = b.scaleTarget(ctx, name); err != nil {
			return nil, err
		}
	}
	t.target = b.backlog.Show(t.target)
	if err := t.Read(ctx, t.target); err != nil {
		return nil, err
	}
	return t, nil
}

type transaction struct {
	*targets.Transaction
	backend *backend
	key     string
	target  *scalebridgev1.ScaleTarget
}

func (t *transaction) State() *scale.State { return stateOf(t.target, t.View) }

func (t *transaction) End() {
	if t.Transaction != nil {
		t.Transaction.End()
	}
	_ = t.backend.writing.UnlockKey(t.key) // It never fails.
}

// Store writes the target first, since that is the truth, and then notes it in the ScaleTarget.
func (t *transaction) Store(ctx context.Context, change scale.Change) error {
	write := t.recordOf(ctx, change)
	if err := t.Write(ctx, change.Replicas); err != nil {
		return err
	}
	if write.Change != nil {
		write.Change.To = t.View.Written
	} else if write.ManagedFields == nil && !t.Exclusive() {
		return nil
	}
	if t.mayFollow(write) && t.Defer(t.backend.backlog, write) {
		return nil
	}
	if err := t.Record(ctx, t.View, write); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot record a change of a count", "scaleTarget", t.key)
		if t.Exclusive() {
			return apierrors.NewServiceUnavailable(fmt.Sprintf("the count was written but not recorded, so it may be undone; write it again: %v", err))
		}
		// To fail now would tell the caller that a count which has changed, and will stay, has not.
		warning.AddWarning(ctx, "", fmt.Sprintf("the count was written, but status.history was not: %v", err))
	}
	return nil
}

// mayFollow reports whether a record may come after the answer. It may not if another replica's next
// decision could rest on it: on who owns the count, or on what the server has held back or changed.
func (t *transaction) mayFollow(write targetstatus.Write) bool {
	rollout := t.target.Status.Rollout
	guarding := rollout != nil && (rollout.InProgress || rollout.HeldReplicas > 0)
	return !guarding && write.ManagedFields == nil && write.Overwritten == "" && write.Change != nil && write.Change.Reason == scalebridgev1.ScaleReasonRequested &&
		!t.backend.grouped(t.target)
}

// grouped reports whether a ScaleGroup names a ScaleTarget. The record is what tells the group of a new count.
func (b *backend) grouped(target *scalebridgev1.ScaleTarget) bool {
	isTarget := func(ref scalebridgev1.TargetReference) bool { return ref.Name == target.Name && ref.Kind == kind.Kind }
	groups, _ := b.groups.ScaleGroups(target.Namespace).List(labels.Everything()) // A cache cannot fail.
	return slices.ContainsFunc(groups, func(group *scalebridgev1.ScaleGroup) bool {
		return group.Spec.MirrorTo != nil && isTarget(*group.Spec.MirrorTo) ||
			slices.ContainsFunc(group.Spec.Members, func(member scalebridgev1.GroupMember) bool { return isTarget(member.TargetRef) })
	})
}

// recordOf returns what there is to record of a change that is about to be written.
func (t *transaction) recordOf(ctx context.Context, change scale.Change) targetstatus.Write {
	write, current := targetstatus.Write{ManagedFields: change.ManagedFields}, t.View
	if change.Entry != nil {
		write.Change = &scalebridgev1.ScaleChange{}
		utilruntime.Must(scalebridgev1.Convert_scalebridge_ScaleChange_To_v1_ScaleChange(change.Entry, write.Change, nil))
	} else if !current.Unset && wouldReplace(t.target, current.Written) {
		// The write changes nothing, but its count is now the one to keep.
		write.Change = &scalebridgev1.ScaleChange{From: current.Written}
	}
	// The write will erase the only trace of a change that the controller has yet to record.
	if seen := t.target.Status.DesiredReplicas; write.Change != nil && seen != nil && *seen != current.Replicas {
		if manager := current.Manager(ctx); manager != targets.FieldManager {
			write.Overwritten = manager
		}
	}
	return write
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
	return served(obj.(*scalebridge.ScaleTarget)), nil
}

func stateOf(target *scalebridgev1.ScaleTarget, view *targets.View) *scale.State {
	state := subject.Of(target)
	// This changes with the count alone, so no churn of the target can fail a write.
	state.Version = view.UID + "." + strconv.Itoa(int(view.Replicas))
	state.Replicas, state.StatusReplicas, state.Selector = view.Replicas, view.StatusReplicas, view.Selector
	state.Limits, state.PodsPerReplica, state.Rollout.RevisionLabels = view.Limits, view.PodsPerReplica, view.RevisionLabels
	return state
}
