package apiserver

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"scalebridge.dev/scalebridge/internal/guarding"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	clientrest "k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/apis/install"
	"scalebridge.dev/scalebridge/pkg/autoscalers"
	"scalebridge.dev/scalebridge/pkg/events"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
	"scalebridge.dev/scalebridge/pkg/generated/informers/externalversions"
	"scalebridge.dev/scalebridge/pkg/pods"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// wiring holds what the features share, and collects what each of them adds to the server.
type wiring struct {
	options *options
	scheme  *runtime.Scheme
	config  *genericapiserver.RecommendedConfig
	host    *host

	// client reaches our own kinds over loopback. informers follow their stores, and drop managedFields.
	client    versioned.Interface
	informers externalversions.SharedInformerFactory

	pods        *pods.Cache
	autoscalers *autoscalers.Index
	recorder    record.EventRecorder
	reader      *stored.Reader
	scale       *scale.Config
	guard       *guarding.Controller

	resources map[schema.GroupVersion]map[string]rest.Storage
	// handlers serve paths outside the API.
	handlers map[string]http.Handler
	// tasks run on every replica, once it listens.
	tasks []func(context.Context)
	// controllers run once synced is closed, for each term in which this replica holds the Lease.
	controllers []func(context.Context)
	// synced is closed when each cache has synced, or the host has refused it.
	synced chan struct{}
}

func newWiring(ctx context.Context, o *options, host *host, etcd *clientv3.Client) (*wiring, error) {
	w := &wiring{
		options:   o,
		scheme:    install.NewScheme(),
		host:      host,
		reader:    stored.NewReader(etcd, o.recommended.Etcd.StorageConfig.Prefix, o.embedsEtcd()),
		resources: map[schema.GroupVersion]map[string]rest.Storage{},
		synced:    make(chan struct{}),
		handlers:  map[string]http.Handler{},
	}
	var err error
	if w.config, err = newConfig(o, w.scheme, host); err != nil {
		return nil, err
	}

	loopback := clientrest.CopyConfig(w.config.LoopbackClientConfig)
	loopback.UserAgent = "scalebridge"
	if w.client, err = versioned.NewForConfig(loopback); err != nil {
		return nil, fmt.Errorf("building the loopback client: %w", err)
	}
	w.informers = externalversions.NewSharedInformerFactoryWithOptions(w.client, 0, externalversions.WithTransform(dropManagedFields))

	if w.pods, err = pods.NewCache(host.informers.Core().V1().Pods()); err != nil {
		return nil, err
	}
	aliases := map[string]string{}
	if o.serveOpenShiftGroup {
		aliases[apps.OpenShiftGroupName] = apps.GroupName
	}
	if w.autoscalers, err = autoscalers.NewIndex(host.informers.Autoscaling().V2().HorizontalPodAutoscalers(), aliases); err != nil {
		return nil, err
	}

	// Requests are still served, and may have Events, after the signal to stop.
	broadcaster := record.NewBroadcaster(record.WithContext(context.WithoutCancel(ctx)))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: host.client.CoreV1().Events("")})
	w.recorder = broadcaster.NewRecorder(w.scheme, corev1.EventSource{Component: "scalebridge"})
	w.scale = &scale.Config{AutoscalerUsers: sets.New(o.autoscalerUsers...), Events: events.NewReporter(w.recorder, w.autoscalers)}
	return w, nil
}

// serve adds resources, by path, to a group and version.
func (w *wiring) serve(version schema.GroupVersion, resources map[string]rest.Storage) {
	if w.resources[version] == nil {
		w.resources[version] = map[string]rest.Storage{}
	}
	maps.Copy(w.resources[version], resources)
}

// filter passes authorized requests through a handler. Requests meet filters in the order in which they were added.
func (w *wiring) filter(wrap func(http.Handler) http.Handler) {
	buildChain := w.config.BuildHandlerChainFunc
	w.config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler {
		return buildChain(wrap(api), c)
	}
}

// start runs all that works in the background. It returns when the caches have settled, and until
// then the server is not ready.
func (w *wiring) start(ctx context.Context) {
	w.host.informers.Start(ctx.Done())
	w.informers.Start(ctx.Done())
	for _, task := range w.tasks {
		go task(ctx)
	}
	w.host.informers.WaitForCacheSync(ctx.Done())
	w.informers.WaitForCacheSync(ctx.Done())
	if cache.WaitForCacheSync(ctx.Done(), func() bool { return w.pods.HasSynced() || w.host.informers.Lacks("pods") != nil }) {
		close(w.synced)
	}
}

// onceWorkloadsAreListed holds back a controller that would take an empty cache for an empty cluster.
func (w *wiring) onceWorkloadsAreListed(controller func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		if cache.WaitForCacheSync(ctx.Done(), w.pods.HasSynced, func() bool { return w.host.informers.Lacks("replicationcontrollers") == nil }) {
			controller(ctx)
		}
	}
}
