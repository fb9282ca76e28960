package scaletarget

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"

	rt "scalebridge.dev/scalebridge/test/registrytest"
)

// hookedStorage calls a function before each update, which fails with it.
type hookedStorage struct {
	storage.Interface
	before func() error
}

func (s hookedStorage) GuaranteedUpdate(ctx context.Context, key string, into runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.Interface.GuaranteedUpdate(ctx, key, into, ignoreNotFound, preconditions, update, cached)
}

// replica returns another server's registry, which calls beforeRecord between a write and its record.
func (f fixture) replica(beforeRecord func() error) rt.Resource {
	r := f.ScaleTargets(f.t)
	store := r.Store.(*registry.Store)
	store.Storage.Storage = hookedStorage{store.Storage.Storage, beforeRecord}
	return r
}

func (f fixture) scale(r rt.Resource, replicas int32) error {
	return rt.PutScale(rt.As(f.t, rt.Author), r.Scale, replicas, "")
}

// alongside starts a request, and returns when that has ended or waits for the lock. The channel has its outcome.
func (f fixture) alongside(request func() error) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- request() }()
	_ = wait.PollUntilContextCancel(f.t.Context(), 5*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		locks, err := f.Etcd.Get(ctx, "/registry/locks/", clientv3.WithPrefix())
		return len(outcome) > 0 || err == nil && locks.Count > 1, err
	})
	return outcome
}

// revertDue changes the count behind the server's back, and stops the controller just short of putting it back.
func (f fixture) revertDue(replicas int32) {
	f.t.Helper()
	f.settle()
	f.Host.SetWidget("a", replicas)
	rt.Must(f.t, wait.PollUntilContextTimeout(f.t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		err := f.sync()
		f.inform()
		return *f.stored().Status.DesiredReplicas == replicas, err
	}))
}

func (f fixture) expectToStay(replicas int32) {
	f.t.Helper()
	if status := f.settle(); f.Host.Replicas("a") != replicas {
		f.t.Errorf("a write of %d succeeded, but the count is %d, with the history %q", replicas, f.Host.Replicas("a"), rt.History(status.History))
	}
}

func failing() error { return errors.New("the disk has failed") }

func TestAWriteThatCouldBeRevertedSucceedsOnlyWithItsRecord(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	f.settle()
	rt.Refused(t, f.scale(f.replica(failing), 9), http.StatusServiceUnavailable, "write it again")

	t.Log("An apply takes the field, and with it the last trace of the write. Its repetition changes no count.")
	f.Host.SetWidget("a", 9)
	rt.Must(t, f.scale(f.Resource, 9))
	f.expectToStay(9)
}

func TestAWriteThatNothingRevertsNeedsNoRecord(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesAccept)
	f.settle()
	rt.Must(t, f.scale(f.replica(failing), 9))
	rt.Must(t, rt.Patch(rt.As(t, rt.Author), f.Store, func(st *scalebridge.ScaleTarget) { st.Spec.ExternalChanges = scalebridge.ExternalChangesRevert }))
	f.expectToStay(9)
}

func TestALateRecordNeverReplacesANewerOne(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	f.settle()
	var newer <-chan error
	slow := f.replica(sync.OnceValue(func() error {
		newer = f.alongside(func() error { return f.scale(f.Resource, 9) })
		return nil
	}))
	rt.Must(t, f.scale(slow, 7))
	rt.Must(t, <-newer)
	f.Host.SetWidget("a", 9)
	f.expectToStay(9)
}

func TestAServerThatStallsPastItsLockRecordsNothing(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	f.settle()
	stalled := f.replica(sync.OnceValue(func() error {
		leases, err := f.Etcd.Leases(t.Context())
		rt.Must(t, err)
		for _, lease := range leases.Leases {
			_, err := f.Etcd.Revoke(t.Context(), lease.ID)
			rt.Must(t, err)
		}
		return f.scale(f.Resource, 9)
	}))
	rt.Refused(t, f.scale(stalled, 7), http.StatusServiceUnavailable, "write it again")
	f.Host.SetWidget("a", 9)
	f.expectToStay(9)
}

func TestAWriteIsNotRevertedWhileItsRecordIsOnItsWay(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	var revert <-chan error
	slow := f.replica(sync.OnceValue(func() error {
		f.Host.SetWidget("a", 9)
		for *f.stored().Status.DesiredReplicas != 9 {
			rt.Must(t, f.sync())
			f.inform()
		}
		revert = f.alongside(f.sync)
		return nil
	}))
	f.settle()
	rt.Must(t, f.scale(slow, 9))
	rt.Must(t, <-revert)
	if got := f.Host.Replicas("a"); got != 9 {
		t.Errorf("the count went back to %d", got)
	}
	f.expectToStay(9)
}

