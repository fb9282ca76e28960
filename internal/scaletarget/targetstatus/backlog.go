package targetstatus

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/scale/history"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// MaxDelay is how long a record gives way to further writes.
const MaxDelay = 15 * time.Second

const (
	// Writes beyond this rate a second are a burst. A lone write waits for its record, which takes
	// milliseconds, so that its author finds it in the history, or is warned.
	calmRate, calmBurst = 5, 20
	// lull is the pause that ends a burst.
	lull = 100 * time.Millisecond

	backlogWorkers        = 8
	firstRetry, lastRetry = 100 * time.Millisecond, 10 * time.Second
	// closeTimeout is how long a server that stops waits for an etcd that does not answer.
	closeTimeout, closingRetry = 15 * time.Second, time.Second
)

// Backlog holds records back while writes come in a burst, as when many HPAs scale up at once, since
// the counts are what is urgent. Then it stores all that a ScaleTarget has gathered in one update.
type Backlog struct {
	status Writer
	calm   *rate.Limiter
	// queue has the keys of waiting, oldest first.
	queue   workqueue.TypedRateLimitingInterface[types.UID]
	workers sync.WaitGroup
	closing chan struct{}
	abandon context.CancelFunc

	mu      sync.Mutex
	waiting map[types.UID]*gathered
	latest  time.Time
}

// gathered are the writes to one ScaleTarget, oldest first.
type gathered struct {
	// target has only what names it.
	target *scalebridgev1.ScaleTarget
	writes []Write
	since  time.Time
}

// NewBacklog returns a Backlog that works until Close.
func NewBacklog(status Writer) *Backlog {
	b := &Backlog{
		status: status, calm: rate.NewLimiter(calmRate, calmBurst), closing: make(chan struct{}), waiting: map[types.UID]*gathered{},
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](firstRetry, lastRetry),
			workqueue.TypedRateLimitingQueueConfig[types.UID]{Name: "scaletarget-history"}),
	}
	var ctx context.Context
	ctx, b.abandon = context.WithCancel(context.Background())
	for range backlogWorkers {
		b.workers.Go(func() {
			for uid, done := b.queue.Get(); !done; uid, done = b.queue.Get() {
				b.process(ctx, uid)
			}
		})
	}
	return b
}

// Defer takes a write that has a Change, and nothing else to store. If it returns false, the
// caller is to record the write itself. target is as Show returned it before the write.
func (b *Backlog) Defer(target *scalebridgev1.ScaleTarget, write Write) bool {
	if _, err := resourceversion.CompareResourceVersion(write.Change.TargetVersion, write.Change.TargetVersion); err != nil {
		// Nothing would tell a late record from a newer one.
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	g := b.waiting[target.UID]
	if b.closed() || g == nil && b.calm.Allow() {
		return false
	}
	b.latest = time.Now()
	if g == nil {
		name := metav1.ObjectMeta{Namespace: target.Namespace, Name: target.Name, UID: target.UID}
		g = &gathered{target: &scalebridgev1.ScaleTarget{ObjectMeta: name}, since: b.latest}
		b.waiting[target.UID] = g
		b.queue.Add(target.UID)
	}
	// Others may be reading the old slice.
	g.writes = append(slices.Clip(g.writes), write.madeOn(&target.Status))
	if len(g.writes) > history.Length {
		g.writes[1].lastWritten = g.writes[0].lastWritten
		g.writes = g.writes[1:]
	}
	return true
}

// Show returns a ScaleTarget as it will be once its records are stored. It is safe to store that.
func (b *Backlog) Show(target *scalebridgev1.ScaleTarget) *scalebridgev1.ScaleTarget {
	writes := b.gathered(target.UID).writes
	if len(writes) == 0 {
		return target
	}
	shown := *target
	for _, write := range writes {
		write.recordIn(&shown.Status)
	}
	return &shown
}

// Close stores all records, and takes no more.
func (b *Backlog) Close() {
	b.mu.Lock()
	if !b.closed() {
		close(b.closing)
	}
	for uid := range b.waiting {
		// It may be waiting for a retry, or for its next turn.
		b.queue.Add(uid)
	}
	b.mu.Unlock()
	b.queue.ShutDown()
	defer b.abandon()
	defer time.AfterFunc(closeTimeout, b.abandon).Stop()
	b.workers.Wait()
}

func (b *Backlog) closed() bool {
	select {
	case <-b.closing:
		return true
	default:
		return false
	}
}

// gathered returns a copy, which is empty if nothing waits.
func (b *Backlog) gathered(uid types.UID) gathered {
	b.mu.Lock()
	defer b.mu.Unlock()
	if g := b.waiting[uid]; g != nil {
		return *g
	}
	return gathered{}
}

func (b *Backlog) process(ctx context.Context, uid types.UID) {
	defer b.queue.Done(uid)
	b.giveWay(b.gathered(uid).since)
	g, began := b.gathered(uid), time.Now()
	if len(g.writes) == 0 {
		return
	}
	for !b.store(ctx, g) {
		if !b.closed() {
			b.queue.AddRateLimited(uid)
			return
		}
		// The queue takes no more.
		select {
		case <-time.After(closingRetry):
		case <-ctx.Done():
			return
		}
	}
	b.queue.Forget(uid)

	b.mu.Lock()
	defer b.mu.Unlock()
	rest, last := b.waiting[uid], g.writes[len(g.writes)-1].Change
	rest.writes = rest.writes[slices.IndexFunc(rest.writes, func(w Write) bool { return w.Change == last })+1:]
	if rest.since = began; len(rest.writes) == 0 {
		delete(b.waiting, uid)
	} else {
		b.queue.Add(uid)
	}
}

// store reports whether the writes need no further attempt.
func (b *Backlog) store(ctx context.Context, g gathered) bool {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	err := b.status(ctx, g.target, func(latest *scalebridgev1.ScaleTarget) error {
		for _, write := range g.writes {
			write.recordIn(&latest.Status)
		}
		return nil
	})
	if err != nil && !isGone(err) {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot record a change of a count", "scaleTarget", klog.KObj(g.target))
		return false
	}
	return true
}

// giveWay returns when the burst is over, or has kept a record waiting for long enough.
func (b *Backlog) giveWay(since time.Time) {
	for {
		b.mu.Lock()
		wait := min(time.Until(b.latest.Add(lull)), time.Until(since.Add(MaxDelay)))
		b.mu.Unlock()
		if wait <= 0 {
			return
		}
		select {
		case <-time.After(wait):
		case <-b.closing:
			return
		}
	}
}
