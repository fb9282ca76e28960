// Package watches watches a kind only in the namespaces that matter. Others' objects then cost
// neither memory nor traffic, at the price of one watch for each namespace.
package watches

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// MaxNamespaces is the most in which Get watches one kind separately. A watch takes about 100 KiB
// of resident memory, so beyond that one watch covers the cluster, with other people's objects.
const MaxNamespaces = 128

// Set has at most one watch for each kind and namespace. A user either calls Start and then Get, or
// only Hold, which needs no field but Open. K is whatever tells its kinds apart, and W is one watch.
type Set[K comparable, W any] struct {
	// Open begins a watch that lasts until ctx ends. It must not block.
	Open func(ctx context.Context, kind K, namespace string) W
	// InUse returns the namespaces whose watches stay, however long ago their last Get was.
	InUse func(ctx context.Context, kind K) sets.Set[string]
	// IdleTimeout is how long any other watch outlives its last Get.
	IdleTimeout time.Duration
	// HasSynced reports whether the cluster's watch can take over from those of the namespaces.
	HasSynced func(W) bool
	// Closed is told of a watch that is no longer used, or has been replaced.
	Closed func(kind K, namespace string, w W)

	mu      sync.Mutex
	running context.Context
	wake    chan struct{}
	byKind  map[K]map[string]*entry[W]
}

type entry[W any] struct {
	watch   W
	stop    context.CancelFunc
	lastGet time.Time
	holders int
}

// Start lets Get open watches, and closes those that are not needed once a period. They all end with
// ctx, after which Start can be called again. It does not block.
func (s *Set[K, W]) Start(ctx context.Context, period time.Duration) {
	wake := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.wake, s.byKind = ctx, wake, nil
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-wake:
			case <-time.After(period):
			}
			s.sweep(ctx)
		}
	}()
}

// Recheck says that InUse may have shrunk. It does not block.
func (s *Set[K, W]) Recheck() {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Lookup returns the watch that covers a namespace, if there is one.
func (s *Set[K, W]) Lookup(kind K, namespace string) (w W, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.covering(kind, namespace); e != nil {
		return e.watch, true
	}
	return w, false
}

// Get returns the watch that covers a namespace, which it opens if need be. It fails only before Start.
func (s *Set[K, W]) Get(ctx context.Context, kind K, namespace string) (w W, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return w, false
	}
	crowded := false
	if s.covering(kind, namespace) == nil {
		// InUse may ask the host.
		s.mu.Unlock()
		crowded = s.InUse(ctx, kind).Len() > MaxNamespaces
		s.mu.Lock()
	}
	e := s.covering(kind, namespace)
	if e == nil {
		if crowded || len(s.byKind[kind]) >= MaxNamespaces {
			namespace = metav1.NamespaceAll
		}
		e = s.open(s.running, kind, namespace)
	}
	e.lastGet = time.Now()
	return e.watch, true
}

// Hold returns the watch of this very namespace. It ends when all who hold it have called done.
func (s *Set[K, W]) Hold(kind K, namespace string) (_ W, done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.byKind[kind][namespace]
	if e == nil {
		e = s.open(context.Background(), kind, namespace)
	}
	e.holders++
	return e.watch, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if e.holders--; e.holders == 0 {
			s.close(kind, namespace)
		}
	}
}

func (s *Set[K, W]) covering(kind K, namespace string) *entry[W] {
	return cmp.Or(s.byKind[kind][namespace], s.byKind[kind][metav1.NamespaceAll])
}

func (s *Set[K, W]) open(ctx context.Context, kind K, namespace string) *entry[W] {
	if s.byKind == nil {
		s.byKind = map[K]map[string]*entry[W]{}
	}
	if s.byKind[kind] == nil {
		s.byKind[kind] = map[string]*entry[W]{}
	}
	ctx, stop := context.WithCancel(ctx)
	s.byKind[kind][namespace] = &entry[W]{watch: s.Open(ctx, kind, namespace), stop: stop}
	return s.byKind[kind][namespace]
}

func (s *Set[K, W]) close(kind K, namespace string) {
	s.byKind[kind][namespace].stop()
	if delete(s.byKind[kind], namespace); len(s.byKind[kind]) == 0 {
		delete(s.byKind, kind)
	}
}

func (s *Set[K, W]) sweep(ctx context.Context) {
	// A Get that is later than the call of InUse may be for a use that InUse has missed.
	idleSince := time.Now().Add(-s.IdleTimeout)
	s.mu.Lock()
	kinds := maps.Clone(s.byKind)
	s.mu.Unlock()
	for kind := range kinds {
		for namespace, w := range s.closeUnneeded(kind, s.InUse(ctx, kind), idleSince) {
			s.Closed(kind, namespace, w)
		}
	}
}

func (s *Set[K, W]) closeUnneeded(kind K, inUse sets.Set[string], idleSince time.Time) map[string]W {
	s.mu.Lock()
	defer s.mu.Unlock()
	closed, cluster := map[string]W{}, s.byKind[kind][metav1.NamespaceAll]
	replacing := cluster != nil && len(s.byKind[kind]) > 1 && s.HasSynced(cluster.watch)
	for namespace, e := range s.byKind[kind] {
		needed := inUse.Has(namespace) || e.lastGet.After(idleSince)
		if e == cluster {
			needed = needed || inUse.Len() > 0 || replacing
		} else if replacing {
			needed = false
		}
		if !needed {
			closed[namespace] = e.watch
			s.close(kind, namespace)
		}
	}
	return closed
}
