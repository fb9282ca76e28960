package pods

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"scalebridge.dev/scalebridge/internal/kube/watches"
)

func podIn(namespace, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func TestOnlyNamespacesThatMatterAreHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fake.NewClientset(podIn("served", "a"), podIn("asked", "a"), podIn("stranger", "a"))
		opened := map[string]*watch.RaceFreeFakeWatcher{}
		host.PrependWatchReactor("pods", func(action clienttesting.Action) (bool, watch.Interface, error) {
			opened[action.GetNamespace()] = watch.NewRaceFreeFake()
			return true, opened[action.GetNamespace()], nil
		})
		c, run := NewCacheOnDemand(Demand{Host: host, InUse: func() []string { return []string{"served"} }})
		holds := func(when string, want ...string) {
			t.Helper()
			synctest.Wait()
			held := sets.New[string]()
			for namespace, w := range opened {
				if !w.IsStopped() {
					held.Insert(namespace)
				}
			}
			if diff := cmp.Diff(want, sets.List(held)); diff != "" {
				t.Errorf("%s, other namespaces are held than should be:\n%s", when, diff)
			}
		}
		selects := func(want int) {
			t.Helper()
			if selected, err := c.Select(t.Context(), "asked", labels.Everything()); err != nil || len(selected) != want {
				t.Errorf("selected %d pods (%v), want %d", len(selected), err, want)
			}
		}

		go run(t.Context())
		time.Sleep(sweepPeriod)
		holds("at the start", "served")
		selects(1)
		holds("after a Select", "asked", "served")
		time.Sleep(2 * idleLifetime)
		holds("at rest", "served")

		if _, err := host.CoreV1().Pods("asked").Create(t.Context(), podIn("asked", "b"), metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
		selects(2)
		for _, action := range host.Actions() {
			if namespace := action.GetNamespace(); namespace != "served" && namespace != "asked" {
				t.Errorf("the host got a %s in the namespace %q", action.GetVerb(), namespace)
			}
		}
	})
}

func TestANamespaceThatCannotBeListedHoldsUpNothingAndIsNotEmpty(t *testing.T) {
	// One of these throttles by the real clock, which is years ahead of the test's.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	defer func() { utilruntime.ErrorHandlers = handlers }()

	synctest.Test(t, func(t *testing.T) {
		host, mended := fake.NewClientset(podIn("closed", "a")), time.Now().Add(time.Minute)
		host.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return time.Now().Before(mended), nil, errors.New("refused")
		})
		c, run := NewCacheOnDemand(Demand{
			Host: host, InUse: func() []string { return []string{"closed"} },
			Explain: func(err error) error { return fmt.Errorf("grant the right: %w", err) },
		})
		go run(t.Context())
		time.Sleep(sweepPeriod)
		if _, err := c.Select(t.Context(), "closed", labels.Everything()); !c.HasSynced() || !errors.Is(err, ErrNotSynced) || !strings.Contains(err.Error(), "grant the right") {
			t.Errorf("synced: %t; Select: %v", c.HasSynced(), err)
		}
		time.Sleep(3 * time.Minute)
		if selected, err := c.Select(t.Context(), "closed", labels.Everything()); err != nil || len(selected) != 1 {
			t.Errorf("once the host answers, %d pods are selected (%v)", len(selected), err)
		}
	})
}

func TestOneWatchTakesThePlaceOfTooMany(t *testing.T) {
	for _, atTheStart := range []int{1, watches.MaxNamespaces + 1} {
		synctest.Test(t, func(t *testing.T) {
			host, namespaces := fake.NewClientset(), make([]string, watches.MaxNamespaces+5)
			create := func(namespace, name string) {
				if err := host.Tracker().Add(podIn(namespace, name)); err != nil {
					t.Fatal(err)
				}
			}
			for i := range namespaces {
				namespaces[i] = fmt.Sprint("tenant-", i)
				create(namespaces[i], "a")
			}
			// The watch of the first namespace lags for ever.
			var opened []*watch.RaceFreeFakeWatcher
			host.PrependWatchReactor("pods", func(action clienttesting.Action) (bool, watch.Interface, error) {
				if action.GetNamespace() != namespaces[0] {
					return false, nil, nil
				}
				opened = append(opened, watch.NewRaceFreeFake())
				return true, opened[len(opened)-1], nil
			})
			c, run := NewCacheOnDemand(Demand{Host: host, InUse: func() []string { return namespaces[:atTheStart] }})
			selects := func(namespace, want string) {
				t.Helper()
				if selected, err := c.Select(t.Context(), namespace, labels.Everything()); err != nil || len(selected) != 1 || selected[0].Name != want {
					t.Errorf("%s has the pods %v (%v), want %s", namespace, selected, err, want)
				}
			}
			go run(t.Context())
			time.Sleep(sweepPeriod / 2)
			create(namespaces[0], "b")
			if err := host.CoreV1().Pods(namespaces[0]).Delete(t.Context(), "a", metav1.DeleteOptions{}); err != nil {
				t.Fatal(err)
			}
			for _, namespace := range namespaces[1:] {
				selects(namespace, "a")
			}

			synctest.Wait()
			told := sets.New[string]()
			c.OnChange(func(pod *corev1.Pod) { told.Insert(pod.Namespace + "/" + pod.Name) })
			time.Sleep(2 * idleLifetime)
			synctest.Wait()
			if atTheStart == 1 && !told.HasAll(namespaces[0]+"/a", namespaces[0]+"/b") {
				t.Error("the listener was not told of what the lagging watch had missed")
			}
			selects(namespaces[0], "b")
			selects(namespaces[1], "a")
			if len(opened) != 0 && !opened[0].IsStopped() || atTheStart > 1 && len(opened) > 0 {
				t.Errorf("with %d in use at the start, a namespace has a watch of its own", atTheStart)
			}
		})
	}
}

func TestAnEndedContextGetsListedPodsButDoesNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, answer := fake.NewClientset(podIn("slow", "a")), make(chan struct{})
		host.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			<-answer
			return false, nil, nil
		})
		c, run := NewCacheOnDemand(Demand{Host: host, InUse: func() []string { return nil }})
		go run(t.Context())
		synctest.Wait()
		start := time.Now()
		if _, err := c.Select(NoWait(t.Context()), "slow", labels.Everything()); !errors.Is(err, ErrNotSynced) || time.Since(start) > 0 {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		if _, err := c.Select(t.Context(), "slow", labels.Everything()); !errors.Is(err, ErrNotSynced) || time.Since(start) != firstListWait {
			t.Errorf("a caller that can wait got %v after %s", err, time.Since(start))
		}
		close(answer)
		synctest.Wait()
		if selected, err := c.Select(NoWait(t.Context()), "slow", labels.Everything()); err != nil || len(selected) != 1 {
			t.Errorf("once listed, %d pods are selected (%v)", len(selected), err)
		}
	})
}
