package cutover

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/cli/migrate"
)

const (
	// heldSuffix makes a reference name nothing. It is the one way to stop an HPA that leaves no
	// recommendation in the controller's memory, and that its minReplicas does not override.
	heldSuffix = ".held-by-cutover"

	// KEDA has a switch of its own. heldAnnotation keeps the value that the switch had.
	kedaPaused     = "autoscaling.keda.sh/paused"
	heldAnnotation = "scalebridge.dev/held-by-cutover"
)

type autoscalerKind struct {
	schema.GroupVersionResource
	short, refField string
}

var (
	scaledObjects = autoscalerKind{schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}, "scaledobject", "scaleTargetRef"}
	hpas          = autoscalerKind{schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}, "hpa", "scaleTargetRef"}
	vpas          = autoscalerKind{schema.GroupVersionResource{Group: "autoscaling.k8s.io", Version: "v1", Resource: "verticalpodautoscalers"}, "vpa", "targetRef"}
)

type autoscaler struct {
	*unstructured.Unstructured
	kind autoscalerKind
	// refers is the kind in its reference, also while scales is held.
	refers, scales Kind
}

func (a autoscaler) String() string { return a.kind.short + "/" + a.GetName() }

func (c *Cutover) locateAutoscalers(ctx context.Context) error {
	// A ScaledObject comes before its HPA, which KEDA would otherwise put back.
	for _, kind := range []autoscalerKind{scaledObjects, hpas, vpas} {
		_, err := c.Dynamic.Resource(kind.GroupVersionResource).Namespace(c.Namespace).List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil || kind == hpas {
			c.autoscalerKinds = append(c.autoscalerKinds, kind)
		} else if err := c.excuse(ctx, kind.GroupVersionResource, err); err != nil {
			return err
		}
	}
	return nil
}

// excuse drops the error of a list if the cluster lacks the kind, or the user the right to it.
func (c *Cutover) excuse(ctx context.Context, resource schema.GroupVersionResource, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		// That is also the answer for a group that does not exist.
		if err := c.Kube.Discovery().RESTClient().Get().AbsPath("/apis", resource.GroupVersion().String()).Do(ctx).Error(); !apierrors.IsNotFound(err) {
			c.Warn(fmt.Sprintf("you may not list %s, so check for yourself that none depends on %s", resource.GroupResource(), c.nameOf(Config)))
		}
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	return nil
}

// listAutoscalers returns those of either workload.
func (c *Cutover) listAutoscalers(ctx context.Context) ([]autoscaler, error) {
	var found []autoscaler
	for _, kind := range c.autoscalerKinds {
		list, err := c.Dynamic.Resource(kind.GroupVersionResource).Namespace(c.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind.GroupResource(), err)
		}
		for _, item := range list.Items {
			ref, _, _ := unstructured.NestedStringMap(item.Object, "spec", kind.refField)
			name, parked := strings.CutSuffix(ref["name"], heldSuffix)
			a := autoscaler{Unstructured: &item, kind: kind, refers: kindIn(ref["apiVersion"], ref["kind"])}
			if _, paused := item.GetAnnotations()[heldAnnotation]; !parked && !paused {
				a.scales = a.refers
			}
			if name == c.Name && a.refers != "" {
				found = append(found, a)
			}
		}
	}
	return found, nil
}

// kindIn returns "" for a reference to any other kind. KEDA takes one without a kind for a Deployment.
func kindIn(apiVersion, kind string) Kind {
	switch group := schema.FromAPIVersionAndKind(apiVersion, kind).Group; {
	case migrate.IsConfig(apiVersion, kind):
		return Config
	case (kind == "" || Kind(kind) == Deployment) && (group == "" || group == "apps"):
		return Deployment
	}
	return ""
}

// point makes each autoscaler scale a workload, or holds it.
func (c *Cutover) point(ctx context.Context, autoscalers []autoscaler, to Kind) error {
	for _, a := range autoscalers {
		if a.scales == to {
			continue
		}
		patch, err := json.Marshal(c.patchFor(a, to))
		if err != nil {
			return err
		}
		_, err = c.Dynamic.Resource(a.kind.GroupVersionResource).Namespace(c.Namespace).
			Patch(ctx, a.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: c.FieldManager, DryRun: c.DryRun})
		// KEDA deletes the HPA of a paused ScaledObject.
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("changing %s: %w", a, err)
		}
	}
	return nil
}

func (c *Cutover) patchFor(a autoscaler, to Kind) map[string]any {
	annotations := map[string]*string{}
	switch before, paused := a.GetAnnotations()[heldAnnotation]; {
	case to == held && a.kind == scaledObjects:
		annotations[heldAnnotation], annotations[kedaPaused] = new(a.GetAnnotations()[kedaPaused]), new("true")
	case paused && before == "":
		annotations[heldAnnotation], annotations[kedaPaused] = nil, nil
	case paused:
		annotations[heldAnnotation], annotations[kedaPaused] = nil, &before
	}
	return map[string]any{"metadata": map[string]any{"annotations": annotations}, "spec": map[string]any{a.kind.refField: c.referenceFor(a, to)}}
}

// referenceFor returns the fields of a reference that change.
func (c *Cutover) referenceFor(a autoscaler, to Kind) map[string]string {
	switch {
	case to == held && a.kind != scaledObjects:
		return map[string]string{"name": c.Name + heldSuffix}
	case to == held, to == a.refers:
		return map[string]string{"name": c.Name}
	}
	return map[string]string{"apiVersion": c.apiOf(to).String(), "kind": string(to), "name": c.Name}
}

func namesOf(autoscalers []autoscaler) string {
	var names []string
	for _, a := range autoscalers {
		names = append(names, a.String())
	}
	return strings.Join(names, ", ")
}
