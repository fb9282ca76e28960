package members

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// Observation is what a Follower knows. With neither Scale nor ReadErr, its first read is under way.
type Observation struct {
	// Scale is the last one that was read. It is nil if none ever was.
	Scale *Scale
	// ReadErr says why the latest read failed, if it did.
	ReadErr error
	// WriteErr says why the workload does not have the count that is wanted, if a write has failed.
	WriteErr error
}

// Follower keeps up with the Scale of one workload, and writes to it. No method waits for a cluster.
type Follower struct {
	ref    Ref
	timing timing
	notify func()
	wake   signal
	stop   context.CancelFunc

	mu   sync.Mutex
	seen Observation
	wish *wish

	// The latest write, which only the Follower's goroutine uses.
	written   int32
	notBefore time.Time
	retry     time.Duration
}

// wish is a count for the very object that was observed when it was made.
type wish struct {
	replicas int32
	of       Scale
}

// Follow follows a workload until ctx ends or Stop is called. It calls notify, which must not
// block, after each change of the Observation.
func (c *Clusters) Follow(ctx context.Context, ref Ref, notify func()) *Follower {
	f := &Follower{ref: ref, timing: c.timing, notify: notify, wake: newSignal()}
	ctx, f.stop = context.WithCancel(ctx)
	cluster, release := c.acquire(ref)
	go func() {
		defer release()
		for ctx.Err() == nil {
			if p, err := cluster.await(ctx); err == nil {
				f.followDuring(ctx, p)
			}
		}
	}()
	return f
}

// Stop ends the following, and abandons a write that is under way.
func (f *Follower) Stop() { f.stop() }

// Observation returns what is known now.
func (f *Follower) Observation() Observation {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen
}

// Want asks for a count for the workload that was observed as of. The wish lasts until the workload
// has that count, cannot be read or is replaced: after an outage, the count may no longer be right.
func (f *Follower) Want(of Scale, replicas int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.wish == nil || f.wish.replicas != replicas || !f.wish.concerns(of) {
		f.wish = &wish{replicas: replicas, of: of}
		f.wake.send()
	}
}

// Leave withdraws the wish.
func (f *Follower) Leave() {
	f.observe(func(seen *Observation) { f.wish, seen.WriteErr = nil, nil })
}

func (w *wish) concerns(scale Scale) bool {
	return w.of.UID == scale.UID && w.of.Resource.GroupResource() == scale.Resource.GroupResource()
}

func (f *Follower) followDuring(ctx context.Context, p *period) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.over, cancel)()
	if p.err != nil {
		f.readFailed(p.err)
		<-ctx.Done()
		return
	}
	pacer := newPacer(ctx, f.timing, func(ctx context.Context) (watch.Interface, error) { return p.conn.watch(ctx, f.ref) })
	for {
		done := f.sync(ctx, p)
		if !pacer.wait(ctx, !done, f.wake) {
			return
		}
	}
}

// sync reads the workload and grants the wish. It returns false if something is left to try again.
func (f *Follower) sync(ctx context.Context, p *period) bool {
	// A request that fails because it was abandoned says nothing about the workload.
	abandoned := func() bool { return ctx.Err() != nil || p.over.Err() != nil }
	scale, err := p.conn.read(ctx, f.ref)
	if err != nil {
		if !abandoned() {
			f.readFailed(err)
		}
		return false
	}
	wish := f.record(scale, nil)
	if wish == nil {
		return true
	}
	// The same count again means a refusal, or another writer who would make this a busy loop.
	if wish.replicas == f.written && time.Now().Before(f.notBefore) {
		return false
	}

	stored, err := p.conn.write(ctx, f.ref, scale, wish.replicas)
	if abandoned() {
		return false
	}
	if err == nil {
		if scale = stored; scale.Desired != wish.replicas {
			err = fmt.Errorf("it stored %d instead", scale.Desired)
		}
	}
	if err == nil {
		f.retry = 0
	} else {
		err = fmt.Errorf("cannot be scaled to %d: %w", wish.replicas, err)
	}
	f.retry = f.timing.backOff(f.retry)
	f.written, f.notBefore = wish.replicas, time.Now().Add(f.retry)
	return f.record(scale, err) == nil
}

// record notes a Scale, and returns the wish that is still open.
func (f *Follower) record(scale Scale, writeErr error) (open *wish) {
	f.observe(func(seen *Observation) {
		seen.Scale, seen.ReadErr = &scale, nil
		if f.wish == nil || f.wish.replicas == scale.Desired || !f.wish.concerns(scale) {
			f.wish, seen.WriteErr = nil, nil
		} else if writeErr != nil {
			seen.WriteErr = writeErr
		}
		open = f.wish
	})
	return open
}

func (f *Follower) readFailed(err error) {
	f.observe(func(seen *Observation) { f.wish, seen.ReadErr, seen.WriteErr = nil, err, nil })
}

// observe makes a change under the lock, and notifies if it shows in the Observation.
func (f *Follower) observe(change func(*Observation)) {
	f.mu.Lock()
	before := f.seen
	change(&f.seen)
	after := f.seen
	f.mu.Unlock()
	if !ptr.Equal(before.Scale, after.Scale) || !sameError(before.ReadErr, after.ReadErr) || !sameError(before.WriteErr, after.WriteErr) {
		f.notify()
	}
}
