package pods

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/watches"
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

// Demand is what a Cache needs in order to watch only the namespaces that matter.
type Demand struct {
	Host kubernetes.Interface
	// InUse returns the namespaces to keep listed, whether or not anyone selects from them.
	InUse func() []string
	// Explain adds the remedy to the failure of a list.
	Explain func(error) error
}

type onDemand struct {
	Demand
	cache   *Cache
	trimmer trimmer
	lists   chan struct{}
	watches watches.Set[struct{}, *podWatch]
	// warm is set once each namespace that was in use at the start has been listed, or refused.
	warm atomic.Bool
}

type podWatch struct {
	*index
	started time.Time
	// settled ends with the first list, the first failure or the watch.
	settled context.Context
	failure atomic.Pointer[error]
}

// NewCacheOnDemand returns a Cache that watches a namespace from the first Select on, until that is
// idle and not in use. It answers nothing before run is called, which watches until ctx ends.
func NewCacheOnDemand(demand Demand) (c *Cache, run func(ctx context.Context)) {
	d := &onDemand{Demand: demand, trimmer: newTrimmer(), lists: make(chan struct{}, concurrentLists)}
	d.cache = &Cache{hasSynced: d.warm.Load, indexOf: d.indexOf}
	d.watches = watches.Set[struct{}, *podWatch]{
		Open: d.open, IdleTimeout: idleLifetime, HasSynced: (*podWatch).hasSynced, Closed: d.closed,
		InUse: func(context.Context, struct{}) sets.Set[string] { return sets.New(d.InUse()...) },
	}
	return d.cache, d.run
}

func (d *onDemand) run(ctx context.Context) {
	d.watches.Start(ctx, sweepPeriod)
	for _, w := range d.watchInUse(ctx) {
		<-w.settled.Done()
	}
	d.warm.Store(true)
	wait.UntilWithContext(ctx, func(ctx context.Context) { d.watchInUse(ctx) }, sweepPeriod)
}

func (d *onDemand) watchInUse(ctx context.Context) (all []*podWatch) {
	for _, namespace := range d.InUse() {
		w, _ := d.watches.Get(ctx, struct{}{}, namespace)
		all = append(all, w)
	}
	return all
}

func (d *onDemand) indexOf(ctx context.Context, namespace string) (*index, error) {
	w, running := d.watches.Get(ctx, struct{}{}, namespace)
	if !running {
		return nil, ErrNotSynced
	}
	if !w.hasSynced() {
		select {
		case <-w.settled.Done():
		case <-ctx.Done():
		case <-time.After(firstListWait - time.Since(w.started)):
		}
		// It may have given way to the cluster's.
		w, _ = d.watches.Get(ctx, struct{}{}, namespace)
	}
	if w.hasSynced() {
		return w.index, nil
	}
	if failure := w.failure.Load(); failure != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSynced, *failure)
	}
	return nil, ErrNotSynced
}

func (d *onDemand) open(ctx context.Context, _ struct{}, namespace string) *podWatch {
	informer := coreinformers.NewPodInformer(d.Host, namespace, 0, nil)
	settled, settle := context.WithCancel(ctx)
	w := &podWatch{started: time.Now(), settled: settled}
	// None of this fails on an informer that has not started.
	w.index, _ = d.cache.newIndex(informer, d.trimmer)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		err = d.Explain(err)
		w.failure.Store(&err)
		settle()
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	})
	go func() {
		defer settle()
		d.lists <- struct{}{}
		go informer.RunWithContext(ctx)
		cache.WaitFor(settled, "", w.synced)
		<-d.lists
	}()
	return w
}

// closed tells of the pods of a namespace that the cluster's watch has taken over, since its own may
// have been behind. Those of an idle namespace have not gone, so nobody is told.
func (d *onDemand) closed(kind struct{}, namespace string, own *podWatch) {
	if cluster, replaced := d.watches.Lookup(kind, namespace); replaced {
		d.cache.notify(append(own.matching(namespace, labels.Everything()), cluster.matching(namespace, labels.Everything())...)...)
	}
}
