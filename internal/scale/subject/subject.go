// Package subject holds what the scale handler, the guard, the bounds, the history and the plugin
// need to know of any scalable thing. Each kind is adapted here, once.
package subject

import (
	"errors"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/bounds"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// ErrStale says that a subject has changed between a read and the write that rested on it.
var ErrStale = errors.New("the target has changed")

// Subject is one scalable thing at one moment. It shares its maps and slices with the object that
// it was made of.
type Subject struct {
	// Kind is the object's kind in its stored version, whichever group a request used.
	Kind schema.GroupVersionKind
	// Object is the object's metadata.
	Object *metav1.ObjectMeta

	// Version is the Scale's resourceVersion.
	Version string
	// CountChangedAfter is the last version with an earlier count. It is empty if Version changes
	// only with the count.
	CountChangedAfter string

	// Replicas is the desired count, and StatusReplicas the number that exist.
	Replicas, StatusReplicas int32
	// PodsPerReplica is the number of selected pods for each 1 of the count. 0 stands for 1.
	PodsPerReplica int32
	// Selector matches the pods of the replicas. It is nil while that is not known, and never empty.
	Selector labels.Selector
	// Limits are the rules for changing the count.
	Limits bounds.Limits
	// History holds the latest changes of the count, newest first.
	History []scalebridge.ScaleChange

	// Rollout is what the rollout guard needs.
	Rollout Rollout
}

// Rollout is what the rollout guard needs to know of one object.
type Rollout struct {
	// Mode is spec.rolloutGuard.
	Mode scalebridge.RolloutGuardMode
	// RevisionLabels are the pod labels that tell revisions apart.
	RevisionLabels []string
	// Workloads are the objects whose count this is: the subject itself, its target, or its members.
	Workloads []Workload
	// Members are the parts of a group, whose pods differ from each other's at all times.
	Members []Member
	// Surging is set by a kind that knows of extra pods without looking at any.
	Surging bool
	// Window is status.rollout, and Condition the condition Guarding.
	Window    *scalebridge.RolloutWindow
	Condition *metav1.Condition
}

// Workload names an object in the subject's namespace.
type Workload struct {
	schema.GroupKind
	Name string
}

// Member is one workload of a group.
type Member struct {
	// Selector is nil if the member's pods are not in this cluster.
	Selector labels.Selector
	Replicas int32
	// Waiting is how many more pods it keeps, only to find out when there is room for them.
	Waiting int32
}

// Target returns the name by which an HPA refers to the subject.
func (s *Subject) Target() autoscalers.Target {
	return autoscalers.Target{GroupKind: s.Kind.GroupKind(), ObjectName: cache.MetaObjectToName(s.Object)}
}

// UnchangedSince reports whether the count has been what it is now ever since version.
func (s *Subject) UnchangedSince(version string) bool {
	if version == s.Version {
		return true
	}
	seen, err1 := strconv.ParseUint(version, 10, 64)
	changed, err2 := strconv.ParseUint(s.CountChangedAfter, 10, 64)
	current, err3 := strconv.ParseUint(s.Version, 10, 64)
	return err1 == nil && err2 == nil && err3 == nil && changed < seen && seen < current
}
