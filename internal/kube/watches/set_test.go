package watches

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const period = time.Second

type fakeWatch struct {
	name   string
	ctx    context.Context
	synced bool
}

// world is a Set with its user.
type world struct {
	Set[string, *fakeWatch]
	t *testing.T

	guard  sync.Mutex
	inUse  sets.Set[string]
	opened []*fakeWatch
	closed []string
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, inUse: sets.New[string]()}
		w.Open = func(ctx context.Context, kind, namespace string) *fakeWatch {
			opened := &fakeWatch{name: kind + "/" + namespace, ctx: ctx}
			w.locked(func() { w.opened = append(w.opened, opened) })
			return opened
		}
		w.InUse = func(context.Context, string) (inUse sets.Set[string]) {
			w.locked(func() { inUse = w.inUse.Clone() })
			return inUse
		}
		w.HasSynced = func(f *fakeWatch) (synced bool) {
			w.locked(func() { synced = f.synced })
			return synced
		}
		w.Closed = func(_, _ string, f *fakeWatch) { w.locked(func() { w.closed = append(w.closed, f.name) }) }
		test(t, w)
	})
}

func (w *world) locked(do func()) {
	w.guard.Lock()
	defer w.guard.Unlock()
	do()
}

func (w *world) get(kind, namespace string) *fakeWatch {
	f, _ := w.Get(w.t.Context(), kind, namespace)
	return f
}

// told returns the watches of whose end the user has been told.
func (w *world) told() (closed []string) {
	w.locked(func() { closed = slices.Clone(w.closed) })
	return closed
}

// has checks which watches are running, once some time has passed.
func (w *world) has(after time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	var running []string
	w.locked(func() {
		for _, f := range w.opened {
			if f.ctx.Err() == nil {
				running = append(running, f.name)
			}
		}
	})
	if !slices.Equal(running, want) {
		w.t.Errorf("the watches are %q, want %q", running, want)
	}
}

func TestAWatchLastsWhileItIsInUseOrAskedFor(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		if w.get("pods", "a") != nil {
			t.Error("a watch was opened before Start")
		}
		w.IdleTimeout, w.inUse = time.Minute, sets.New("used")
		w.Start(t.Context(), period)
		for _, namespace := range []string{"used", "asked", "idle", "used"} {
			w.get("pods", namespace)
		}
		w.has(50*time.Second, "pods/used", "pods/asked", "pods/idle")
		w.get("pods", "asked")
		w.has(50*time.Second, "pods/used", "pods/asked")
		w.has(time.Hour, "pods/used")
		if _, found := w.Lookup("pods", "idle"); found || !slices.Equal(w.told(), []string{"pods/idle", "pods/asked"}) {
			t.Errorf("an idle watch is found: %t; the user was told of %q", found, w.told())
		}

		w.locked(func() { clear(w.inUse) })
		w.Recheck()
		w.has(0)
	})
}

func TestTheClustersWatchTakesOverOnceItHasSynced(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.IdleTimeout = time.Hour
		w.Start(t.Context(), period)
		for i := range MaxNamespaces {
			w.get("pods", fmt.Sprint(i))
		}
		cluster := w.get("pods", "one-more")
		w.get("jobs", "a")
		time.Sleep(2 * period)
		if own := w.get("pods", "0"); own.name != "pods/0" {
			t.Errorf("%s answers before it has synced", own.name)
		}
		w.locked(func() { cluster.synced = true })
		w.has(2*period, "pods/", "jobs/a")
		if w.get("pods", "0") != cluster || len(w.told()) != MaxNamespaces {
			t.Errorf("%s answers, and the user was told of %d watches", w.get("pods", "0").name, len(w.told()))
		}
		w.has(2 * time.Hour)
	})
}

func TestTooManyNamespacesInUseNeverGetWatchesOfTheirOwn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for i := range MaxNamespaces + 1 {
			w.inUse.Insert(fmt.Sprint(i))
		}
		w.Start(t.Context(), period)
		w.get("pods", "0")
		w.get("pods", "1")
		w.has(time.Hour, "pods/")
	})
}

func TestEachStartHasWatchesOfItsOwn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for range 2 {
			term, end := context.WithCancel(t.Context())
			w.Start(term, period)
			w.get("pods", "a")
			w.has(0, "pods/a")
			end()
			w.has(0)
		}
	})
}

func TestAHeldWatchEndsWithItsLastHolder(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		for range 2 {
			_, first := w.Hold("pods", "a")
			_, second := w.Hold("pods", "a")
			first()
			w.has(time.Hour, "pods/a")
			second()
			w.has(0)
		}
	})
}
