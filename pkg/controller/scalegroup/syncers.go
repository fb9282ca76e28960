package scalegroup

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/members"
)

// syncers are those of one group's members and its mirror. Only the group's sync uses them.
type syncers struct {
	group types.UID
	byRef map[members.Ref]*members.Syncer
}

// ensureSyncers starts and stops syncers until they are the ones that the spec calls for.
func (c *Controller) ensureSyncers(ctx context.Context, group *scalebridgev1.ScaleGroup) *syncers {
	name := cache.MetaObjectToName(group)
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.syncers[name]
	current := &syncers{group: group.UID, byRef: map[members.Ref]*members.Syncer{}}
	for _, ref := range refsOf(group) {
		if old != nil && old.group == group.UID && old.byRef[ref] != nil {
			current.byRef[ref] = old.byRef[ref]
			delete(old.byRef, ref)
		} else {
			current.byRef[ref] = c.config.Clusters.StartSyncer(ctx, ref, func() { c.loop.Add(name) })
		}
	}
	old.stop()
	c.syncers[name] = current
	return current
}

func (c *Controller) stopSyncers(name cache.ObjectName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.syncers[name].stop()
	delete(c.syncers, name)
}

func (s *syncers) stop() {
	if s == nil {
		return
	}
	for _, syncer := range s.byRef {
		syncer.Stop()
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
