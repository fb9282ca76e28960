// Package loop is the work queue and the workers that every controller shares.
package loop

import (
	"context"
	"sync"
	"time"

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

// Sync brings one object to its desired state. After an error it is called again, with back-off.
type Sync func(ctx context.Context, name cache.ObjectName) error

// Loop calls a Sync for each queued object, never twice at once for the same one. It lives as
// long as the process, and keeps its queue while another replica holds the Lease.
type Loop struct {
	name    string
	workers int
	sync    Sync
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]
	next    chan cache.ObjectName
	pump    sync.Once
}

// New returns a Loop whose metrics and log lines carry name.
func New(name string, workers int, sync Sync) *Loop {
	return &Loop{
		name:    name,
		workers: workers,
		sync:    sync,
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](firstRetry, longestRetry),
			workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: name}),
		next: make(chan cache.ObjectName),
	}
}

// Add queues an object.
func (l *Loop) Add(name cache.ObjectName) { l.queue.Add(name) }

// AddAfter queues an object once delay has passed.
func (l *Loop) AddAfter(name cache.ObjectName, delay time.Duration) { l.queue.AddAfter(name, delay) }

// Handler queues each object that an informer reports as added, changed or deleted.
func (l *Loop) Handler() cache.ResourceEventHandler {
	add := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			l.Add(name)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, obj any) { add(obj) }, DeleteFunc: add}
}

// Run works until ctx ends, and returns when no Sync is running. It can be called again for the
// next term of the Lease.
func (l *Loop) Run(ctx context.Context) {
	// A worker that waited in the queue's Get could not be stopped without shutting the queue down.
	l.pump.Do(func() {
		go func() {
			for {
				name, _ := l.queue.Get()
				l.next <- name
			}
		}()
	})
	var workers sync.WaitGroup
	for range l.workers {
		workers.Go(func() {
			for ctx.Err() == nil {
				select {
				case name := <-l.next:
					l.process(ctx, name)
				case <-ctx.Done():
				}
			}
		})
	}
	workers.Wait()
}

func (l *Loop) process(ctx context.Context, name cache.ObjectName) {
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
