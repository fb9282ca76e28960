package scalegroup

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// jointPause follows a joint write. In it the members' syncers see the new counts, or a refusal cools down.
const jointPause = 2 * time.Second

// Targets writes through several ScaleTargets of one object in one patch, and records that as a user's write.
type Targets interface {
	WriteTogether(ctx context.Context, user string, counts map[*scalebridgev1.ScaleTarget]int32) error
}

// joint is the state of a group's writes to several components of one object.
type joint struct {
	mu   sync.Mutex
	busy bool
	// refused has the members whose last joint write failed.
	refused map[members.Ref]error
}

func (j *joint) errorOf(ref members.Ref) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.refused[ref]
}

// writeTogether takes out of writes those that start or stop several components of one object, and
// makes them in one patch. Some kinds demand that their roles be all at zero or none.
func (c *Controller) writeTogether(ctx context.Context, group cache.ObjectName, j *joint, writes map[members.Ref]write) {
	batches := c.batches(writes)
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(batches) == 0 {
		if len(j.refused) > 0 {
			c.loop.Add(group)
		}
		j.refused = nil
		return
	}
	if j.busy {
		return
	}
	j.busy = true
	go func() {
		refused := map[members.Ref]error{}
		for _, batch := range batches {
			if err := c.config.Targets.WriteTogether(ctx, members.FieldManager, batch.counts); err != nil {
				for ref, replicas := range batch.refs {
					refused[ref] = fmt.Errorf("cannot be scaled to %d: %w", replicas, err)
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(jointPause):
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.busy, j.refused = false, refused
		c.loop.Add(group)
	}()
}

// batch has the counts of one object, by member and by ScaleTarget.
type batch struct {
	refs   map[members.Ref]int32
	counts map[*scalebridgev1.ScaleTarget]int32
}

func (c *Controller) batches(writes map[members.Ref]write) (batches []batch) {
	byObject := map[members.Identity]batch{}
	for ref, w := range writes {
		id, _ := c.config.Identities.Of(ref)
		target, isTarget := c.config.Identities.ScaleTarget(ref)
		startsOrStops := (w.replicas == 0) != (w.over.Desired == 0)
		if object, isPart := id.Object(); isTarget && isPart && startsOrStops {
			if byObject[object].refs == nil {
				byObject[object] = batch{map[members.Ref]int32{}, map[*scalebridgev1.ScaleTarget]int32{}}
			}
			byObject[object].refs[ref], byObject[object].counts[target] = w.replicas, w.replicas
		}
	}
	for _, batch := range byObject {
		if len(batch.refs) > 1 {
			for ref := range batch.refs {
				delete(writes, ref)
			}
			batches = append(batches, batch)
		}
	}
	return batches
}
