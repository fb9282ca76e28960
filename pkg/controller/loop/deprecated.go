// Package loop forwards to the work queue that the controllers share.
//
// Deprecated: the queue is internal to the server. Use client-go's workqueue.
package loop

import "scalebridge.dev/scalebridge/internal/loop"

type (
	// Sync brings one object to its desired state.
	Sync = loop.Sync
	// Loop calls a Sync for each queued object.
	Loop = loop.Loop
)

// New returns a Loop whose metrics and log lines carry name.
func New(name string, workers int, sync Sync) *Loop { return loop.New(name, workers, sync) }
