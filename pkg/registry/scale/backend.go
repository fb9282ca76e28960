// Package scale is the one implementation of the scale subresource. It keeps the Scale contract
// for every kind; a kind only says, through a Backend, where its count is.
package scale

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/scaling/bounds"
)

// Backend reads and writes the count of one kind. The namespace is in the context. A count that
// is not known is an error (503), never a zero.
type Backend interface {
	// Get returns the present state.
	Get(ctx context.Context, name string) (*State, error)
	// Update stores what decide makes of the present state, unless dryRun is set, and returns the
	// new state. If the state changes meanwhile, it calls decide again.
	Update(ctx context.Context, name string, decide Decide, dryRun bool) (*State, error)
}

// Decide judges a write against one state. It has no side effects.
type Decide func(ctx context.Context, current *State) (Change, error)

// Change is what a Backend has to store. With neither Entry nor ManagedFields, that is nothing.
type Change struct {
	// Replicas is the count to store.
	Replicas int32
	// Entry is for the history. It is nil if the count stays as it is.
	Entry *scalebridge.ScaleChange
	// ManagedFields replace those of the object. They are nil if ownership stays as it is.
	ManagedFields []metav1.ManagedFieldsEntry
}

// State is all that the handler needs to know of one object.
type State struct {
	// Kind is the object's kind in its stored version, whichever group the request used.
	Kind schema.GroupVersionKind
	// Object is the object's metadata, which the handler does not change.
	Object *metav1.ObjectMeta

	// Version is the Scale's resourceVersion.
	Version string
	// CountChangedAfter is the last version with an earlier count. Leave it empty if Version
	// changes only with the count.
	CountChangedAfter string

	// Replicas is the desired count, and StatusReplicas the number that exist.
	Replicas, StatusReplicas int32
	// Selector matches one pod per replica. It is never empty.
	Selector labels.Selector
	// Limits are the rules for changing the count.
	Limits bounds.Limits

	// Rollout is what the rollout guard needs.
	Rollout Rollout
}

// Rollout is what the rollout guard needs to know of one object.
type Rollout struct {
	// Mode is spec.rolloutGuard.
	Mode scalebridge.RolloutGuardMode
	// RevisionLabels are the pod labels that tell revisions apart.
	RevisionLabels []string
	// Surging is set by a kind that recognises a rollout without looking at pods.
	Surging bool
	// Window is status.rollout.
	Window *scalebridge.RolloutWindow
}

// unchangedSince reports whether the count has been what it is now ever since version.
func (s *State) unchangedSince(version string) bool {
	if version == s.Version {
		return true
	}
	seen, err1 := strconv.ParseUint(version, 10, 64)
	changed, err2 := strconv.ParseUint(s.CountChangedAfter, 10, 64)
	current, err3 := strconv.ParseUint(s.Version, 10, 64)
	return err1 == nil && err2 == nil && err3 == nil && changed < seen && seen < current
}
