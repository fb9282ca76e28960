package knative

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var (
	revisions      = schema.GroupVersionResource{Group: "serving.knative.dev", Version: "v1", Resource: "revisions"}
	podAutoscalers = schema.GroupVersionResource{Group: "autoscaling.internal.knative.dev", Version: "v1alpha1", Resource: "podautoscalers"}
)

const (
	revisionLabel        = "serving.knative.dev/revision"
	configurationLabel   = "serving.knative.dev/configuration"
	generationLabel      = "serving.knative.dev/configurationGeneration"
	routingStateLabel    = "serving.knative.dev/routingState"
	routingStateModified = "serving.knative.dev/routingStateModified"
	windowAnnotation     = "autoscaling.knative.dev/window"

	// The stable window of a Revision that has none of its own is in this ConfigMap, or else the default.
	servingNamespace, autoscalerConfig, windowKey = "knative-serving", "config-autoscaler", "stable-window"
	defaultWindow                                 = time.Minute
)

// revision is the little that is kept of one.
type revision struct {
	metav1.ObjectMeta
	revisionState
}

// revisionState can be compared, so that a change of anything else wakes nobody.
type revisionState struct {
	configuration          string
	generation             int
	ready, reserve, exempt bool
	// These are zero where the Revision does not say.
	reservedAt time.Time
	window     time.Duration
}

func newRevision(u *unstructured.Unstructured) *revision {
	labels, annotations := u.GetLabels(), u.GetAnnotations()
	r := &revision{ObjectMeta: metav1.ObjectMeta{Namespace: u.GetNamespace(), Name: u.GetName(), UID: u.GetUID(), ResourceVersion: u.GetResourceVersion()}}
	r.ready = conditionOf(u, "Ready") == metav1.ConditionTrue && u.GetDeletionTimestamp() == nil
	r.reserve, r.exempt, r.window = labels[routingStateLabel] == "reserve", isExempt(u), parseWindow(annotations[windowAnnotation])
	if generation, err := strconv.Atoi(labels[generationLabel]); err == nil {
		r.configuration, r.generation = labels[configurationLabel], generation
	}
	if at, err := time.Parse(time.RFC3339, annotations[routingStateModified]); err == nil {
		r.reservedAt = at.UTC()
	}
	return r
}

// supersedes wants a newer Revision to be Ready: under pinned traffic a new one is in reserve too, and must get its full time.
func (r *revision) supersedes(old *revision) bool {
	return r.ready && r.configuration != "" && r.configuration == old.configuration && r.generation > old.generation
}

// parseWindow returns 0 for what Knative would refuse.
func parseWindow(text string) time.Duration {
	if window, err := time.ParseDuration(text); err == nil && window > 0 && window <= time.Hour {
		return window
	}
	return 0
}

func isExempt(object metav1.Object) bool {
	return object.GetAnnotations()[scalebridgev1.KnativeLabel] == scalebridgev1.LabelDisabled
}

// conditionOf returns "" if there is no such condition.
func conditionOf(u *unstructured.Unstructured, kind string) metav1.ConditionStatus {
	conditions, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	for _, c := range conditions {
		if condition, _ := c.(map[string]any); condition["type"] == kind {
			status, _ := condition["status"].(string)
			return metav1.ConditionStatus(status)
		}
	}
	return ""
}
