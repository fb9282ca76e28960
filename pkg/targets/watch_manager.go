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

// scope is what one watch covers. It is a namespace, so that the objects of those without a ScaleTarget cost nothing.
type scope struct {
	resource  schema.GroupVersionResource
	namespace string
}

// watchOf returns the watch of a scope, which it starts if need be. It is nil before Run.
func (c *Client) watchOf(kind schema.GroupKind, in scope) *kindWatch {
	c.mu.RLock()
	w := c.watches[in]
	c.mu.RUnlock()
	if w != nil {
		return w
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watches[in] == nil && c.running != nil {
		c.watches[in] = startWatch(c.running, c.host.Resource(in.resource).Namespace(in.namespace), kind,
			func(name cache.ObjectName) { c.notify(byTarget, targetKey(kind, name)) },
			func() { c.notify(byKind, kindKey(kind, in.namespace)) })
	}
	return c.watches[in]
}

func (c *Client) sweep(ctx context.Context) {
	c.mu.RLock()
	watches := maps.Clone(c.watches)
	c.mu.RUnlock()
	for in, w := range watches {
		if c.needed(ctx, w.kind, in) {
			continue
		}
		c.mu.Lock()
		delete(c.watches, in)
		c.mu.Unlock()
		w.stop()
		// A ScaleTarget that is too new for the informer may have started the watch.
		c.notify(byKind, kindKey(w.kind, in.namespace))
	}
}

func (c *Client) needed(ctx context.Context, kind schema.GroupKind, in scope) bool {
	scaleTargets, _ := c.named.ByIndex(byKind, kindKey(kind, in.namespace))
	for _, target := range scaleTargets {
		served, err := c.kinds.Resolve(ctx, KindOf(target.(*scalebridgev1.ScaleTarget).Spec.TargetRef))
		if served.Resource == in.resource || (err != nil && !errors.Is(err, kinds.ErrNotInstalled)) {
			return true
		}
	}
	return false
}
