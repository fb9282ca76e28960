// Package guarding keeps the rollout guard's part of the status of every kind: status.rollout,
// which lets the guard outlast a restart, and the Guarding condition.
//
// A write can reach any replica of the server, so each replica publishes the writes that it has
// reviewed. Only the holder of the Lease follows the pods and decides that something is over.
package guarding

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/autoscalers"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
	"scalebridge.dev/scalebridge/pkg/generated/informers/externalversions"
	"scalebridge.dev/scalebridge/pkg/pods"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// Config is what a Controller works with.
type Config struct {
	// DefaultMode is the mode of objects that name none.
	DefaultMode scalebridgev1.RolloutGuardMode
	// Window is how long the guard outlasts a rollout.
	Window time.Duration

	Client      versioned.Interface
	Informers   externalversions.SharedInformerFactory
	Pods        *pods.Cache
	Autoscalers *autoscalers.Index
}

// Review is what the guard made of one write, during a rollout or its window.
type Review struct {
	// UID tells the object from a successor of the same name.
	UID      types.UID
	Phase    guard.Phase
	Decision guard.Decision
}

// Controller serves all kinds.
type Controller struct {
	config  Config
	kinds   map[schema.GroupKind]*reconciler
	leading atomic.Bool
}

// New returns a Controller. Call it before the informers start.
func New(config Config) (*Controller, error) {
	c := &Controller{config: config, kinds: map[schema.GroupKind]*reconciler{}}
	for _, k := range []kind{deploymentConfigs(config), scaleTargets(config), scaleGroups(config)} {
		r := newReconciler(c, k)
		if _, err := k.informer.AddEventHandler(r.loop.Handler()); err != nil {
			return nil, fmt.Errorf("watching %s: %w", k.GroupKind, err)
		}
		c.kinds[k.GroupKind] = r
	}
	return c, nil
}

// Observe queues a review for publication. It does not block.
func (c *Controller) Observe(target autoscalers.Target, review Review) {
	if r, ok := c.kinds[target.GroupKind]; ok {
		r.observe(target.ObjectName, review)
	}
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
