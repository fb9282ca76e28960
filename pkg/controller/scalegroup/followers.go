package scalegroup

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/members"
)

// followers are those of one group's members and its mirror. Only the group's sync uses them.
type followers struct {
	group types.UID
	byRef map[members.Ref]*members.Follower
}

// follow starts and stops followers until they are the ones that the spec calls for.
func (c *Controller) follow(ctx context.Context, group *scalebridgev1.ScaleGroup) *followers {
	name := cache.MetaObjectToName(group)
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.followers[name]
	current := &followers{group: group.UID, byRef: map[members.Ref]*members.Follower{}}
	for _, ref := range refsOf(group) {
		if old != nil && old.group == group.UID && old.byRef[ref] != nil {
			current.byRef[ref] = old.byRef[ref]
			delete(old.byRef, ref)
		} else {
			current.byRef[ref] = c.config.Clusters.Follow(ctx, ref, func() { c.loop.Add(name) })
		}
	}
	old.stop()
	c.followers[name] = current
	return current
}

func (c *Controller) unfollow(name cache.ObjectName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.followers[name].stop()
	delete(c.followers, name)
}

func (f *followers) stop() {
	if f == nil {
		return
	}
	for _, follower := range f.byRef {
		follower.Stop()
	}
}

// want hands over the writes, and withdraws all earlier ones.
func (f *followers) want(writes map[members.Ref]write) {
	for ref, follower := range f.byRef {
		if w, ok := writes[ref]; ok {
			follower.Want(w.over, w.replicas)
		} else {
			follower.Leave()
		}
	}
}
