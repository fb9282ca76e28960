package targets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/kinds"
)

// The indexes of ScaleTargets, by what they name.
const (
	byKind    = "targetKind"
	byTarget  = "target"
	byProfile = "profile"
)

// sweepPeriod bounds how long the watch of a version that was withdrawn goes on trying.
const sweepPeriod = 10 * time.Second

func targetKey(kind schema.GroupKind, name cache.ObjectName) string {
	return kind.String() + "/" + name.String()
}

func (c *Client) follow(informers informers.Interface) error {
	index := func(key func(*scalebridgev1.ScaleTarget) string) cache.IndexFunc {
		return func(obj any) ([]string, error) { return []string{key(obj.(*scalebridgev1.ScaleTarget))}, nil }
	}
	scaleTargets := informers.ScaleTargets().Informer()
	c.named = scaleTargets.GetIndexer()
	err := scaleTargets.AddIndexers(cache.Indexers{
		byKind: index(func(t *scalebridgev1.ScaleTarget) string { return KindOf(t.Spec.TargetRef).GroupKind().String() }),
		byTarget: index(func(t *scalebridgev1.ScaleTarget) string {
			return targetKey(KindOf(t.Spec.TargetRef).GroupKind(), cache.NewObjectName(t.Namespace, t.Spec.TargetRef.Name))
		}),
		byProfile: index(func(t *scalebridgev1.ScaleTarget) string { return t.Spec.Profile }),
	})
	if err != nil {
		return fmt.Errorf("indexing ScaleTargets: %w", err)
	}

	_, targetsErr := scaleTargets.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) {
		select {
		case c.unnamed <- struct{}{}:
		default:
		}
	}})
	profileChanged := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			c.notify(byProfile, name.Name)
		}
	}
	_, profilesErr := informers.ScaleProfiles().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: profileChanged, UpdateFunc: func(_, obj any) { profileChanged(obj) }, DeleteFunc: profileChanged,
	})
	return errors.Join(targetsErr, profilesErr)
}

// OnChange calls listener for each ScaleTarget whose target or profile may have changed. The
// listener must not block.
func (c *Client) OnChange(listener func(cache.ObjectName)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

func (c *Client) notify(index, key string) {
	c.mu.RLock()
	listeners := c.listeners
	c.mu.RUnlock()
	// The only error is an unknown index.
	affected, _ := c.named.ByIndex(index, key)
	for _, target := range affected {
		for _, listener := range listeners {
			listener(cache.MetaObjectToName(target.(*scalebridgev1.ScaleTarget)))
		}
	}
}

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
