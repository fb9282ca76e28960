package targets

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/kinds"
)

// sweepPeriod bounds how long the watch of a version that was withdrawn goes on trying.
const sweepPeriod = 10 * time.Second

// Run lets reads start watches, and stops each watch that no ScaleTarget needs, until ctx ends.
func (c *Client) Run(ctx context.Context) {
	c.mu.Lock()
	c.running = ctx
	c.mu.Unlock()

	ticker := time.NewTicker(sweepPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-c.unnamed:
		}
		c.sweep(ctx)
	}
}

// watchOf returns the watch of a resource, which it starts if need be. It is nil before Run.
func (c *Client) watchOf(kind schema.GroupKind, resource schema.GroupVersionResource) *kindWatch {
	c.mu.RLock()
	w := c.watches[resource]
	c.mu.RUnlock()
	if w != nil {
		return w
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watches[resource] == nil && c.running != nil {
		c.watches[resource] = startWatch(c.running, c.host.Resource(resource), kind,
			func(name cache.ObjectName) { c.notify(byTarget, targetKey(kind, name)) },
			func() { c.notify(byKind, kind.String()) })
	}
	return c.watches[resource]
}

func (c *Client) sweep(ctx context.Context) {
	c.mu.RLock()
	watches := maps.Clone(c.watches)
	c.mu.RUnlock()
	for resource, w := range watches {
		if c.needed(ctx, w.kind, resource) {
			continue
		}
		c.mu.Lock()
		delete(c.watches, resource)
		c.mu.Unlock()
		w.stop()
		// A ScaleTarget that is too new for the informer may have started the watch.
		c.notify(byKind, w.kind.String())
	}
}

func (c *Client) needed(ctx context.Context, kind schema.GroupKind, resource schema.GroupVersionResource) bool {
	scaleTargets, _ := c.named.ByIndex(byKind, kind.String())
	for _, target := range scaleTargets {
		served, err := c.kinds.Resolve(ctx, KindOf(target.(*scalebridgev1.ScaleTarget).Spec.TargetRef))
		if served.Resource == resource || (err != nil && !errors.Is(err, kinds.ErrNotInstalled)) {
			return true
		}
	}
	return false
}
