package scalegroup

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// syncers are those of one group's members and its mirror. Only the group's sync uses them.
type syncers struct {
	group types.UID
	byRef map[members.Ref]*members.Syncer
	// splits is false for a group that only observes, which needs no remote member's readiness.
	splits bool
	joint  *joint
	// interests are those in its members' pods.
	interests sets.Set[cache.ObjectName]
}

func (s *syncers) observe(ref members.Ref) members.Observation {
	seen := s.byRef[ref].Observation()
	seen.WriteErr = cmp.Or(seen.WriteErr, s.joint.errorOf(ref))
	return seen
}

// ensureSyncers starts and stops syncers until they are the ones that the spec calls for.
func (c *Controller) ensureSyncers(ctx context.Context, group *scalebridgev1.ScaleGroup) *syncers {
	name := cache.MetaObjectToName(group)
	notify := func() { c.loop.Add(name) }
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.syncers[name]
	current := &syncers{
		group: group.UID, byRef: map[members.Ref]*members.Syncer{}, splits: group.Spec.Policy != scalebridgev1.GroupPolicyObserve,
		joint: &joint{}, interests: sets.New[cache.ObjectName](),
	}
	same := old != nil && old.group == group.UID && old.splits == current.splits
	if same {
		current.joint = old.joint
	}
	for _, ref := range refsOf(group) {
		if same && old.byRef[ref] != nil {
			current.byRef[ref] = old.byRef[ref]
			delete(old.byRef, ref)
		} else if current.splits && ref.Cluster != "" {
			current.byRef[ref] = c.config.Clusters.StartReadySyncer(ctx, ref, notify)
		} else {
			current.byRef[ref] = c.config.Clusters.StartSyncer(ctx, ref, notify)
		}
	}
	c.stop(old)
	c.syncers[name] = current
	return current
}

func (c *Controller) stopSyncers(name cache.ObjectName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop(c.syncers[name])
	delete(c.syncers, name)
}

// stop also ends the interests. A sync sets its own again before it looks at the pods.
func (c *Controller) stop(s *syncers) {
	if s == nil {
		return
	}
	for _, syncer := range s.byRef {
		syncer.Stop()
	}
	for interest := range s.interests {
		c.interests.Set(interest, nil)
	}
}

// setDesired hands over the writes, and withdraws all earlier ones.
func (s *syncers) setDesired(writes map[members.Ref]write) {
	for ref, syncer := range s.byRef {
		if w, ok := writes[ref]; ok {
			syncer.SetDesired(w.over, w.replicas)
		} else {
			syncer.ClearDesired()
		}
	}
}
