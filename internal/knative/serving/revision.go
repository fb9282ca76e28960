// Package serving reads Knative's Revisions, and says which are superseded and which of their pods
// fail. The server acts on these rules, and the plugin explains by them.
package serving

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

const (
	Group = "serving.knative.dev"
	// RevisionLabel is on all that belongs to one Revision, and ConfigurationLabel on all that belongs to those of one service.
	RevisionLabel, ConfigurationLabel = Group + "/revision", Group + "/configuration"
	// RoutingStateLabel is on the Revision alone.
	RoutingStateLabel = Group + "/routingState"
	// DefaultWindow is the stable window, unless the Revision or Knative's configuration has another.
	DefaultWindow = time.Minute

	generationLabel      = Group + "/configurationGeneration"
	routingStateModified = Group + "/routingStateModified"
	windowAnnotation     = "autoscaling.knative.dev/window"
)

// Revisions is their resource.
var Revisions = schema.GroupVersionResource{Group: Group, Version: "v1", Resource: "revisions"}

// Revision is the little that is kept of one.
type Revision struct {
	metav1.ObjectMeta
	State
}

// State can be compared, so that a change of anything else wakes nobody.
type State struct {
	configuration, class   string
	generation             int
	ready, Reserve, Exempt bool
	// These are zero where the Revision does not say.
	ReservedAt time.Time
	Window     time.Duration
}

// NewRevision reads one.
func NewRevision(u *unstructured.Unstructured) *Revision {
	labels, annotations := u.GetLabels(), u.GetAnnotations()
	r := &Revision{ObjectMeta: metav1.ObjectMeta{Namespace: u.GetNamespace(), Name: u.GetName(), UID: u.GetUID(), ResourceVersion: u.GetResourceVersion()}}
	r.ready = ConditionOf(u, "Ready") == metav1.ConditionTrue && u.GetDeletionTimestamp() == nil
	r.Reserve, r.Exempt, r.Window = InReserve(u), optin.Knative.Exempts(u), ParseWindow(annotations[windowAnnotation])
	r.class = annotations[classAnnotation]
	if generation, err := strconv.Atoi(labels[generationLabel]); err == nil {
		r.configuration, r.generation = labels[ConfigurationLabel], generation
	}
	if at, err := time.Parse(time.RFC3339, annotations[routingStateModified]); err == nil {
		r.ReservedAt = at.UTC()
	}
	return r
}

// InReserve reports whether no Route names a Revision, for traffic or for a tag.
func InReserve(revision *unstructured.Unstructured) bool {
	return revision.GetLabels()[RoutingStateLabel] == "reserve"
}

// Supersedes wants a newer Revision to be Ready: under pinned traffic a new one is in reserve too, and must get its full time.
func (r *Revision) Supersedes(old *Revision) bool {
	return r.ready && r.configuration != "" && r.configuration == old.configuration && r.generation > old.generation
}

// StartupLeft is for how long a pod that is not ready may yet be just starting. After that it fails.
// A Revision's conditions cannot tell: they lag behind its pods by minutes.
func StartupLeft(now time.Time, pod *corev1.Pod, window time.Duration) time.Duration {
	if pods.Failing(pod) {
		return 0
	}
	unreadyFor := min(now.Sub(pod.CreationTimestamp.Time), now.Sub(pods.Condition(pod, corev1.PodReady).LastTransitionTime.Time))
	return max(window-unreadyFor, 0)
}

// ParseWindow returns 0 for what Knative would refuse.
func ParseWindow(text string) time.Duration {
	if window, err := time.ParseDuration(text); err == nil && window > 0 && window <= time.Hour {
		return window
	}
	return 0
}

// ConditionOf returns "" if there is no such condition.
func ConditionOf(u *unstructured.Unstructured, kind string) metav1.ConditionStatus {
	conditions, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	for _, c := range conditions {
		if condition, _ := c.(map[string]any); condition["type"] == kind {
			status, _ := condition["status"].(string)
			return metav1.ConditionStatus(status)
		}
	}
	return ""
}
