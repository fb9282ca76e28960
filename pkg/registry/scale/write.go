package scale

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

var (
	scaleKind    = schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "Scale"}
	replicasPath = field.NewPath("spec", "replicas")
)

// write is one request to change a count. It is decided again after each race; report tells
// of the last decision only.
type write struct {
	rest    *REST
	request rest.UpdatedObjectInfo
	admit   rest.ValidateObjectUpdateFunc
	// author is set for a correction of the pipeline's reconciler, which has passed the steps already.
	author string

	// A step may wait for metrics, so the decision is kept for as long as the question is the same.
	asked    *question
	decision pipeline.Decision
}

type question struct {
	current, requested int32
	// refusal stands for the limits, as far as they matter.
	refusal string
}

// run decides and stores until no other write has come between the two, and returns the new state.
func (w *write) run(ctx context.Context, tx Transaction) (*State, error) {
	defer tx.End()
	for {
		change, err := w.decide(ctx, tx.State())
		if err == nil {
			err = tx.Store(ctx, change)
		} else {
			// A refusal must not rest on a cache that is behind.
			err = cmp.Or(tx.Confirm(ctx), err)
		}
		if !errors.Is(err, subject.ErrStale) {
			return tx.State(), err
		}
	}
}

// decide judges the request against one state, and changes nothing.
func (w *write) decide(ctx context.Context, current *State) (Change, error) {
	old := w.rest.scaleOf(ctx, current)
	owners, err := newOwners(ctx, current, w.rest.countPaths)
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
	if err := w.admit(ctx, scale, old); err != nil {
		return Change{}, err
	}

	change := Change{Replicas: entry.To}
	if history.IsNews(current.History, entry) {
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

// applyRules takes an autoscaler's count through the pipeline. Anyone else's is within the limits, or refused.
func (w *write) applyRules(ctx context.Context, current *State, requested int32) (scalebridge.ScaleChange, error) {
	entry, autoscaler := w.rest.config.requestedChange(ctx, current.Replicas, requested)
	refusal := current.Limits.Refusal(current.Replicas, requested)
	if !autoscaler && w.author == "" {
		if requested != current.Replicas && !stored.ByServer(ctx) {
			w.rest.config.Users.Observe(events.UserWrite{Kind: current.Kind, Object: current.Object, User: entry.User, Requested: requested, Refusal: refusal})
		}
		if refusal != "" {
			return entry, apierrors.NewInvalid(scaleKind, current.Object.Name, field.ErrorList{field.Invalid(replicasPath, requested, refusal)})
		}
		entry.To = current.Limits.RoundUp(requested)
		return entry, nil
	}

	steps := w.rest.config.Pipeline
	if w.author != "" {
		// Only here are the limits known as they are now.
		steps.Steps, entry.User = nil, w.author
	}
	if q := (question{current.Replicas, requested, refusal}); w.asked == nil || *w.asked != q {
		w.asked, w.decision = &q, steps.Decide(ctx, pipeline.Write{Subject: current, User: entry.User, Requested: requested})
	}
	entry.To, entry.Reason = w.decision.Replicas, w.decision.Reason
	if w.author != "" && entry.Reason == scalebridge.ScaleReasonRequested {
		entry.Reason = pipeline.ReasonOfCorrection(w.author)
	}
	return entry, nil
}

// report tells the writer and the cluster what was corrected.
func (w *write) report(ctx context.Context, state *State, dryRun bool) {
	for _, text := range w.decision.Warnings {
		warning.AddWarning(ctx, "", text)
	}
	if w.decision.Commit != nil && !dryRun {
		w.decision.Commit(ctx, state.Replicas)
	}
}
