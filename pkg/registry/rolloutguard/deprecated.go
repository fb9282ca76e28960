// Package rolloutguard forwards to the guard's new home.
//
// Deprecated: the server wires the guard itself; see package apiserver.
package rolloutguard

import "scalebridge.dev/scalebridge/internal/guarding"

// Guard is the rollout guard of a running server.
type Guard = guarding.Guard

// RegisterMetrics adds the guard's counters to the server's /metrics.
func RegisterMetrics() { guarding.RegisterMetrics() }
