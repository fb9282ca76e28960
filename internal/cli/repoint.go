package cli

import (
	"context"
	"encoding/json"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// adoptedFromAnnotation holds an adoption on its HPA, where it can be read with the server down.
	adoptedFromAnnotation = diagnose.AdoptedFromAnnotation

	scaleTargetKind = "ScaleTarget"
)

type reference = autoscalingv2.CrossVersionObjectReference

// adoption is the reference that an HPA had before it was pointed at a ScaleTarget.
type adoption struct {
	reference
	ScaleTarget string `json:"scaleTarget"`
}

// adoptionOf returns the note on an HPA, if it is about the ScaleTarget at which the HPA points.
func adoptionOf(hpa *autoscalingv2.HorizontalPodAutoscaler) (adoption, bool) {
	var note adoption
	err := json.Unmarshal([]byte(hpa.Annotations[adoptedFromAnnotation]), &note)
	ref := hpa.Spec.ScaleTargetRef
	return note, err == nil && note.Kind != "" && note.Name != "" && isScaleTarget(ref) && note.ScaleTarget == ref.Name
}

func kindOf(ref reference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}

func isScaleTarget(ref reference) bool {
	return kindOf(ref).Group == scalebridgev1.GroupName && ref.Kind == scaleTargetKind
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
		if delete(result.Annotations, adoptedFromAnnotation); annotation != nil {
			metav1.SetMetaDataAnnotation(&result.ObjectMeta, adoptedFromAnnotation, *annotation)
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
			"metadata": map[string]any{"resourceVersion": latest.ResourceVersion, "annotations": map[string]*string{adoptedFromAnnotation: annotation}},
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
func (c *clients) disown(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, mode dryRun) error {
	if mode != dryRunNone {
		return nil
	}
	hpas := c.kube.AutoscalingV2().HorizontalPodAutoscalers(hpa.Namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest, err := hpas.Get(ctx, hpa.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return ownership.Disown(ctx, hpas, latest, fieldManager)
	})
	if err != nil {
		return fmt.Errorf("the field manager %s still owns the reference of hpa/%s in %s, so a server-side apply may need --force-conflicts once: %w", fieldManager, hpa.Name, hpa.Namespace, err)
	}
	return nil
}

// asManifest returns an object without what a server adds, so that it can be applied or kept in Git.
func asManifest(object runtime.Object, kind schema.GroupVersionKind) (map[string]any, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	(&unstructured.Unstructured{Object: content}).SetGroupVersionKind(kind)
	delete(content, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if annotations, _, _ := unstructured.NestedMap(content, "metadata", "annotations"); len(annotations) == 0 {
		unstructured.RemoveNestedField(content, "metadata", "annotations")
	}
	return content, nil
}

func hpaManifest(hpa *autoscalingv2.HorizontalPodAutoscaler) (map[string]any, error) {
	return asManifest(hpa, autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"))
}
