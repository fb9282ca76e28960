package guard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Review is what the guard made of one write, during a rollout or its window.
type Review struct {
	// UID tells the object from a successor of the same name.
	UID      types.UID
	Phase    rules.Phase
	Decision rules.Decision

	// subject is all that is known of a workload that has no record yet.
	subject *subject.Subject
	// change, if set, takes the place of a decision. It is for a record's history.
	change *scalebridgev1.ScaleChange
}

// Controller keeps status.rollout, by which the window and the debt outlast a restart, and the
// Guarding condition.
//
// A write can reach any replica of the server, so each replica publishes the writes that it has
// reviewed. Only the holder of the Lease follows the pods, pays debts and decides that something is over.
type Controller struct {
	guard *Guard
	kinds map[schema.GroupKind]*reconciler
	// inPlace serves every other kind.
	inPlace *reconciler
	leading atomic.Bool
	answers answers
}

// NewController returns the Controller of a Guard. It serves no kind yet.
func NewController(g *Guard) *Controller {
	g.Status = &Controller{guard: g, answers: newAnswers(), kinds: map[schema.GroupKind]*reconciler{}}
	return g.Status
}

// Watch adds a kind. Call it before the informers start.
func (c *Controller) Watch(k Kind) error {
	r := newReconciler(c, k, func(obj any) cache.ObjectName { return cache.MetaObjectToName(obj.(metav1.Object)) })
	c.kinds[k.kind.GroupKind()] = r
	if _, err := k.informer.AddEventHandler(r.loop.Handler()); err != nil {
		return fmt.Errorf("watching %s: %w", k.kind.Kind, err)
	}
	return nil
}

func (c *Controller) watchInPlace(rs *records) error {
	r := newReconciler(c, Kind{kind: schema.GroupVersionKind{Kind: "InPlace"}, informer: rs.informer, load: rs.load, scale: rs.scale}, rs.nameOf)
	c.inPlace = r
	// The leader comes back to each record by itself, and so notices that one has gone.
	_, err := rs.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) { r.loop.Add(r.nameOf(obj)) }})
	return err
}

// Observe queues a review for publication. It does not block.
func (c *Controller) Observe(target autoscalers.Target, review Review) {
	switch r := c.reconcilerOf(target); {
	case c.serves(target):
		r.publish(target.ObjectName, review)
	case r != nil && review.subject != nil:
		r.publish(recordName(target), review)
	}
}

func (c *Controller) serves(target autoscalers.Target) bool { return c.kinds[target.GroupKind] != nil }

func (c *Controller) reconcilerOf(target autoscalers.Target) *reconciler {
	return cmp.Or(c.kinds[target.GroupKind], c.inPlace)
}

func (c *Controller) reconcilers() []*reconciler {
	all := slices.Collect(maps.Values(c.kinds))
	if c.inPlace != nil {
		all = append(all, c.inPlace)
	}
	return all
}

// Run works until ctx ends. Every replica calls it.
func (c *Controller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, r := range c.reconcilers() {
		loops.Go(func() { r.run(ctx) })
	}
	loops.Wait()
}

// Lead adds the duties of the Lease's holder to those of Run, until ctx ends. The caches must have synced.
func (c *Controller) Lead(ctx context.Context) {
	c.leading.Store(true)
	defer c.leading.Store(false)
	for _, r := range c.reconcilers() {
		r.queueAll()
	}
	<-ctx.Done()
}
