// Package scale is the one implementation of the scale subresource. It keeps the Scale contract
// for every kind; a kind only says, through a Backend, where its count is.
package scale

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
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

// State is all that the handler needs to know of one object. Its Selector is set.
type State = subject.Subject
