package pods

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
)

func TestAnUnsyncedCacheDoesNotAnswerZero(t *testing.T) {
	c, err := NewCache(informers.NewSharedInformerFactory(fake.NewClientset(), 0).Core().V1().Pods())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Select(t.Context(), "a", labels.Everything()); !errors.Is(err, ErrNotSynced) {
		t.Fatalf("got %v, want %v", err, ErrNotSynced)
	}
}

func TestTheIndexesAgreeWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	i := &index{byLabel: map[label]map[string]*corev1.Pod{}}
	c := &Cache{indexOf: func(context.Context, string) (*index, error) { return i, nil }}
	notified := sets.New[cache.ObjectName]()
	interests := c.NewInterests(func(name cache.ObjectName) { notified.Insert(name) })
	selectors := map[cache.ObjectName]labels.Selector{}
	for _, text := range []string{"app=0", "app=1,tier=0", "app in (0,1)", "app in (2)", "tier notin (1)", "tier", "!tier,app==2"} {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		name := cache.NewObjectName("ns0", text)
		selectors[name] = selector
		interests.Set(name, labels.SelectorFromSet(labels.Set{"app": "replaced"}))
		interests.Set(name, selector)
	}

	all := map[cache.ObjectName]*corev1.Pod{}
	for range 3000 {
		name := cache.NewObjectName(fmt.Sprint("ns", random.IntN(2)), fmt.Sprint("pod", random.IntN(10)))
		old, pod := all[name], &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Labels: map[string]string{}}}
		for _, key := range []string{"app", "tier"} {
			if n := random.IntN(4); n < 3 {
				pod.Labels[key] = fmt.Sprint(n)
			}
		}
		clear(notified)
		if old != nil && random.IntN(3) == 0 {
			// A deletion may report labels that no earlier event did.
			c.notify(i.replace(pod, nil))
			pod = nil
		} else {
			c.notify(i.replace(old, pod), pod)
		}
		all[name] = pod

		for object, selector := range selectors {
			matches := func(p *corev1.Pod) bool {
				return p != nil && p.Namespace == object.Namespace && selector.Matches(labels.Set(p.Labels))
			}
			if want := matches(old) || matches(pod); notified.Has(object) != want {
				t.Fatalf("%q notified: %t, want %t", selector, !want, want)
			}
			var got, want []string
			selected, _ := c.Select(t.Context(), object.Namespace, selector)
			for _, p := range selected {
				got = append(got, p.Name)
			}
			for _, p := range all {
				if matches(p) {
					want = append(want, p.Name)
				}
			}
			slices.Sort(got)
			slices.Sort(want)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%q selects other pods than a scan:\n%s", selector, diff)
			}
		}
	}

	for _, pod := range all {
		if pod != nil {
			i.replace(pod, nil)
		}
	}
	for object := range selectors {
		interests.Set(object, nil)
	}
	if n := len(i.byLabel) + len(interests.byLabel) + len(interests.filedAt); n > 0 {
		t.Errorf("%d index entries outlive their pods and objects", n)
	}
}
