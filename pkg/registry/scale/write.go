package scale

import (
	"context"
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// eventClamped is the reason of the Event that a clamped write leaves.
const eventClamped = "ScaleClamped"

var (
	scaleKind    = schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "Scale"}
	replicasPath = field.NewPath("spec", "replicas")
)

// write is one request to change a count. A backend may call decide several times; report tells
// of the last decision only.
type write struct {
	rest    *REST
	request rest.UpdatedObjectInfo
	admit   rest.ValidateObjectUpdateFunc
	// released marks the guard's own write, of a count that an autoscaler has asked for.
	released bool

	// The guard may wait for metrics, so its verdict is kept for as long as the question is the same.
	reviewed *question
	verdict  Verdict
	clamped  string
}

type question struct{ current, requested int32 }

func (w *write) decide(ctx context.Context, current *State) (Change, error) {
	old := w.rest.scaleOf(current)
	owners, err := newOwnership(ctx, current, w.rest.countPaths)
	if err != nil {
		return Change{}, err
	}
	old.ManagedFields = owners.ofScale

	// This applies the patch, if any, and runs the field manager and mutating admission.
	obj, err := w.request.UpdatedObject(ctx, old.DeepCopy())
	if status := apierrors.APIStatus(nil); err != nil && !errors.As(err, &status) {
		// The library gives no status to a patch that does not fit the schema.
		return Change{}, apierrors.NewBadRequest(err.Error())
	} else if err != nil {
		return Change{}, err
	}
	scale, ok := obj.(*autoscaling.Scale)
	if !ok {
		return Change{}, apierrors.NewBadRequest(fmt.Sprintf("the body must be a Scale, not a %T", obj))
	}
	if err := checkRequest(ctx, scale, current); err != nil {
		return Change{}, err
	}

	entry, err := w.applyRules(ctx, current, scale.Replicas)
	if err != nil {
		return Change{}, err
	}
	scale.Replicas = entry.To
	if w.admit != nil {
		if err := w.admit(ctx, scale, old); err != nil {
			return Change{}, err
		}
	}

	change := Change{Replicas: entry.To}
	if entry.To != entry.From {
		change.Entry = &entry
	}
	change.ManagedFields, err = owners.after(scale.ManagedFields)
	return change, err
}

func checkRequest(ctx context.Context, scale *autoscaling.Scale, current *State) error {
	name := current.Object.Name
	if errs := apivalidation.ValidateNonnegativeField(int64(scale.Replicas), replicasPath); len(errs) > 0 {
		return apierrors.NewInvalid(scaleKind, name, errs)
	}
	if scale.UID != "" && scale.UID != current.Object.UID {
		return apierrors.NewConflict(stored.Resource(ctx), name,
			fmt.Errorf("precondition failed: the Scale is for UID %s, but the object has UID %s", scale.UID, current.Object.UID))
	}
	if scale.ResourceVersion != "" && !current.UnchangedSince(scale.ResourceVersion) {
		return apierrors.NewConflict(stored.Resource(ctx), name,
			errors.New("the object has been modified: its count has changed since this Scale was read; read it again and retry"))
	}
	return nil
}

// applyRules takes a requested count through the guard, scaleDown and the bounds, in that order.
func (w *write) applyRules(ctx context.Context, current *State, requested int32) (scalebridge.ScaleChange, error) {
	user, autoscaler := w.rest.config.writer(ctx)
	entry := scalebridge.ScaleChange{
		Time: metav1.Now().Rfc3339Copy(), User: user,
		From: current.Replicas, To: requested, Requested: requested, Reason: scalebridge.ScaleReasonRequested,
	}
	if !autoscaler && !w.released {
		refusal := current.Limits.Refusal(current.Replicas, requested)
		if unlisted := w.rest.config.Unlisted; unlisted != nil && requested != current.Replicas && !stored.ByServer(ctx) {
			unlisted.Observe(guard.UserWrite{Subject: current, User: user, Requested: requested, Refusal: refusal})
		}
		if refusal != "" {
			return entry, apierrors.NewInvalid(scaleKind, current.Object.Name, field.ErrorList{field.Invalid(replicasPath, requested, refusal)})
		}
		entry.To = current.Limits.RoundUp(requested)
		return entry, nil
	}

	if w.released {
		entry.User, entry.Reason, w.verdict.Replicas = guard.FieldManager, scalebridge.ScaleReasonReleased, requested
	} else if q := (question{current.Replicas, requested}); w.reviewed == nil || *w.reviewed != q {
		w.reviewed, w.verdict = &q, w.rest.config.Guard.Review(ctx, current, requested)
	}
	if w.verdict.Replicas != requested {
		entry.To, entry.Reason = w.verdict.Replicas, scalebridge.ScaleReasonGuarded
	} else if w.verdict.Unchecked {
		entry.Reason = scalebridge.ScaleReasonUnchecked
	}
	w.clamped = ""
	if requested != current.Replicas {
		entry.To = current.Limits.RoundUp(entry.To)
		if fitted, why := current.Limits.Fit(current.Replicas, entry.To); fitted != entry.To {
			entry.To, entry.Reason = fitted, scalebridge.ScaleReasonClamped
			w.clamped = clampedMessage(entry, why)
		}
	}
	return entry, nil
}

func clampedMessage(entry scalebridge.ScaleChange, why string) string {
	verb := "stored"
	if entry.To == entry.From {
		verb = "kept"
	}
	return fmt.Sprintf("asked for %d, %s %d: %s", entry.Requested, verb, entry.To, why)
}

// report tells the writer and the cluster what was corrected. It is no error, because Argo CD
// marks an HPA whose write fails as Degraded.
func (w *write) report(ctx context.Context, state *State, dryRun bool) {
	// An empty warning is not sent.
	warning.AddWarning(ctx, "", w.verdict.Message)
	warning.AddWarning(ctx, "", w.clamped)
	if dryRun {
		return
	}
	if w.clamped != "" {
		w.rest.config.Events.Warn(state.Kind, state.Object, eventClamped, w.clamped)
	}
	if w.verdict.Commit != nil {
		w.verdict.Commit(ctx)
	}
}
