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
	// Begin reads the state for a write. The Transaction of a dry run stores nothing.
	Begin(ctx context.Context, name string, dryRun bool) (Transaction, error)
}

// Transaction is one write. Its first State may come from a cache, so whatever is decided about it
// counts only once Store or Confirm has succeeded. Both return subject.ErrStale if the object has
// changed, and State is then the live one.
type Transaction interface {
	// State returns what was last read or stored.
	State() *State
	// Store makes a change to that state.
	Store(ctx context.Context, change Change) error
	// Confirm checks that state, and stores nothing.
	Confirm(ctx context.Context) error
	// End must follow each Transaction.
	End()
}

// Change is what a Transaction has to store. With neither Entry nor ManagedFields, that is nothing.
type Change struct {
	// Replicas is the count to store.
	Replicas int32
	// Entry is for the history. It is nil if the count stays as it is, unless a hold has just begun to keep it.
	Entry *scalebridge.ScaleChange
	// ManagedFields replace those of the object. They are nil if ownership stays as it is.
	ManagedFields []metav1.ManagedFieldsEntry
}

// State is all that the handler needs to know of one object. Its Selector is set.
type State = subject.Subject
