package members

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
)

// feed is one watch, which tells pollers of the changes of their objects.
type feed struct {
	// shared is set for the watch of a whole kind and namespace of the host cluster. Any other
	// watches one object, since the right to do so may be limited to its name.
	shared bool
	// quiet is the time between the reads of an object while the watch is open.
	quiet    time.Duration
	watching atomic.Bool

	mu      sync.Mutex
	pollers map[string]sets.Set[signal]
}

// watchFunc starts with an event for the present state of each object.
type watchFunc func(context.Context, metav1.ListOptions) (watch.Interface, error)

// newPoller watches one object until ctx ends.
func newPoller(ctx context.Context, t timing, name string, open watchFunc) *poller {
	f := &feed{quiet: t.quiet, pollers: map[string]sets.Set[signal]{}}
	p := f.newPoller(ctx, t, name)
	go f.run(ctx, t, open, fields.OneTermEqualSelector("metadata.name", name))
	return p
}

// newSharedFeed watches a whole kind and namespace until ctx ends.
func newSharedFeed(ctx context.Context, t timing, open watchFunc) *feed {
	f := &feed{shared: true, quiet: t.localQuiet, pollers: map[string]sets.Set[signal]{}}
	go f.run(ctx, t, open, fields.Everything())
	return f
}

// newPoller follows one of the feed's objects until ctx ends.
func (f *feed) newPoller(ctx context.Context, t timing, name string) *poller {
	p := &poller{timing: t, feed: f, changed: newSignal()}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pollers[name] == nil {
		f.pollers[name] = sets.New[signal]()
	}
	f.pollers[name].Insert(p.changed)
	context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.pollers[name].Delete(p.changed).Len() == 0 {
			delete(f.pollers, name)
		}
	})
	return p
}

func (f *feed) run(ctx context.Context, t timing, open watchFunc, selector fields.Selector) {
	for {
		delay := t.poll
		events, err := open(ctx, metav1.ListOptions{FieldSelector: selector.String(), ResourceVersion: "0"})
		if err == nil {
			f.relay(events)
		} else if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
			delay = t.refusedWatch
		}
		if !sleep(ctx, delay) {
			return
		}
	}
}

func (f *feed) relay(events watch.Interface) {
	defer events.Stop()
	// On the way to another cluster, only an event proves that no proxy holds events back.
	f.setWatching(f.shared)
	defer f.setWatching(false)
	for event := range events.ResultChan() {
		object, ok := event.Object.(metav1.Object)
		if !ok || event.Type == watch.Error {
			return
		}
		f.setWatching(true)
		f.mu.Lock()
		for changed := range f.pollers[object.GetName()] {
			changed.send()
		}
		f.mu.Unlock()
	}
}

// setWatching has every object read again, since it may have changed while nobody looked.
func (f *feed) setWatching(watching bool) {
	if f.watching.Swap(watching) == watching {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pollers := range f.pollers {
		for changed := range pollers {
			changed.send()
		}
	}
}
