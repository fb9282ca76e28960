package targets

import (
	"context"
	"sync"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// firstListWait is how long after the start of a watch a read would rather wait for it than go
// to the host. It spares the host one request for each ScaleTarget whenever the server starts.
const firstListWait = 3 * time.Second

const pageSize = 250

var openWatches = metrics.NewGaugeVec(&metrics.GaugeOpts{
	Namespace: "scalebridge", Name: "target_watches", StabilityLevel: metrics.ALPHA,
	Help: "Open watches of the kinds that ScaleTargets name, one for each of their namespaces while those are few. At 0, each read of such a target goes to the host.",
}, []string{"kind"})

var registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(openWatches) })

// kindWatch keeps a store of one scope current. It uses a bare Reflector, since an informer
// does not tell whether its watch is open.
type kindWatch struct {
	*store
	// settled is closed once the first list has arrived, failed or taken too long.
	settled chan struct{}
}

// startWatch calls changed for each object that changes, and allChanged after a list or a failure.
func startWatch(ctx context.Context, client dynamic.ResourceInterface, kind schema.GroupKind, changed func(cache.ObjectName), allChanged func()) *kindWatch {
	w := &kindWatch{settled: make(chan struct{})}
	settle := sync.OnceFunc(func() { close(w.settled) })
	time.AfterFunc(firstListWait, settle)
	disturbed := func() {
		settle()
		allChanged()
	}
	w.store = newStore(changed, disturbed)

	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			w.listed.Store(false)
			list, err := listPage(ctx, client, options)
			if err != nil {
				disturbed()
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			streamsList := options.SendInitialEvents != nil && *options.SendInitialEvents
			if streamsList {
				w.listed.Store(false)
			}
			events, err := client.Watch(ctx, options)
			if err != nil {
				// A host that cannot stream a list is asked for a plain one next.
				if !streamsList {
					disturbed()
				}
				return nil, err
			}
			w.open.Store(true)
			openWatches.WithLabelValues(kind.String()).Inc()
			return closingWatch{events, sync.OnceFunc(func() {
				w.open.Store(false)
				openWatches.WithLabelValues(kind.String()).Dec()
			})}, nil
		},
	}
	reflector := cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(source, client), &unstructured.Unstructured{}, w.store,
		cache.ReflectorOptions{Name: "targets", TypeDescription: kind.String()})
	go reflector.RunWithContext(ctx)
	return w
}

// listPage compacts each page of a list before the next is fetched. The host ignores the limit at
// the versions that a Reflector asks for, and a large kind decoded whole would take gigabytes.
func listPage(ctx context.Context, client dynamic.ResourceInterface, options metav1.ListOptions) (runtime.Object, error) {
	page, err := client.List(ctx, metav1.ListOptions{Limit: pageSize, Continue: options.Continue})
	if err != nil {
		return nil, err
	}
	list := &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
	for i := range page.Items {
		o, err := asObject(&page.Items[i])
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, o)
	}
	return list, nil
}

// get returns an object if it can be answered from memory.
func (w *kindWatch) get(ctx context.Context, name cache.ObjectName) *object {
	if w == nil {
		return nil
	}
	select {
	case <-w.settled:
	case <-ctx.Done():
	}
	return w.store.get(name)
}

// closingWatch reports its end. A Reflector stops every watch that it has finished with.
type closingWatch struct {
	watch.Interface
	closed func()
}

func (w closingWatch) Stop() {
	w.closed()
	w.Interface.Stop()
}
