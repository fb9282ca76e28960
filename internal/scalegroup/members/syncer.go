package members

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
)

// Observation is what a Syncer knows. With neither Scale nor ReadErr, its first read is under way.
type Observation struct {
	// Scale is the last one that was read. It is nil if none ever was.
	Scale *Scale
	// ReadErr says why the latest read failed, if it did.
	ReadErr error
	// WriteErr says why the workload does not have the count that is wanted, if a write has failed.
	WriteErr error
	// Ready is what the workload reports as its ready replicas. It is nil unless a StartReadySyncer could read that.
	Ready *int32
}

// Syncer keeps up with the Scale of one workload, and writes to it. No method waits for a cluster.
type Syncer struct {
	ref        Ref
	timing     timing
	notify     func()
	wake       signal
	stop       context.CancelFunc
	wantsReady bool

	mu      sync.Mutex
	seen    Observation
	desired *desiredCount

	// The latest write, which only the Syncer's goroutine uses.
	written           int32
	notBefore         time.Time
	retry             time.Duration
	readyRefusedUntil time.Time
}

// desiredCount is a count for the very object that was observed when it was made.
type desiredCount struct {
	replicas int32
	of       Scale
}

// StartSyncer syncs a workload until ctx ends or Stop is called. It calls notify, which must not
// block, after each change of the Observation.
func (c *Clusters) StartSyncer(ctx context.Context, ref Ref, notify func()) *Syncer {
	return c.start(ctx, &Syncer{ref: ref, notify: notify})
}

// StartReadySyncer is like StartSyncer, and also reads the workload itself, for its ready replicas.
func (c *Clusters) StartReadySyncer(ctx context.Context, ref Ref, notify func()) *Syncer {
	return c.start(ctx, &Syncer{ref: ref, notify: notify, wantsReady: true})
}

func (c *Clusters) start(ctx context.Context, s *Syncer) *Syncer {
	s.timing, s.wake = c.timing, newSignal()
	ctx, s.stop = context.WithCancel(ctx)
	cluster, done := c.hold(s.ref)
	go func() {
		defer done()
		for ctx.Err() == nil {
			if p, err := cluster.await(ctx); err == nil {
				s.runDuring(ctx, p)
			}
		}
	}()
	return s
}

// Stop ends the Syncer, and abandons a write that is under way.
func (s *Syncer) Stop() { s.stop() }

// Observation returns what is known now.
func (s *Syncer) Observation() Observation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

// SetDesired asks for a count for the workload that was observed as of. That lasts until the workload
// has that count, cannot be read or is replaced: after an outage, the count may no longer be right.
func (s *Syncer) SetDesired(of Scale, replicas int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.desired == nil || s.desired.replicas != replicas || !s.desired.concerns(of) {
		s.desired = &desiredCount{replicas: replicas, of: of}
		s.wake.send()
	}
}

// ClearDesired withdraws the desired count.
func (s *Syncer) ClearDesired() {
	s.observe(func(seen *Observation) { s.desired, seen.WriteErr = nil, nil })
}

func (d *desiredCount) concerns(scale Scale) bool {
	return d.of.UID == scale.UID && d.of.Resource.GroupResource() == scale.Resource.GroupResource()
}

func (s *Syncer) runDuring(ctx context.Context, p *period) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.over, cancel)()
	if p.err != nil {
		s.readFailed(p.err)
		<-ctx.Done()
		return
	}
	poller := p.conn.newPoller(ctx, s.ref)
	for poller.wait(ctx, s.sync(ctx, p), s.wake) {
	}
}

// sync reads the workload and writes the desired count.
func (s *Syncer) sync(ctx context.Context, p *period) outcome {
	// A request that fails because it was abandoned says nothing about the workload.
	abandoned := func() bool { return ctx.Err() != nil || p.over.Err() != nil }
	scale, err := p.conn.read(ctx, s.ref)
	if err != nil {
		if !abandoned() {
			s.readFailed(err)
		}
		if apierrors.IsNotFound(err) {
			return absent
		}
		return unreadable
	}
	// This comes first, so that no count is ever seen without it.
	ready := s.readReady(ctx, p.conn, scale)
	s.observe(func(seen *Observation) { seen.Ready = ready })
	desired := s.record(scale, nil)
	if desired == nil {
		return done
	}
	// The same count again means a refusal, or another writer who would make this a busy loop.
	if desired.replicas == s.written && time.Now().Before(s.notBefore) {
		return unfinished
	}

	stored, err := p.conn.write(ctx, s.ref, scale, desired.replicas)
	if abandoned() {
		return unfinished
	}
	if err == nil {
		if scale = stored; scale.Desired != desired.replicas {
			err = fmt.Errorf("it stored %d instead", scale.Desired)
		}
	}
	if err == nil {
		s.retry = 0
	} else {
		err = fmt.Errorf("cannot be scaled to %d: %w", desired.replicas, err)
	}
	s.retry = s.timing.backOff(s.retry)
	s.written, s.notBefore = desired.replicas, time.Now().Add(s.retry)
	if s.record(scale, err) != nil {
		return unfinished
	}
	return done
}

// record notes a Scale, and returns the count that is still to be written.
func (s *Syncer) record(scale Scale, writeErr error) (open *desiredCount) {
	s.observe(func(seen *Observation) {
		seen.Scale, seen.ReadErr = &scale, nil
		if s.desired == nil || s.desired.replicas == scale.Desired || !s.desired.concerns(scale) {
			s.desired, seen.WriteErr = nil, nil
		} else if writeErr != nil {
			seen.WriteErr = writeErr
		}
		open = s.desired
	})
	return open
}

func (s *Syncer) readFailed(err error) {
	s.observe(func(seen *Observation) { s.desired, seen.ReadErr, seen.WriteErr = nil, err, nil })
}

// observe makes a change under the lock, and notifies if it shows in the Observation.
func (s *Syncer) observe(change func(*Observation)) {
	s.mu.Lock()
	before := s.seen
	change(&s.seen)
	after := s.seen
	s.mu.Unlock()
	if !ptr.Equal(before.Scale, after.Scale) || !ptr.Equal(before.Ready, after.Ready) || !sameError(before.ReadErr, after.ReadErr) || !sameError(before.WriteErr, after.WriteErr) {
		s.notify()
	}
}
