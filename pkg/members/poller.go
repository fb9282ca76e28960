package members

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// timing holds every interval of this package.
type timing struct {
	// request is the time-out of one request.
	request time.Duration
	// poll is the time between heartbeats, and between the reads of an object that cannot be watched.
	poll time.Duration
	// quiet is the time between the reads of a watched object. They notice a revoked right.
	quiet time.Duration
	// gather is how long the events of a busy object are collected into one read.
	gather time.Duration
	// refusedWatch is the time until a watch that was not allowed is tried again.
	refusedWatch time.Duration
	// longestRetry ends the back-off from a cluster that is down, or a write that fails.
	longestRetry time.Duration
}

var defaultTiming = timing{
	request:      5 * time.Second,
	poll:         2 * time.Second,
	quiet:        15 * time.Second,
	gather:       100 * time.Millisecond,
	refusedWatch: 5 * time.Minute,
	longestRetry: 8 * time.Second,
}

// backOff doubles a delay, from half the polling interval up.
func (t timing) backOff(delay time.Duration) time.Duration {
	return min(max(2*delay, t.poll/2), t.longestRetry)
}

// watchOf watches one object, starting with an event for its present state.
func watchOf(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String(), ResourceVersion: "0"}
}

// poller says when to read an object again: when a watch reports a change, and otherwise rarely; or
// often, while there is no watch. So the right to watch saves requests, but nothing depends on it.
type poller struct {
	timing  timing
	changed signal
	// watching is set by the first event, which proves that no proxy holds events back.
	watching atomic.Bool
	// settled is false until a read has followed the last event at a distance, since the event
	// may have been ahead of the cache that answered the read before.
	settled bool
}

func newPoller(ctx context.Context, t timing, open func(context.Context) (watch.Interface, error)) *poller {
	p := &poller{timing: t, changed: newSignal()}
	go func() {
		for {
			delay := t.poll
			events, err := open(ctx)
			if err == nil {
				p.relay(events)
			} else if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
				delay = t.refusedWatch
			}
			if !sleep(ctx, delay) {
				return
			}
		}
	}()
	return p
}

func (p *poller) relay(events watch.Interface) {
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			break
		}
		p.watching.Store(true)
		p.changed.send()
	}
	if p.watching.Swap(false) {
		p.changed.send()
	}
}

// wait returns true when the next read is due or wake is signalled, and false when ctx ends. With
// hurry, that is no later than the polling interval.
func (p *poller) wait(ctx context.Context, hurry bool, wake signal) bool {
	delay := p.timing.poll
	if p.watching.Load() && p.settled && !hurry {
		delay = p.timing.quiet
	}
	select {
	case <-p.changed:
		p.settled = false
		sleep(ctx, p.timing.gather)
		p.changed.clear()
	case <-time.After(wait.Jitter(delay, 0.1)):
		p.settled = true
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// signal wakes one goroutine, once however often it is sent.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
