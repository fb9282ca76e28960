package scale

import "context"

// Guard is the rollout guard, as the handler sees it.
type Guard interface {
	// StatusReplicas returns the status.replicas to report.
	StatusReplicas(state *State) int32
	// Review judges an autoscaler's write. It has no side effects.
	Review(ctx context.Context, state *State, requested int32) Verdict
}

// Verdict is the guard's answer to one write.
type Verdict struct {
	// Replicas is the count that the guard grants.
	Replicas int32
	// Message gives the arithmetic, if Replicas is not what was asked for. The handler sends it as
	// a Warning header and as an Event.
	Message string
	// Commit, if set, is called once the write has succeeded, unless it was a dry run.
	Commit func(ctx context.Context)
}
