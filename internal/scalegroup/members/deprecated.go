package members

import "context"

// Follower keeps up with the Scale of one workload, and writes to it.
//
// Deprecated: use Syncer.
type Follower = Syncer

// Follow starts a Syncer.
//
// Deprecated: use StartSyncer.
func (c *Clusters) Follow(ctx context.Context, ref Ref, notify func()) *Syncer {
	return c.StartSyncer(ctx, ref, notify)
}

// Want asks for a count.
//
// Deprecated: use SetDesired.
func (s *Syncer) Want(of Scale, replicas int32) { s.SetDesired(of, replicas) }

// Leave withdraws the desired count.
//
// Deprecated: use ClearDesired.
func (s *Syncer) Leave() { s.ClearDesired() }
