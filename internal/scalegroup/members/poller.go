package members

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// timing holds every interval of this package.
type timing struct {
	// request is the time-out of one request.
	request time.Duration
	// poll is the time between heartbeats, and between the reads of an object that cannot be watched.
	poll time.Duration
	// quiet is the time between the reads of a watched object. They notice a revoked right.
	quiet time.Duration
	// localQuiet is the same in the host cluster, where the rights are the server's own.
	localQuiet time.Duration
	// longestPause ends the back-off from an object that cannot be read.
	longestPause time.Duration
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
	localQuiet:   30 * time.Minute,
	longestPause: time.Minute,
	gather:       100 * time.Millisecond,
	refusedWatch: 5 * time.Minute,
	longestRetry: 8 * time.Second,
}

// backOff doubles a delay, from half the polling interval up.
func (t timing) backOff(delay time.Duration) time.Duration {
	return min(max(2*delay, t.poll/2), t.longestRetry)
}

// poller says when to read an object again: when a watch reports a change, and otherwise rarely; or
// often, while there is no watch. So the right to watch saves requests, but nothing depends on it.
type poller struct {
	timing  timing
	feed    *feed
	changed signal
	// settled is false until a read has followed the last event at a distance, since the event
	// may have been ahead of the cache that answered the read before.
	settled bool
	// pause is the back-off after the last read, or 0 if that succeeded.
	pause time.Duration
}

// outcome is what came of a read, and of the write that it led to.
type outcome int

const (
	done outcome = iota
	// unfinished leaves something to try again soon.
	unfinished
	// absent is a failure whose end a watch would report.
	absent
	unreadable
)

// wait returns true when the next read is due or wake is signalled, and false when ctx ends.
func (p *poller) wait(ctx context.Context, last outcome, wake signal) bool {
	delay := p.timing.poll
	if last == absent || last == unreadable {
		p.pause = min(max(2*p.pause, delay), p.timing.longestPause)
		delay = p.pause
	} else {
		p.pause = 0
	}
	if watchWouldTell := last == done || last == absent; watchWouldTell && p.feed.watching.Load() && p.settled {
		delay = max(delay, p.feed.quiet)
	}
	select {
	case <-p.changed:
		p.settled, p.pause = false, 0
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
