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

	"scalebridge.dev/scalebridge/internal/kube/watches"
)

// ErrNotSynced is the answer until the first list has arrived: no pods yet is not zero pods.
var ErrNotSynced = errors.New("the server has not yet listed the pods")

// label is one label in one namespace. With no key it stands for the whole namespace.
type label struct{ namespace, key, value string }

// Cache answers label queries over pods. The pods are shared: callers must not change them.
type Cache struct {
	hasSynced func() bool
	// indexOf returns the index that has a namespace's pods, or says why none does yet.
	indexOf func(ctx context.Context, namespace string) (*index, error)

	mu        sync.RWMutex
	listeners []func(*corev1.Pod)
}

// index holds the pods of one informer. client-go's indexer would do, but it cannot tell the size
// of a set without copying it.
type index struct {
	synced cache.DoneChecker

	mu      sync.RWMutex
	byLabel map[label]map[string]*corev1.Pod
}

// NewCache trims and indexes the pods of an informer that has not started yet.
func NewCache(pods coreinformers.PodInformer) (*Cache, error) {
	c := &Cache{}
	all, err := c.newIndex(pods.Informer(), newTrimmer())
	c.hasSynced = all.hasSynced
	c.indexOf = func(context.Context, string) (*index, error) {
		if !all.hasSynced() {
			return nil, ErrNotSynced
		}
		return all, nil
	}
	return c, err
}

func (c *Cache) newIndex(informer cache.SharedIndexInformer, trimmer trimmer) (*index, error) {
	i := &index{byLabel: map[label]map[string]*corev1.Pod{}}
	registration, err := watches.OnChange(informer, func(old, pod *corev1.Pod) { c.notify(i.replace(old, pod), pod) })
	if err = errors.Join(err, informer.SetTransform(trimmer.trim)); err != nil {
		return nil, fmt.Errorf("watching pods: %w", err)
	}
	i.synced = registration.HasSyncedChecker()
	return i, nil
}

func (i *index) hasSynced() bool { return cache.IsDone(i.synced) }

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
	i, err := c.indexOf(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return i.matching(namespace, selector), nil
}

func (i *index) matching(namespace string, selector labels.Selector) (selected []*corev1.Pod) {
	i.mu.RLock()
	defer i.mu.RUnlock()
	for _, pod := range i.byLabel[narrowest(i.byLabel, namespace, selector)] {
		if selector.Matches(labels.Set(pod.Labels)) {
			selected = append(selected, pod)
		}
	}
	return selected
}

// replace returns the pod that was indexed. The last state of a deleted pod can have other labels than that.
func (i *index) replace(old, pod *corev1.Pod) (indexed *corev1.Pod) {
	either := cmp.Or(pod, old)
	i.mu.Lock()
	defer i.mu.Unlock()
	indexed = i.byLabel[label{namespace: either.Namespace}][either.Name]
	for _, l := range labelsOf(indexed) {
		remove(i.byLabel, l, either.Name)
	}
	for _, l := range labelsOf(pod) {
		put(i.byLabel, l, either.Name, pod)
	}
	return indexed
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

func labelsOf(pod *corev1.Pod) []label {
	if pod == nil {
		return nil
	}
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
