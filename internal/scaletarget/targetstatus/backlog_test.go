package targetstatus

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"scalebridge.dev/scalebridge/internal/scale/history"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// burst is a Backlog, over a store in memory, that has had all the writes which it takes for calm.
type burst struct {
	*Backlog
	t       *testing.T
	written int32

	mu      sync.Mutex
	stored  scalebridgev1.ScaleTarget
	updates int
	// before is called ahead of each update, which fails with it.
	before func(context.Context) error
}

func duringABurst(t *testing.T, test func(*burst)) {
	t.Helper()
	// The library paces errors by a clock that is years ahead of this test's.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	defer func() { utilruntime.ErrorHandlers = handlers }()
	synctest.Test(t, func(t *testing.T) {
		b := &burst{t: t, stored: scalebridgev1.ScaleTarget{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "web"}}}
		b.setBefore(func(context.Context) error { return nil })
		b.Backlog = NewBacklog(b.update)
		defer b.Close()
		for range calmBurst {
			if b.Defer(b.target(), requested(0, 1, "1")) {
				t.Fatal("a write at a calm rate did not wait for its record")
			}
		}
		test(b)
	})
}

func (b *burst) setBefore(before func(context.Context) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.before = before
}

func (b *burst) update(ctx context.Context, _ *scalebridgev1.ScaleTarget, change func(*scalebridgev1.ScaleTarget) error) error {
	b.mu.Lock()
	before := b.before
	b.updates++
	b.mu.Unlock()
	if err := before(ctx); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return change(&b.stored)
}

func (b *burst) target() *scalebridgev1.ScaleTarget {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stored.DeepCopy()
}

func (b *burst) increment(times int) {
	b.t.Helper()
	for range times {
		b.written++
		if !b.Defer(b.Show(b.target()), requested(b.written-1, b.written, strconv.Itoa(int(b.written)))) {
			b.t.Fatalf("the write of %d was not deferred", b.written)
		}
	}
}

// expectStored checks that the history is that of increments from 0 to a count.
func (b *burst) expectStored(count int32, updates int) {
	b.t.Helper()
	synctest.Wait()
	expectIncrements(b.t, b.target().Status, count)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.updates != updates {
		b.t.Errorf("there were %d updates, want %d", b.updates, updates)
	}
}

func expectIncrements(t *testing.T, status scalebridgev1.ScaleTargetStatus, count int32) {
	t.Helper()
	if len(status.History) != min(int(count), history.Length) || count > 0 && *status.LastWrittenReplicas != count {
		t.Fatalf("after %d increments the status is %+v", count, status)
	}
	for i, entry := range status.History {
		if entry.To != count-int32(i) {
			t.Fatalf("after %d increments the history is %q", count, entries(status))
		}
	}
}

func TestTheRecordsOfABurstAreStoredInOneUpdateWhenItEnds(t *testing.T) {
	duringABurst(t, func(b *burst) {
		b.increment(3 * history.Length)
		b.expectStored(0, 0)
		expectIncrements(b.t, b.Show(b.target()).Status, b.written)
		time.Sleep(lull)
		b.expectStored(b.written, 1)
		expectIncrements(b.t, b.Show(b.target()).Status, b.written)
	})
}

func TestABurstThatNeverEndsDelaysARecordOnlySoLong(t *testing.T) {
	duringABurst(t, func(b *burst) {
		for start := time.Now(); time.Since(start) < MaxDelay; time.Sleep(lull / 2) {
			b.expectStored(0, 0)
			b.increment(1)
		}
		b.expectStored(b.written, 1)
	})
}

func TestAWriteDuringAnUpdateIsStoredByTheNext(t *testing.T) {
	duringABurst(t, func(b *burst) {
		slow := make(chan struct{})
		b.setBefore(func(context.Context) error { <-slow; return nil })
		b.increment(2)
		time.Sleep(lull)
		synctest.Wait()
		b.increment(history.Length + 1)
		close(slow)
		b.expectStored(2, 1)
		time.Sleep(lull)
		b.expectStored(b.written, 2)
	})
}

func TestARecordOutlastsAnOutageOfTheStore(t *testing.T) {
	duringABurst(t, func(b *burst) {
		b.setBefore(func(context.Context) error { return errors.New("there is no quorum") })
		b.increment(2)
		time.Sleep(time.Minute)
		b.setBefore(func(context.Context) error { return nil })
		time.Sleep(lastRetry)
		expectIncrements(b.t, b.target().Status, 2)
	})
}

func TestTheRecordsOfADeletedScaleTargetAreDropped(t *testing.T) {
	duringABurst(t, func(b *burst) {
		b.setBefore(func(context.Context) error { return apierrors.NewNotFound(resource, "web") })
		b.increment(2)
		time.Sleep(time.Minute)
		b.expectStored(0, 1)
		expectIncrements(b.t, b.Show(b.target()).Status, 0)
	})
}

func TestAnOrderlyStopLosesNoRecord(t *testing.T) {
	for name, before := range map[string]func(*burst){
		"that waits for a lull": func(b *burst) { b.increment(3) },
		"that waits for a retry": func(b *burst) {
			b.setBefore(func(context.Context) error { return errors.New("there is no quorum") })
			b.increment(3)
			time.Sleep(time.Minute)
			b.setBefore(func(context.Context) error { return nil })
		},
		"that came during an update": func(b *burst) {
			b.setBefore(func(context.Context) error { time.Sleep(time.Second); return nil })
			b.increment(2)
			time.Sleep(2 * lull)
			b.increment(1)
		},
		"whose update meets an election": func(b *burst) {
			elected := time.Now().Add(2 * time.Second)
			b.setBefore(func(context.Context) error {
				if time.Now().Before(elected) {
					return errors.New("the leader has changed")
				}
				return nil
			})
			b.increment(3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			duringABurst(t, func(b *burst) {
				before(b)
				b.Close()
				expectIncrements(b.t, b.target().Status, 3)
				if b.Defer(b.target(), requested(3, 4, "4")) {
					b.t.Error("a record was taken that nothing will store")
				}
			})
		})
	}
}

func TestAStoreThatHangsDelaysAStopOnlySoLong(t *testing.T) {
	duringABurst(t, func(b *burst) {
		b.setBefore(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		b.increment(1)
		start := time.Now()
		if b.Close(); time.Since(start) != closeTimeout {
			b.t.Errorf("the stop took %s, want %s", time.Since(start), closeTimeout)
		}
	})
}

func TestAWriteThatCannotBePutInOrderWaitsForItsRecord(t *testing.T) {
	duringABurst(t, func(b *burst) {
		for _, version := range []string{"", "opaque"} {
			if b.Defer(b.target(), requested(0, 1, version)) {
				b.t.Errorf("a write with the version %q was deferred", version)
			}
		}
	})
}
