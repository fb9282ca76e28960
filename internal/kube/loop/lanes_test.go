package loop

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func TestNamespacesThatHangDoNotStopAnother(t *testing.T) {
	const workers = 2
	for _, namespaces := range []int{1, 5} {
		t.Run(strconv.Itoa(namespaces), func(t *testing.T) {
			ctx, endTerm := context.WithTimeout(t.Context(), 20*time.Second)
			defer endTerm()
			hanging, served := make(chan string, 200*namespaces), false
			l := New(t.Name(), workers, func(ctx context.Context, name cache.ObjectName) error {
				if name.Namespace == "other" {
					served = ctx.Err() == nil
					endTerm()
				} else if ctx.Err() == nil {
					hanging <- name.Namespace
					<-ctx.Done()
				}
				return nil
			})
			for i := range cap(hanging) {
				l.Add(cache.NewObjectName(fmt.Sprint("stuck-", i/200), strconv.Itoa(i)))
			}
			var term sync.WaitGroup
			term.Go(func() { l.Run(ctx) })
			running := map[string]int{}
			for range workers * namespaces {
				select {
				case namespace := <-hanging:
					running[namespace]++
				case <-ctx.Done():
				}
			}
			l.Add(cache.NewObjectName("other", "web"))
			term.Wait()
			if !served || len(running) != namespaces || len(hanging) > 0 {
				t.Errorf("the other namespace was served: %t, beside the Syncs %v and %d more", served, running, len(hanging))
			}
		})
	}
}

func TestAReplicaThatDoesNotLeadQueuesNothingAndMissesNothing(t *testing.T) {
	synced := make(chan string, 1000)
	l := New(t.Name(), 1, func(_ context.Context, name cache.ObjectName) error {
		synced <- name.Name
		return nil
	})
	handler := l.Handler()
	object := func(name string) *metav1.ObjectMeta { return &metav1.ObjectMeta{Namespace: "shop", Name: name} }
	lead := func(want ...string) {
		t.Helper()
		ctx, endTerm := context.WithCancel(t.Context())
		var term sync.WaitGroup
		term.Go(func() { l.Run(ctx) })
		defer term.Wait()
		defer endTerm()
		got := []string{<-synced}
		l.Add(cache.NewObjectName("shop", "last"))
		for name := <-synced; name != "last"; name = <-synced {
			got = append(got, name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("the term synced %v, want %v", got, want)
		}
	}

	for i := range 100 {
		passing := object(strconv.Itoa(i))
		handler.OnAdd(passing, false)
		handler.OnDelete(passing)
		l.Add(cache.MetaObjectToName(passing))
	}
	handler.OnAdd(object("web"), false)
	lead("web")

	handler.OnDelete(object("web"))
	handler.OnAdd(object("db"), false)
	lead("db", "web")
}
