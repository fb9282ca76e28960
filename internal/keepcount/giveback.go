package keepcount

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

const (
	// cachePeriod is how often the caches are asked whether an entry's count still has an HPA. That can
	// end with the HPA, a ScaleTarget, its profile or a ScaleGroup, and entries are few and short-lived.
	cachePeriod = time.Second
	// pausePeriod is how often KEDA is asked whether it still has a ScaledObject that lacks its HPA.
	pausePeriod = 5 * time.Second
)

// sighting is the first look at a count without an HPA.
type sighting struct {
	// entry is the time of the entry, since a later write starts the wait anew.
	entry, time time.Time
	live        int32
}

// settle gives an entry's count back when that is due, and closes the entry once it never will be.
func (k *Keeper) settle(ctx context.Context, e entry) error {
	wait, err := k.advance(ctx, e)
	expired := k.Clock.Since(e.Time.Time) > giveBackWindow+decreaseDelay
	switch {
	case err != nil && !expired:
		return err
	case wait > 0 && !expired:
		k.loop.AddAfter(e.target().QueueKey(), wait)
		return nil
	}
	k.orphans.Delete(e.name())
	return k.ledger.close(ctx, e)
}

// advance returns how long to wait for the next look, or 0 if there is nothing left to do.
func (k *Keeper) advance(ctx context.Context, e entry) (wait time.Duration, err error) {
	def := k.definitions.of(ctx, e.resource(), true)
	field := k.FieldAt(e.Path)
	if def == nil || field == nil {
		return pausePeriod, nil
	}
	field, setElsewhere := k.coverOf(ctx, e, def, field)
	if setElsewhere {
		if k.orphans.Delete(e.name()); e.Until == traces.UnlessHPAComes {
			return 0, nil
		}
		return cachePeriod, nil
	}
	if paused, err := k.isPausedByKEDA(ctx, e); paused || err != nil {
		return pausePeriod, err
	}

	object, err := k.clientOf(e.workload).Get(ctx, e.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	o, at, found := k.orphanIn(object, e, field)
	due, ever := o.due()
	if !found || !ever {
		return 0, nil
	}
	if wait := due.Sub(k.Clock.Now()); wait > 0 {
		// An HPA that comes and goes again must be seen.
		return min(wait, cachePeriod), nil
	}
	return 0, k.giveBack(ctx, e, object, at, o, def.scales(field))
}

// coverOf reports whether anything sets an entry's count now. It prefers a ScaleTarget's Field, which has the fields that go with the count.
func (k *Keeper) coverOf(ctx context.Context, e entry, def *definition, field Field) (_ Field, setElsewhere bool) {
	if e.ScaleTarget != "" {
		// That holds even while the ScaleTarget's mapping cannot be had.
		front := autoscalers.Target{GroupKind: subject.ScaleTarget.GroupKind(), ObjectName: e.target().ObjectName}
		front.Name = e.ScaleTarget
		setElsewhere = k.countBehind(front).isSetElsewhere()
	}
	for _, c := range k.countsOf(ctx, e.workload) {
		switch {
		case c.field == nil:
			setElsewhere = setElsewhere || c.isSetElsewhere() && def.scales(field)
		case c.field.String() == e.Path:
			field, setElsewhere = c.field, setElsewhere || c.isSetElsewhere()
		}
	}
	return field, setElsewhere
}

// isPausedByKEDA is true while the ScaledObject outlives its HPA. Where KEDA's kind has gone with it, nobody has chosen that count either.
func (k *Keeper) isPausedByKEDA(ctx context.Context, e entry) (bool, error) {
	if e.ScaledObject == "" {
		return false, nil
	}
	scaledObjects := k.Dynamic.Resource(autoscalers.ScaledObject.WithVersion("v1alpha1").GroupVersion().WithResource("scaledobjects"))
	object, err := scaledObjects.Namespace(e.Namespace).Get(ctx, e.ScaledObject, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return apierrors.IsUnexpectedServerError(err), nil
	}
	return err == nil && object.GetDeletionTimestamp() == nil, err
}

func (k *Keeper) orphanIn(object *unstructured.Unstructured, e entry, field Field) (o orphan, at Place, found bool) {
	at, err := field.Locate(object)
	if err != nil {
		return o, nil, false
	}
	o.live, found = at.Count()
	first, _ := k.orphans.Load(e.name())
	seen, _ := first.(sighting)
	if !seen.entry.Equal(e.Time.Time) {
		seen = sighting{e.Time.Time, k.Clock.Now(), o.live}
		k.orphans.Store(e.name(), seen)
	}
	o.Record, o.since, o.liveThen = traces.RecordsOf(object)[e.Path], seen.time, seen.live
	o.ownedByAutoscaler = slices.ContainsFunc(managersOf(object, at), traces.IsAutoscaler)
	return o, at, found
}

func (k *Keeper) giveBack(ctx context.Context, e entry, object *unstructured.Unstructured, at Place, o orphan, byScale bool) (err error) {
	access := "Patch"
	if byScale {
		access, err = "Scale", k.rescale(ctx, e.workload, object, o)
	} else {
		err = k.patch(ctx, e.workload, object, at, *o.Asked)
	}
	klog.FromContext(ctx).V(2).Info("Gave a count back", "kind", e.Kind, "workload", klog.KObj(object), "field", e.Path, "replicas", o.live, "asked", *o.Asked, "err", err)
	switch {
	case err == nil:
		k.report(e.workload, object, count{}, outcomeGivenBack, eventGivenBack, fmt.Sprintf("%s; no HorizontalPodAutoscaler scales it, so it goes from %d to %d", o.Wish(e.Path), o.live, *o.Asked))
	case apierrors.IsConflict(err), ctx.Err() != nil:
	default:
		message := fmt.Sprintf("%s, and no HorizontalPodAutoscaler scales it, but it is still %d: %v", o.Wish(e.Path), o.live, err)
		if apierrors.IsForbidden(err) {
			message += "; unless a policy is the cause, " + grantRemedy(e.workload, access)
		}
		k.report(e.workload, object, count{}, outcomeGiveBackFailed, eventGiveBackFailed, message)
	}
	return err
}

// rescale leaves it to the webhook to disown the count, since the server may not patch most kinds.
func (k *Keeper) rescale(ctx context.Context, w workload, object *unstructured.Unstructured, o orphan) error {
	client := k.clientOf(w)
	scale, err := scaleclient.Get(ctx, client, w.Name)
	if err != nil {
		return err
	}
	if scale.UID != object.GetUID() || scale.Spec.Replicas != o.live {
		return apierrors.NewConflict(w.resource().GroupResource(), w.Name, fmt.Errorf("the count is %d now", scale.Spec.Replicas))
	}
	scale.Spec.Replicas = *o.Asked
	if _, err = scaleclient.Update(ctx, client, scale, metav1.UpdateOptions{FieldManager: FieldManager}); err == nil && subject.IsOwn(w.kind().GroupKind()) {
		k.disown(ctx, w)
	}
	return err
}

func (k *Keeper) patch(ctx context.Context, w workload, object *unstructured.Unstructured, at Place, replicas int32) error {
	writes, err := at.Writes(replicas)
	if err != nil {
		return err
	}
	// The host answers another resourceVersion with a conflict, where a test would make the patch invalid.
	patch, err := json.Marshal(append(writes, webhook.Set("/metadata/resourceVersion", object.GetResourceVersion())))
	if err != nil {
		return err
	}
	if _, err = k.clientOf(w).Patch(ctx, w.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: FieldManager}); err == nil {
		k.disown(ctx, w)
	}
	return err
}

// disown only logs a failure, which costs no more than a conflict for a server-side apply that is not forced.
func (k *Keeper) disown(ctx context.Context, w workload) {
	client := k.clientOf(w)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := client.Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return ownership.Disown(ctx, client, object, FieldManager)
	})
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot give up the ownership of a count", "kind", w.Kind, "workload", klog.KRef(w.Namespace, w.Name))
	}
}
