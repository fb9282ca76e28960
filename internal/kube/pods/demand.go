package pods

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/watchlimit"
)

const (
	// firstListWait is how long a Select waits for a namespace that it is the first to ask about.
	firstListWait = 3 * time.Second
	// idleLifetime is how long a namespace that is not in use outlives its last Select.
	idleLifetime = time.Minute
	sweepPeriod  = time.Second
	// concurrentLists spares the host a burst at start-up.
	concurrentLists = 8
)

// Demand is what a Cache needs in order to watch only the namespaces that matter. Others' pods then
// cost neither memory nor traffic, at the price of one watch for each namespace. Once those are
// too many, one watch of the cluster takes their place for good.
type Demand struct {
	Host kubernetes.Interface
	// InUse returns the namespaces to keep listed, whether or not anyone selects from them.
	InUse func() []string
	// Explain adds the remedy to the failure of a list.
	Explain func(error) error
}

// NewCacheOnDemand returns a Cache that watches a namespace from the first Select on, until that is
// idle and not in use. It answers nothing before run is called, which watches until ctx ends.
func NewCacheOnDemand(demand Demand) (c *Cache, run func(ctx context.Context)) {
	c = newCache()
	w := &watches{Demand: demand, cache: c, trimmer: newTrimmer(), lists: make(chan struct{}, concurrentLists), byNamespace: map[string]*namespaceWatch{}}
	c.hasSynced, c.listed = w.warm.Load, w.listed
	return c, w.run
}

type watches struct {
	Demand
	cache   *Cache
	trimmer trimmer
	lists   chan struct{}
	// warm is set once each namespace that was in use at the start has been listed, or refused.
	warm atomic.Bool

	mu          sync.Mutex
	running     context.Context
	byNamespace map[string]*namespaceWatch
	// everywhere answers for the namespaces that have no watch of their own, once it exists.
	everywhere *namespaceWatch
}

type namespaceWatch struct {
	// stop returns once the last event has been indexed.
	stop  func()
	store cache.Store
	// synced is closed by the first list, and failed by the first failure.
	synced, failed   chan struct{}
	stopped          <-chan struct{}
	failure          atomic.Pointer[error]
	started, lastUse time.Time
}

func (w *watches) run(ctx context.Context) {
	inUse := sets.New(w.InUse()...)
	w.mu.Lock()
	if w.running = ctx; inUse.Len() > watchlimit.Namespaces {
		w.everywhere = w.start(metav1.NamespaceAll)
	}
	w.mu.Unlock()
	var first []*namespaceWatch
	for namespace := range inUse {
		first = append(first, w.use(namespace))
	}
	for _, n := range first {
		n.settle(ctx)
	}
	w.warm.Store(true)
	wait.UntilWithContext(ctx, func(context.Context) { w.sweep() }, sweepPeriod)
}

func (w *watches) listed(ctx context.Context, namespace string) error {
	n := w.use(namespace)
	if n == nil {
		return ErrNotSynced
	}
	if !n.hasSynced() {
		ctx, cancel := context.WithDeadline(ctx, n.started.Add(firstListWait))
		defer cancel()
		n.settle(ctx)
		// It may have given way to the cluster's.
		n = w.use(namespace)
	}
	switch failure := n.failure.Load(); {
	case n.hasSynced():
		return nil
	case failure != nil:
		return fmt.Errorf("%w: %w", ErrNotSynced, *failure)
	default:
		return ErrNotSynced
	}
}

// use returns the watch of a namespace, which it starts if need be. It is nil before run.
func (w *watches) use(namespace string) *namespaceWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := cmp.Or(w.byNamespace[namespace], w.everywhere)
	switch {
	case w.running == nil:
		return nil
	case n != nil:
	case len(w.byNamespace) < watchlimit.Namespaces:
		n = w.start(namespace)
		w.byNamespace[namespace] = n
	default:
		n = w.start(metav1.NamespaceAll)
		w.everywhere = n
	}
	n.lastUse = time.Now()
	return n
}

func (w *watches) start(namespace string) *namespaceWatch {
	ctx, cancel := context.WithCancel(w.running)
	var running sync.WaitGroup
	informer := coreinformers.NewPodInformer(w.Host, namespace, 0, nil)
	n := &namespaceWatch{
		stop: func() { cancel(); running.Wait() }, store: informer.GetStore(),
		synced: make(chan struct{}), failed: make(chan struct{}), stopped: ctx.Done(), started: time.Now(),
	}

	// None of this fails on an informer that has not started.
	registration, _ := w.cache.index(informer, w.trimmer)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		err = w.Explain(err)
		if n.failure.Swap(&err) == nil {
			close(n.failed)
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	})

	running.Go(func() {
		select {
		case w.lists <- struct{}{}:
		case <-ctx.Done():
			return
		}
		running.Go(func() { informer.RunWithContext(ctx) })
		running.Go(func() {
			if cache.WaitFor(ctx, "", registration.HasSyncedChecker()) {
				close(n.synced)
			}
		})
		n.settle(ctx)
		<-w.lists
	})
	return n
}

func (w *watches) sweep() {
	w.mu.Lock()
	everywhere := w.everywhere
	w.mu.Unlock()
	switch {
	case everywhere == nil:
		w.followUse()
	case everywhere.hasSynced():
		w.handOver(everywhere)
	}
}

// followUse watches the namespaces that are in use, and drops those that are idle.
func (w *watches) followUse() {
	for _, namespace := range w.InUse() {
		w.use(namespace)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// The cluster's watch may have started just now, and would not bring forgotten pods back.
	if w.everywhere != nil {
		return
	}
	for namespace, n := range w.byNamespace {
		if time.Since(n.lastUse) > idleLifetime {
			n.stop()
			w.cache.forget(namespace)
			delete(w.byNamespace, namespace)
		}
	}
}

// handOver ends the namespaces' own watches, if there are any left.
func (w *watches) handOver(everywhere *namespaceWatch) {
	w.mu.Lock()
	replaced := w.byNamespace
	w.byNamespace = nil
	w.mu.Unlock()
	if len(replaced) == 0 {
		return
	}
	for _, n := range replaced {
		n.stop()
	}
	w.cache.adopt(everywhere.store, sets.KeySet(replaced))
}

func (n *namespaceWatch) hasSynced() bool {
	select {
	case <-n.synced:
		return true
	default:
		return false
	}
}

// settle waits until the first list has arrived or failed.
func (n *namespaceWatch) settle(ctx context.Context) {
	select {
	case <-n.synced:
	case <-n.failed:
	case <-n.stopped:
	case <-ctx.Done():
	}
}

// forget drops a namespace's pods, and tells no listener: they have not gone.
func (c *Cache) forget(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range c.byLabel[label{namespace: namespace}] {
		c.unfile(pod)
	}
}

// adopt has the namespaces hold what store does. Two watches have fed them, each at its own pace.
func (c *Cache) adopt(store cache.Store, namespaces sets.Set[string]) {
	var changed []*corev1.Pod
	c.mu.Lock()
	for namespace := range namespaces {
		for _, pod := range c.byLabel[label{namespace: namespace}] {
			c.unfile(pod)
			changed = append(changed, pod)
		}
	}
	for _, obj := range store.List() {
		if pod := obj.(*corev1.Pod); namespaces.Has(pod.Namespace) {
			c.file(pod)
			changed = append(changed, pod)
		}
	}
	c.mu.Unlock()
	c.notify(changed...)
}
