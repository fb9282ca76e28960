package targets

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// failedPatchMessage is all that the host says of a JSON patch whose test has failed. It has the
// same code as a refusal by the target's schema.
var failedPatchMessage = apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", "", 0, false).Error()

func (b *binding) write(ctx context.Context, view *View, replicas int32, dryRun bool) (*View, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var stages []string
	if dryRun {
		stages = []string{metav1.DryRunAll}
	}
	var obj *unstructured.Unstructured
	var own *autoscalingv1.Scale
	var err error
	if b.mapping.UsesOwnCount() {
		own, err = b.putScale(ctx, view, replicas, stages)
	} else {
		obj, err = b.patch(ctx, view, replicas, stages)
	}
	if err != nil {
		return nil, b.explainRefusal(ctx, err)
	}

	// From here on the write has happened, whatever else fails.
	if !dryRun && b.mapping.ReadsObject() != b.mapping.UsesOwnScale() {
		if written, err := b.absorb(ctx, obj, own); err == nil {
			return written, nil
		}
	}
	// A webhook may have changed the count that was sent.
	written := *view
	if own != nil {
		written.Replicas, written.Version = own.Spec.Replicas, own.ResourceVersion
	} else {
		written.Version = obj.GetResourceVersion()
		if written.Replicas, err = b.mapping.Count(obj, b.target.Spec.Component); err != nil {
			written.Replicas = replicas
		}
	}
	written.Replicas, written.Unset = written.Replicas*view.reading.Step(), false
	written.Written = written.Replicas
	if !dryRun && b.watch != nil {
		b.watch.observe(b.name(), written.Version, nil)
	}
	return &written, nil
}

func (b *binding) patch(ctx context.Context, view *View, replicas int32, dryRun []string) (*unstructured.Unstructured, error) {
	build := view.evaluation.reading.Location.Patch
	if view.cached {
		build = view.evaluation.reading.Location.PatchIfUnchanged
	}
	patch, err := build(replicas)
	if err != nil {
		return nil, notReadyf(reasonMappingFailed, "%s: %v", b, err)
	}
	return b.send(ctx, patch, view.manager(), dryRun)
}

func (b *binding) send(ctx context.Context, patch []byte, manager string, dryRun []string) (*unstructured.Unstructured, error) {
	// Without strict validation, the host would drop a field that the schema lacks and report success.
	obj, err := b.resource().Patch(ctx, b.name().Name, types.JSONPatchType, patch,
		metav1.PatchOptions{FieldManager: manager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
	if apierrors.IsInvalid(err) && err.Error() == failedPatchMessage {
		return nil, subject.ErrStale
	}
	return obj, err
}

func (b *binding) putScale(ctx context.Context, view *View, replicas int32, dryRun []string) (*autoscalingv1.Scale, error) {
	scale := *view.evaluation.own
	scale.Spec.Replicas = replicas
	own, err := scaleclient.Update(ctx, b.resource(), &scale, metav1.UpdateOptions{FieldManager: FieldManager, DryRun: dryRun})
	if apierrors.IsConflict(err) {
		return nil, subject.ErrStale
	}
	return own, err
}

// explainRefusal passes on what the target has to say, and turns anything else into a NotReadyError.
func (b *binding) explainRefusal(ctx context.Context, err error) error {
	if _, notReady := errors.AsType[*NotReadyError](err); notReady || errors.Is(err, subject.ErrStale) {
		return err
	}
	if apierrors.IsForbidden(err) {
		if allowed, reviewErr := b.client.rights.review(ctx, b.writeRight()); reviewErr == nil && !allowed {
			b.client.rights.forget()
			b.client.notify(byKind, kindKey(KindOf(b.target.Spec.TargetRef).GroupKind(), b.target.Namespace))
			return b.missingPermission("write")
		}
	}
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsNotFound(err) || apierrors.IsUnauthorized(err) || refusal.ErrStatus.Code >= http.StatusInternalServerError {
		return b.explain(ctx, err, b.mapping.UsesOwnCount())
	}
	return &apierrors.StatusError{ErrStatus: causeFirst(refusal.ErrStatus, b.String())}
}

func (b *binding) readOnly() error {
	err := apierrors.NewMethodNotSupported(scalebridgev1.Resource("scaletargets/scale"), "update")
	err.ErrStatus.Message = fmt.Sprintf("ScaleTarget %q is read-only, because its count comes from a replicasExpression; only a replicasPath can be written", b.target.Name)
	return err
}
