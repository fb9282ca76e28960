package targets

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/watchlimit"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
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

// scope is what one watch covers. It is a namespace, so that the objects of those without a
// ScaleTarget cost nothing, or all of them if too many have one.
type scope struct {
	resource  schema.GroupVersionResource
	namespace string
}

func (s scope) everywhere() scope { return scope{s.resource, metav1.NamespaceAll} }

// watchOf returns the watch that covers a scope, which it starts if need be. It is nil before Run.
func (c *Client) watchOf(kind schema.GroupKind, in scope) *kindWatch {
	covering := func() *kindWatch { return cmp.Or(c.watches[in.everywhere()], c.watches[in]) }
	c.mu.RLock()
	w := covering()
	c.mu.RUnlock()
	if w != nil {
		return w
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if covering() == nil && c.running != nil {
		if c.namespacesWith(kind) > watchlimit.Namespaces {
			in = in.everywhere()
		}
		c.watches[in] = startWatch(c.running, c.host.Resource(in.resource).Namespace(in.namespace), kind,
			func(name cache.ObjectName) { c.notify(byTarget, targetKey(kind, name)) },
			func() { c.notify(byKind, kindKey(kind, in.namespace)) })
	}
	return covering()
}

// namespacesWith counts those that have a ScaleTarget for a kind.
func (c *Client) namespacesWith(kind schema.GroupKind) (n int) {
	for _, key := range c.named.ListIndexFuncValues(byKind) {
		if namespace, ok := strings.CutPrefix(key, kindKey(kind, metav1.NamespaceAll)); ok && namespace != "" {
			n++
		}
	}
	return n
}

func (c *Client) sweep(ctx context.Context) {
	c.mu.RLock()
	watches := maps.Clone(c.watches)
	c.mu.RUnlock()
	for in, w := range watches {
		if covered := in != in.everywhere() && watches[in.everywhere()] != nil; !covered && c.needed(ctx, w.kind, in) {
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
