package scalegroup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// jointPause follows a joint write. In it the members' syncers see the new counts, or a refusal cools down.
const jointPause = 2 * time.Second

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
			if err := c.writeBatch(ctx, batch); err != nil {
				for ref, part := range batch {
					refused[ref] = fmt.Errorf("cannot be scaled to %d: %w", part.Replicas, err)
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

func (c *Controller) batches(writes map[members.Ref]write) (batches []map[members.Ref]targets.Part) {
	byObject := map[members.Identity]map[members.Ref]targets.Part{}
	for ref, w := range writes {
		id, _ := c.config.Identities.Of(ref)
		target, isTarget := c.config.Identities.ScaleTarget(ref)
		if object, isPart := id.Object(); isTarget && isPart && c.config.Targets != nil && (w.replicas == 0) != (w.over.Desired == 0) {
			if byObject[object] == nil {
				byObject[object] = map[members.Ref]targets.Part{}
			}
			byObject[object][ref] = targets.Part{Target: target, Replicas: w.replicas}
		}
	}
	for _, batch := range byObject {
		if len(batch) > 1 {
			maps.DeleteFunc(writes, func(ref members.Ref, _ write) bool { return batch[ref].Target != nil })
			batches = append(batches, batch)
		}
	}
	return batches
}

func (c *Controller) writeBatch(ctx context.Context, batch map[members.Ref]targets.Part) error {
	parts := slices.SortedFunc(maps.Values(batch), func(a, b targets.Part) int { return strings.Compare(a.Target.Name, b.Target.Name) })
	turn, err := c.config.Targets.TakeTurn(ctx, parts[0].Target)
	if err != nil {
		return err
	}
	defer turn.End()
	before, err := c.config.Targets.UpdateTogether(ctx, parts)
	if err != nil {
		return err
	}
	for i, part := range parts {
		change := &scalebridgev1.ScaleChange{
			Time: metav1.Now().Rfc3339Copy(), User: members.FieldManager, Reason: scalebridgev1.ScaleReasonRequested,
			From: before[i].Replicas, To: before[i].Limits.RoundUp(part.Replicas), Requested: part.Replicas,
		}
		if err := turn.Record(ctx, before[i], *c.config.TargetStatus, targetstatus.Write{Change: change}); err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot record a change of a count", "scaleTarget", cache.MetaObjectToName(part.Target))
		}
	}
	return nil
}
