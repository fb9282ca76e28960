package gather

import (
	"context"
	"math"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// scaleFunc derives the Scale that an object's subresource would serve. It returns nil where it
// cannot be sure, and the subresource is then asked.
type scaleFunc func(*unstructured.Unstructured) *autoscalingv1.Scale

func (g *Gatherer) scaleFuncOf(ctx context.Context, kind diagnose.Kind) scaleFunc {
	switch kind.Resource.Group {
	case "", "apps":
		return scaleAt("spec.replicas", "status.replicas", "spec.selector")
	case appsv1.GroupName, openshiftappsv1.GroupName:
		return configScale
	case scalebridgev1.GroupName:
		return bridgedScale
	}
	// Whoever cannot read the definition, or finds none, asks each object.
	if paths, _ := scaleclient.PathsOf(ctx, g.dynamic, kind.Resource); paths.Replicas != "" {
		return scaleAt(paths.Replicas, paths.StatusReplicas, paths.Selector)
	}
	return func(*unstructured.Unstructured) *autoscalingv1.Scale { return nil }
}

func scaleAt(replicasPath, statusPath, selectorPath string) scaleFunc {
	return func(object *unstructured.Unstructured) *autoscalingv1.Scale {
		replicas := numberAt(object, replicasPath)
		if replicas == nil {
			return nil
		}
		return newScale(replicas, numberAt(object, statusPath), selectorAt(object, selectorPath))
	}
}

func configScale(object *unstructured.Unstructured) *autoscalingv1.Scale {
	written, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector")
	selector := labels.Merge(written, labels.Set{appsv1.ConfigPodLabel: object.GetName()})
	delete(selector, appsv1.RevisionPodLabel)
	return newScale(numberAt(object, "spec.replicas"), numberAt(object, "status.replicas"), selector.String())
}

// bridgedScale trusts the status of a ScaleTarget or ScaleGroup only while it is current and Ready.
func bridgedScale(object *unstructured.Unstructured) *autoscalingv1.Scale {
	if valueAt(object, "status.observedGeneration") != object.GetGeneration() || !meta.IsStatusConditionTrue(diagnose.ConditionsOf(object), scalebridgev1.ConditionReady) {
		return nil
	}
	if scale := scaleAt("spec.replicas", "status.replicas", "status.selector")(object); scale != nil {
		return scale
	}
	return scaleAt("status.desiredReplicas", "status.replicas", "status.selector")(object)
}

// newScale takes an absent count for 0, as a Scale does on the wire.
func newScale(replicas, observed *int32, selector string) *autoscalingv1.Scale {
	return &autoscalingv1.Scale{
		Spec:   autoscalingv1.ScaleSpec{Replicas: ptr.Deref(replicas, 0)},
		Status: autoscalingv1.ScaleStatus{Replicas: ptr.Deref(observed, 0), Selector: selector},
	}
}

func valueAt(object *unstructured.Unstructured, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(strings.TrimPrefix(path, "."), ".")...)
	return value
}

func numberAt(object *unstructured.Unstructured, path string) *int32 {
	if n, ok := valueAt(object, path).(int64); ok && n >= 0 && n <= math.MaxInt32 {
		return new(int32(n))
	}
	return nil
}

// selectorAt returns the selector at a path: a string, a LabelSelector or a map of labels.
func selectorAt(object *unstructured.Unstructured, path string) string {
	switch value := valueAt(object, path).(type) {
	case string:
		return value
	case map[string]any:
		if set, _, err := unstructured.NestedStringMap(map[string]any{"labels": value}, "labels"); err == nil {
			return labels.Set(set).String()
		}
		if structured, ok := convert[metav1.LabelSelector](&unstructured.Unstructured{Object: value}); ok {
			if selector, err := metav1.LabelSelectorAsSelector(structured); err == nil {
				return selector.String()
			}
		}
	}
	return ""
}
