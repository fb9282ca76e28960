package guarding

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"scalebridge.dev/scalebridge/pkg/autoscalers"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// Review is what the guard made of one write, during a rollout or its window.
type Review struct {
	// UID tells the object from a successor of the same name.
	UID      types.UID
	Phase    guard.Phase
	Decision guard.Decision
}

// Controller keeps status.rollout, by which the window and the debt outlast a restart, and the
// Guarding condition.
//
// A write can reach any replica of the server, so each replica publishes the writes that it has
// reviewed. Only the holder of the Lease follows the pods, pays debts and decides that something is over.
type Controller struct {
	guard   *Guard
	kinds   map[schema.GroupKind]*reconciler
	leading atomic.Bool
	answers answers
}

// NewController returns the Controller of a Guard. It serves no kind yet.
func NewController(g *Guard) *Controller {
	g.Status = &Controller{guard: g, answers: answers{utilcache.NewExpiring()}, kinds: map[schema.GroupKind]*reconciler{}}
	return g.Status
}

// Watch adds a kind. Call it before the informers start.
func (c *Controller) Watch(k Kind) error {
	r := newReconciler(c, k)
	c.kinds[k.kind.GroupKind()] = r
	if _, err := k.informer.AddEventHandler(r.loop.Handler()); err != nil {
		return fmt.Errorf("watching %s: %w", k.kind.Kind, err)
	}
	return nil
}

// Observe queues a review for publication. It does not block.
func (c *Controller) Observe(target autoscalers.Target, review Review) {
	if r := c.reconcilerOf(target); r != nil {
		r.publish(target.ObjectName, review)
	}
}

func (c *Controller) reconcilerOf(target autoscalers.Target) *reconciler {
	return c.kinds[target.GroupKind]
}

// Run works until ctx ends. Every replica calls it.
func (c *Controller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, r := range c.kinds {
		loops.Go(func() { r.run(ctx) })
	}
	loops.Wait()
}

// Lead adds the duties of the Lease's holder to those of Run, until ctx ends. The caches must have synced.
func (c *Controller) Lead(ctx context.Context) {
	c.leading.Store(true)
	defer c.leading.Store(false)
	for _, r := range c.kinds {
		r.queueAll()
	}
	<-ctx.Done()
}
