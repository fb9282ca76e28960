package targets

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// oldHost cannot stream a list. It has the objects 0 to 599.
type oldHost struct {
	dynamic.ResourceInterface
	down   atomic.Bool
	pages  atomic.Int32
	events atomic.Pointer[watch.RaceFreeFakeWatcher]
}

const oldHostObjects = 600

func (h *oldHost) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if h.down.Load() {
		return nil, errors.New("down")
	}
	h.pages.Add(1)
	first, _ := strconv.Atoi(options.Continue)
	end := oldHostObjects
	// As on a real host, a list from the cache is not paged.
	if options.ResourceVersion == "" && options.Limit > 0 {
		end = min(end, first+int(options.Limit))
	}
	list := &unstructured.UnstructuredList{Items: make([]unstructured.Unstructured, end-first)}
	for i := range list.Items {
		list.Items[i].SetName(strconv.Itoa(first + i))
	}
	list.SetResourceVersion("1")
	if end < oldHostObjects {
		list.SetContinue(strconv.Itoa(end))
	}
	return list, nil
}

func (h *oldHost) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil || h.down.Load() {
		return nil, errors.New("refused")
	}
	h.events.Store(watch.NewRaceFreeFake())
	return h.events.Load(), nil
}

func TestMemoryAnswersOnlyWhileTheWatchIsOpen(t *testing.T) {
	// One of these throttles by the real clock, which is years ahead of the test's.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	defer func() { utilruntime.ErrorHandlers = handlers }()

	synctest.Test(t, func(t *testing.T) {
		host := &oldHost{}
		var announced atomic.Int32
		w := startWatch(t.Context(), host, schema.GroupKind{Kind: "Widget"}, func(cache.ObjectName) {}, func() { announced.Add(1) })
		// check lets any back-off pass.
		check := func(when string, want bool) {
			time.Sleep(2 * time.Minute)
			if got := w.get(t.Context(), cache.ObjectName{Name: "599"}) != nil; got != want {
				t.Errorf("%s, memory answers: %t", when, got)
			}
			if announced.Swap(0) == 0 {
				t.Errorf("%s, nothing was announced", when)
			}
		}

		check("after the first list", true)
		if got := host.pages.Load(); got != 3 {
			t.Errorf("the list came in %d pages, want 3", got)
		}
		host.down.Store(true)
		host.events.Load().Stop()
		check("in an outage", false)
		host.down.Store(false)
		check("after the outage", true)
	})
}
