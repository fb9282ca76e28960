package cli

import (
	"context"
	"encoding/json"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const scaleTargetKind = "ScaleTarget"

type reference = autoscalingv2.CrossVersionObjectReference

// adoption is the reference that an HPA had before it was pointed at a ScaleTarget.
type adoption struct {
	reference
	ScaleTarget string `json:"scaleTarget"`
}

// adoptionOf returns the note on an HPA, if it is about the ScaleTarget at which the HPA points.
func adoptionOf(hpa *autoscalingv2.HorizontalPodAutoscaler) (adoption, bool) {
	var note adoption
	err := json.Unmarshal([]byte(hpa.Annotations[diagnose.AdoptedFromAnnotation]), &note)
	return note, err == nil && note.Kind != "" && note.Name != "" && pointsAt(hpa, note.ScaleTarget)
}

func kindOf(ref reference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}

// isOurs reports whether an API group is one that only Scalebridge serves.
func isOurs(group string) bool { return group == scalebridgev1.GroupName || group == appsv1.GroupName }

func isScaleTarget(ref reference) bool {
	return kindOf(ref).Group == scalebridgev1.GroupName && ref.Kind == scaleTargetKind
}

func pointsAt(hpa *autoscalingv2.HorizontalPodAutoscaler, scaleTarget string) bool {
	return isScaleTarget(hpa.Spec.ScaleTargetRef) && hpa.Spec.ScaleTargetRef.Name == scaleTarget
}

func workloadOf(target *scalebridgev1.ScaleTarget) reference {
	ref := target.Spec.TargetRef
	return reference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}
}

// repoint changes an HPA's reference and its note in one write. A nil note removes it. The write
// survives changes of the HPA's status, but not a change of its reference by someone else.
func (c *clients) repoint(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, to reference, note *adoption, mode dryRun) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	var annotation *string
	if note != nil {
		encoded, err := json.Marshal(note)
		if err != nil {
			return nil, err
		}
		annotation = new(string(encoded))
	}
	result := hpa.DeepCopy()
	if mode == dryRunClient {
		result.Spec.ScaleTargetRef = to
		if delete(result.Annotations, diagnose.AdoptedFromAnnotation); annotation != nil {
			metav1.SetMetaDataAnnotation(&result.ObjectMeta, diagnose.AdoptedFromAnnotation, *annotation)
		}
		return result, nil
	}

	hpas := c.kube.AutoscalingV2().HorizontalPodAutoscalers(hpa.Namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest, err := hpas.Get(ctx, hpa.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ref := latest.Spec.ScaleTargetRef; ref != hpa.Spec.ScaleTargetRef {
			return fmt.Errorf("someone pointed it at %s %s meanwhile", ref.Kind, ref.Name)
		}
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"resourceVersion": latest.ResourceVersion, "annotations": map[string]*string{diagnose.AdoptedFromAnnotation: annotation}},
			"spec":     map[string]any{"scaleTargetRef": to},
		})
		if err != nil {
			return err
		}
		result, err = hpas.Patch(ctx, hpa.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager, DryRun: mode.options()})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("pointing hpa/%s in %s at %s %s: %w", hpa.Name, hpa.Namespace, to.Kind, to.Name, err)
	}
	return result, nil
}

// disown gives up the fields that repoint has written. A server-side apply, as of Helm 4, would otherwise
// fail with a conflict on the reference.
func (e *editor) disown(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if e.dryRun != dryRunNone {
		return
	}
	hpas := e.kube.AutoscalingV2().HorizontalPodAutoscalers(hpa.Namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest, err := hpas.Get(ctx, hpa.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return ownership.Disown(ctx, hpas, latest, fieldManager)
	})
	if err != nil {
		e.warn("the field manager %s still owns the reference of hpa/%s in %s, so a server-side apply may need --force-conflicts once: %v", fieldManager, hpa.Name, hpa.Namespace, err)
	}
}
