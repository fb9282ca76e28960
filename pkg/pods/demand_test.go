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
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func podIn(namespace, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func TestOnlyNamespacesThatMatterAreHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fake.NewClientset(podIn("served", "a"), podIn("asked", "a"), podIn("stranger", "a"))
		c, run := NewCacheOnDemand(Demand{Host: host, InUse: func() []string { return []string{"served"} }})
		holds := func(when string, want ...string) {
			t.Helper()
			synctest.Wait()
			c.mu.RLock()
			defer c.mu.RUnlock()
			held := sets.New[string]()
			for l := range c.byLabel {
				held.Insert(l.namespace)
			}
			if diff := cmp.Diff(want, sets.List(held)); diff != "" {
				t.Errorf("%s, other namespaces are held than should be:\n%s", when, diff)
			}
		}
		selects := func(want int) {
			t.Helper()
			if selected, err := c.Select("asked", labels.Everything()); err != nil || len(selected) != want {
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
		if _, err := c.Select("closed", labels.Everything()); !c.HasSynced() || !errors.Is(err, ErrNotSynced) || !strings.Contains(err.Error(), "grant the right") {
			t.Errorf("synced: %t; Select: %v", c.HasSynced(), err)
		}
		time.Sleep(3 * time.Minute)
		if selected, err := c.Select("closed", labels.Everything()); err != nil || len(selected) != 1 {
			t.Errorf("once the host answers, %d pods are selected (%v)", len(selected), err)
		}
	})
}
