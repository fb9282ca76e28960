package scale

import (
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/util/dryrun"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// beginCreate checks a first count, and notes the store's revision: a Scale that was read from an
// earlier object of the same name is older than that, and so conflicts.
func (b *storedBackend) beginCreate(ctx context.Context, obj runtime.Object, options *metav1.CreateOptions) (registry.FinishFunc, error) {
	count := b.Count(obj)
	if *count.Replicas != nil && count.wellFormed() {
		if violation := count.Limits.Violation(**count.Replicas); violation != "" {
			return nil, b.refuse(ctx, count, violation)
		}
		first, _ := count.Limits.Clamp(b.config.Keep(ctx, nil, b.outline(count), options.FieldManager, dryrun.IsDryRun(options.DryRun)))
		*count.Replicas = &first
	}
	revision, err := b.store.Storage.Storage.GetCurrentResourceVersion(ctx)
	if err != nil {
		return nil, stored.Unavailable(err)
	}
	*count.Log = scalebridge.CountLog{CountChangedAfter: strconv.FormatUint(revision, 10)}
	return stored.FinishNothing, nil
}

// beginUpdate settles the count of an object that is written whole.
func (b *storedBackend) beginUpdate(ctx context.Context, obj, oldObj runtime.Object, options *metav1.UpdateOptions) (registry.FinishFunc, error) {
	count, old := b.Count(obj), b.Count(oldObj)
	*count.Log = *old.Log
	if *count.Replicas == nil {
		*count.Replicas = *old.Replicas
	}
	if *count.Replicas == nil || !count.wellFormed() {
		return stored.FinishNothing, nil
	}
	if *old.Replicas != nil {
		*count.Replicas = new(b.config.Keep(ctx, b.outline(old), b.outline(count), options.FieldManager, dryrun.IsDryRun(options.DryRun)))
	}

	requested := **count.Replicas
	entry, autoscaler := b.config.requestedChange(ctx, ptr.Deref(*old.Replicas, 0), requested)
	kept := *old.Replicas != nil && **old.Replicas == requested
	replicas, bound := count.Limits.Clamp(requested)
	if bound != nil && !kept && !autoscaler {
		return nil, b.refuse(ctx, count, count.Limits.Violation(requested))
	}
	*count.Replicas = &replicas
	if *old.Replicas == nil {
		// A first count has no "from" for the history.
		count.Log.CountChangedAfter = old.Meta.ResourceVersion
		return stored.FinishNothing, nil
	}

	if bound != nil {
		entry.To, entry.Reason = replicas, scalebridge.ScaleReasonClamped
	}
	if entry.To != entry.From {
		recordIn(count.Log, entry, old.Meta.ResourceVersion)
	}
	if bound == nil {
		return stored.FinishNothing, nil
	}
	message := pipeline.ClampedMessage(entry.From, entry.Requested, entry.To, bound.String())
	if kept {
		message = fmt.Sprintf("the count went from %d to %d: %s", entry.From, entry.To, bound)
	}
	return func(ctx context.Context, admitted bool) {
		if !admitted {
			return
		}
		warning.AddWarning(ctx, "", message)
		if !dryrun.IsDryRun(options.DryRun) {
			b.config.Pipeline.Events.Warn(b.Kind, old.Meta, pipeline.EventClamped, message)
		}
	}, nil
}

func (b *storedBackend) outline(count Count) *State {
	return &State{Kind: b.Kind, Object: count.Meta, Replicas: **count.Replicas}
}

// wellFormed is false for a count or bounds that validation is about to refuse, in better words.
func (c Count) wellFormed() bool {
	negativeMax := c.Limits.Max != nil && c.Limits.Max.Replicas < 0
	return **c.Replicas >= 0 && !c.Limits.Crossed() && !negativeMax
}

func (b *storedBackend) refuse(ctx context.Context, count Count, violation string) error {
	kind := schema.GroupKind{Group: stored.Resource(ctx).Group, Kind: b.Kind.Kind}
	return apierrors.NewInvalid(kind, count.Meta.Name, field.ErrorList{field.Invalid(replicasPath, **count.Replicas, violation)})
}
