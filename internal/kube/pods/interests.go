package pods

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
)

// Interests tells a controller which of its objects select a pod that has changed.
type Interests struct {
	mu      sync.RWMutex
	byLabel map[label]map[string]labels.Selector
	filedAt map[cache.ObjectName]label
}

// NewInterests calls notify for each object whose selector matched, or now matches, a changed pod.
func (c *Cache) NewInterests(notify func(cache.ObjectName)) *Interests {
	i := &Interests{byLabel: map[label]map[string]labels.Selector{}, filedAt: map[cache.ObjectName]label{}}
	c.OnChange(func(pod *corev1.Pod) {
		i.mu.RLock()
		defer i.mu.RUnlock()
		for _, l := range labelsOf(pod) {
			for name, selector := range i.byLabel[l] {
				if selector.Matches(labels.Set(pod.Labels)) {
					notify(cache.NewObjectName(pod.Namespace, name))
				}
			}
		}
	})
	return i
}

// Set records an object's selector, or forgets the object if selector is nil. Call it before
// Select, so that no change falls between the two.
func (i *Interests) Set(object cache.ObjectName, selector labels.Selector) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if l, ok := i.filedAt[object]; ok {
		remove(i.byLabel, l, object.Name)
		delete(i.filedAt, object)
	}
	if selector != nil {
		l := narrowest(i.byLabel, object.Namespace, selector)
		put(i.byLabel, l, object.Name, selector)
		i.filedAt[object] = l
	}
}
