// Package loop is the work queue and the workers that every controller shares.
package loop

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// A failed object is tried again soon enough that the end of an outage is noticed in seconds.
const (
	firstRetry   = 10 * time.Millisecond
	longestRetry = 10 * time.Second
)

// workerTimeout is how long a Sync keeps its worker. After that it waits for something that hangs, and
// counts only against its own namespace, so that no number of such namespaces stops the rest.
const workerTimeout = 100 * time.Millisecond

// Sync brings one object to its desired state. After an error it is called again, with back-off.
type Sync func(ctx context.Context, name cache.ObjectName) error

// Loop calls a Sync for each queued object, never twice at once for the same one. Namespaces take
// turns, and none can hold up another. It lives as long as the process.
type Loop struct {
	name  string
	sync  Sync
	lanes *lanes
	queue workqueue.TypedRateLimitingInterface[cache.ObjectName]

	mu sync.Mutex
	// existing counts the informers that have each object. It is nil without a Handler.
	existing map[cache.ObjectName]int
	running  bool
}

// New returns a Loop whose metrics and log lines carry name. One namespace can use that many
// workers, and there are as many again for the others.
func New(name string, workers int, sync Sync) *Loop {
	lanes := newLanes(workers)
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[cache.ObjectName]{Name: name, Queue: lanes})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[cache.ObjectName]{Name: name, Queue: queue})
	return &Loop{
		name:  name,
		sync:  sync,
		lanes: lanes,
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](firstRetry, longestRetry),
			workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{DelayingQueue: delaying}),
	}
}

// Add queues an object.
func (l *Loop) Add(name cache.ObjectName) { l.AddAfter(name, 0) }

// AddAfter queues an object once delay has passed.
func (l *Loop) AddAfter(name cache.ObjectName, delay time.Duration) {
	l.mu.Lock()
	standingBy := !l.running && l.existing != nil
	l.mu.Unlock()
	switch {
	case standingBy:
	case delay > 0:
		l.queue.AddAfter(name, delay)
	default:
		l.queue.Add(name)
	}
}

// Handler queues each object that an informer reports as added, changed or deleted. A Loop that has
// a Handler queues nothing while another replica holds the Lease, since it would collect every name
// that ever was. Instead it starts each term with all the objects that exist.
func (l *Loop) Handler() cache.ResourceEventHandler {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.existing == nil {
		l.existing = map[cache.ObjectName]int{}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { l.observe(obj, 1) },
		UpdateFunc: func(_, obj any) { l.observe(obj, 0) },
		DeleteFunc: func(obj any) { l.observe(obj, -1) },
	}
}

func (l *Loop) observe(obj any, change int) {
	name, err := cache.DeletionHandlingObjectToName(obj)
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.existing[name] += change; l.existing[name] <= 0 {
		delete(l.existing, name)
	}
	if l.running {
		l.queue.Add(name)
	}
}

// setRunning also queues all objects at the end of a term, so that the next term lets the
// controller forget those that are deleted in between.
func (l *Loop) setRunning(running bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running = running
	for name := range l.existing {
		l.queue.Add(name)
	}
}

// Run works until ctx ends, and returns when no Sync is running. It can be called again for the
// next term of the Lease.
func (l *Loop) Run(ctx context.Context) {
	l.setRunning(true)
	defer l.setRunning(false)
	var syncs sync.WaitGroup
	defer syncs.Wait()

	workers := semaphore.NewWeighted(2 * int64(l.lanes.share))
	for workers.Acquire(ctx, 1) == nil {
		// To wait in the queue's Get would outlast the term.
		for l.queue.Len() == 0 {
			select {
			case <-l.lanes.opened:
			case <-ctx.Done():
				return
			}
		}
		name, _ := l.queue.Get()
		syncs.Go(func() {
			freeWorker := sync.OnceFunc(func() { workers.Release(1) })
			defer freeWorker()
			defer time.AfterFunc(workerTimeout, freeWorker).Stop()
			l.process(ctx, name)
		})
	}
}

// ShutDown ends the queue of a Loop that will not be run again.
func (l *Loop) ShutDown() { l.queue.ShutDown() }

func (l *Loop) process(ctx context.Context, name cache.ObjectName) {
	defer l.lanes.finish(name)
	defer l.queue.Done(name)
	err := l.sync(ctx, name)
	if err == nil {
		l.queue.Forget(name)
		return
	}
	// A conflict only says that a cache was behind.
	if !apierrors.IsConflict(err) && ctx.Err() == nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Sync failed", "controller", l.name, "object", name)
	}
	l.queue.AddRateLimited(name)
}
