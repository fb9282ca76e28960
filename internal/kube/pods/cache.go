// Package pods caches the host cluster's pods, trimmed and indexed by label, so that selecting
// the pods of one workload costs the same however many others there are.
package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// ErrNotSynced is the answer until the first list has arrived: no pods yet is not zero pods.
var ErrNotSynced = errors.New("the server has not yet listed the pods")

// label is one label in one namespace. With no key it stands for the whole namespace.
type label struct{ namespace, key, value string }

// Cache answers label queries over pods. The pods are shared: callers must not change them.
type Cache struct {
	hasSynced func() bool
	// listed says why a namespace's pods are not indexed yet.
	listed func(ctx context.Context, namespace string) error

	// client-go's indexer would do, but it cannot tell the size of a set without copying it.
	mu        sync.RWMutex
	byLabel   map[label]map[string]*corev1.Pod
	listeners []func(*corev1.Pod)
}

func newCache() *Cache { return &Cache{byLabel: map[label]map[string]*corev1.Pod{}} }

// NewCache trims and indexes the pods of an informer that has not started yet.
func NewCache(pods coreinformers.PodInformer) (*Cache, error) {
	c := newCache()
	registration, err := c.index(pods.Informer(), newTrimmer())
	if err != nil {
		return nil, fmt.Errorf("watching pods: %w", err)
	}
	c.hasSynced = registration.HasSynced
	c.listed = func(context.Context, string) error {
		if !registration.HasSynced() {
			return ErrNotSynced
		}
		return nil
	}
	return c, nil
}

func (c *Cache) index(informer cache.SharedIndexInformer, trimmer trimmer) (cache.ResourceEventHandlerRegistration, error) {
	if err := informer.SetTransform(trimmer.trim); err != nil {
		return nil, err
	}
	return informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { c.replace(nil, obj.(*corev1.Pod)) },
		UpdateFunc: func(old, obj any) { c.replace(old.(*corev1.Pod), obj.(*corev1.Pod)) },
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if pod, ok := obj.(*corev1.Pod); ok {
				c.replace(pod, nil)
			}
		},
	})
}

// HasSynced reports whether the first list has been indexed.
func (c *Cache) HasSynced() bool { return c.hasSynced() }

// OnChange calls listener, once Select shows the change, with a pod as it was and as it is.
// The listener must not block.
func (c *Cache) OnChange(listener func(*corev1.Pod)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

// NoWait returns a context that has ended, for a caller of Select that cannot wait.
func NoWait(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

// Select returns the pods of a namespace that match selector, in no order. It waits briefly for the
// namespace's first list, unless ctx has ended. Pods that are listed are returned even then.
func (c *Cache) Select(ctx context.Context, namespace string, selector labels.Selector) ([]*corev1.Pod, error) {
	if err := c.listed(ctx, namespace); err != nil {
		return nil, err
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	var selected []*corev1.Pod
	for _, pod := range c.byLabel[narrowest(c.byLabel, namespace, selector)] {
		if selector.Matches(labels.Set(pod.Labels)) {
			selected = append(selected, pod)
		}
	}
	return selected, nil
}

func (c *Cache) replace(old, pod *corev1.Pod) {
	either := cmp.Or(pod, old)
	if either == nil {
		return
	}
	c.mu.Lock()
	// The last state of a deleted pod can have other labels than the one that was indexed.
	if indexed := c.byLabel[label{namespace: either.Namespace}][either.Name]; indexed != nil {
		old = indexed
		c.unfile(old)
	}
	if pod != nil {
		c.file(pod)
	}
	c.mu.Unlock()
	c.notify(old, pod)
}

func (c *Cache) notify(changed ...*corev1.Pod) {
	c.mu.RLock()
	listeners := c.listeners
	c.mu.RUnlock()
	for _, listener := range listeners {
		for _, pod := range changed {
			if pod != nil {
				listener(pod)
			}
		}
	}
}

func (c *Cache) file(pod *corev1.Pod) {
	for _, l := range labelsOf(pod) {
		put(c.byLabel, l, pod.Name, pod)
	}
}

func (c *Cache) unfile(pod *corev1.Pod) {
	for _, l := range labelsOf(pod) {
		remove(c.byLabel, l, pod.Name)
	}
}

func labelsOf(pod *corev1.Pod) []label {
	all := append(make([]label, 0, len(pod.Labels)+1), label{namespace: pod.Namespace})
	for key, value := range pod.Labels {
		all = append(all, label{pod.Namespace, key, value})
	}
	return all
}

// narrowest returns, of the labels that selector demands, the one with the fewest entries in
// index; or the whole namespace, if it demands none.
func narrowest[V any](index map[label]map[string]V, namespace string, selector labels.Selector) label {
	best := label{namespace: namespace}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		if values := r.ValuesUnsorted(); len(values) == 1 {
			if l := (label{namespace, r.Key(), values[0]}); best.key == "" || len(index[l]) < len(index[best]) {
				best = l
			}
		}
	}
	return best
}

func put[V any](index map[label]map[string]V, l label, name string, value V) {
	if index[l] == nil {
		index[l] = map[string]V{}
	}
	index[l][name] = value
}

func remove[V any](index map[label]map[string]V, l label, name string) {
	delete(index[l], name)
	if len(index[l]) == 0 {
		delete(index, l)
	}
}