func TestAWriteOfTheCountThatWasAboutToBeRevertedStays(t *testing.T) {
	for name, writes := range map[string][]int32{"at once": {1}, "by way of another": {4, 1}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, scalebridge.ExternalChangesRevert)
			f.revertDue(1)
			for _, replicas := range writes {
				rt.Must(t, f.scale(f.Resource, replicas))
			}
			// The controller's cache has yet to hear of them.
			rt.Must(t, f.sync())
			if got := f.Host.Replicas("a"); got != 1 {
				t.Errorf("the count went back to %d", got)
			}
			f.expectToStay(1)
		})
	}
}

func TestARevertOnItsWayNeverLandsOnALaterWrite(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	f.revertDue(1)
	const route = "/apis/example.com/v1/namespaces/shop/widgets/{name}/{subresource}"
	host, _ := f.Host.Mux.Handler(httptest.NewRequest(http.MethodPut, "/apis/example.com/v1/namespaces/shop/widgets/a/scale", nil))
	started := make(chan (<-chan error), 1)
	delay := sync.OnceFunc(func() { started <- f.alongside(func() error { return f.scale(f.Resource, 1) }) })
	f.Host.Mux.HandleFunc("PUT "+route, func(w http.ResponseWriter, r *http.Request) {
		delay()
		host.ServeHTTP(w, r)
	})
	rt.Must(t, f.sync())
	rt.Must(t, <-<-started)
	f.expectToStay(1)
}

func TestAWriteThroughAnotherScaleTargetIsNotReverted(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	f.settle()
	sibling, ctx := rt.ScaleTarget("a"), rt.As(t, rt.Author)
	sibling.Name = "sibling"
	rt.Must(t, f.Create(ctx, sibling))
	scale := &autoscaling.Scale{ObjectMeta: metav1.ObjectMeta{Namespace: rt.Namespace, Name: sibling.Name}, Replicas: 9}
	_, _, err := f.Resource.Scale.Update(ctx, sibling.Name, rest.DefaultUpdatedObjectInfo(scale), nil, rest.ValidateAllObjectUpdateFunc, false, &metav1.UpdateOptions{})
	rt.Must(t, err)
	// The sibling is not in the controller's cache, and an apply takes the field.
	f.Host.SetWidget("a", 9)
	f.expectToStay(9)
}

func TestInitialReplicasNeverUndoAStop(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesAccept)
	f.Host.DeleteWidget("a")
	f.Host.SetWidget("a", 2)
	rt.Must(t, rt.Patch(rt.As(t, rt.Author), f.Store, func(st *scalebridge.ScaleTarget) { st.Spec.InitialReplicas = new(int32(3)) }))
	f.settle()
	rt.Refused(t, f.scale(f.replica(failing), 0), http.StatusServiceUnavailable, "write it again")
	f.Host.SetWidget("a", 0)
	rt.Must(t, f.scale(f.Resource, 0))
	f.expectToStay(0)
}

func TestAWriteInAnotherReplicasBacklogIsNotTakenForAnExternalChange(t *testing.T) {
	for name, policy := range map[string]scalebridge.ExternalChangePolicy{"Accept": scalebridge.ExternalChangesAccept, "turned to Revert": scalebridge.ExternalChangesRevert} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, scalebridge.ExternalChangesAccept)
			f.settle()
			var stalled atomic.Bool
			other := f.replica(func() error {
				if stalled.Load() {
					return failing()
				}
				return nil
			})
			count := int32(5)
			for deferred := false; !deferred; {
				rt.Must(t, f.scale(other, count+1))
				stalled.Store(true)
				count += 2
				var warnings rt.Warnings
				rt.Must(t, rt.PutScale(warnings.Of(rt.As(t, rt.Author)), other.Scale, count, ""))
				deferred = len(warnings) == 0
				stalled.Store(deferred)
			}
			if policy == scalebridge.ExternalChangesRevert {
				rt.Must(t, rt.Patch(rt.As(t, rt.Author), f.Store, func(st *scalebridge.ScaleTarget) { st.Spec.ExternalChanges = policy }))
				// An apply takes the field, and with it the last trace of the write.
				f.Host.SetWidget("a", count)
			}
			f.inform()
			rt.Must(t, f.sync())
			f.controller.observationsOf(cache.NewObjectName(rt.Namespace, rt.Name)).divergedSince = time.Now().Add(-ownWriteTime)
			for range 3 {
				rt.Must(t, f.sync())
				f.inform()
			}
			rt.Mention(t, f.Events())

			stalled.Store(false)
			other.Backlog.Close()
			f.expectToStay(count)
			rt.Mention(t, rt.History(f.stored().Status.History[:1]), fmt.Sprintf("author %d>%d Requested", count-1, count))
		})
	}
}
