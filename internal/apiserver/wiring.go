package apiserver

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	genericapiserver "k8s.io/apiserver/pkg/server"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"scalebridge.dev/scalebridge/internal/apiserver/hostinformers"
	"scalebridge.dev/scalebridge/internal/apiserver/registration"
	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/internal/hold"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/keepcount"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	webhookregistration "scalebridge.dev/scalebridge/internal/kube/webhook/registration"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/apis/install"
)

// wiring is the base of the server, which needs no etcd. It also collects what the other parts add.
type wiring struct {
	options *options
	scheme  *runtime.Scheme
	config  *genericapiserver.RecommendedConfig
	host    *host

	registrar   *registration.Registrar
	hooks       *webhookregistration.Registrar
	pods        *pods.Cache
	autoscalers *autoscalers.Index
	recorder    record.EventRecorder
	events      *events.Reporter
	kinds       *kinds.Resolver

	users    *events.Users
	pipeline pipeline.Pipeline
	scales   *pipeline.Scales
	inPlace  *pipeline.Webhook
	keeper   *keepcount.Keeper
	guard    *guard.Guard
	holds    *hold.Holds

	// inUse list the namespaces in which each part needs the pods. They read the caches of factories.
	inUse     []func() []string
	watchPods func(context.Context)

	factories []informerFactory
	// tasks run on every replica, once it listens.
	tasks []func(context.Context)
	// controllers run once synced is closed, for each term in which this replica holds the Lease.
	controllers []func(context.Context)
	// synced is closed when each cache has synced, or the host has refused it.
	synced chan struct{}
}

type informerFactory interface {
	Start(stop <-chan struct{})
	WaitForCacheSync(stop <-chan struct{}) map[reflect.Type]bool
}

func newWiring(ctx context.Context, o *options, host *host) (*wiring, error) {
	w := &wiring{options: o, scheme: install.NewScheme(), host: host, factories: []informerFactory{host.informers}, synced: make(chan struct{})}
	w.config, w.kinds = newConfig(w.scheme, host), kinds.NewResolver(host.client.Discovery())

	aggregator, err := apiregistrationclient.NewForConfig(host.config)
	if err != nil {
		return nil, err
	}
	w.registrar = &registration.Registrar{
		APIServices: aggregator.APIServices(),
		Namespace:   o.namespace,
		Groups:      groupsOf(o),
	}

	w.pods, w.watchPods = pods.NewCacheOnDemand(pods.Demand{Host: host.client, InUse: w.namespacesInUse, Explain: hostinformers.Explain})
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
	w.recorder = broadcaster.NewRecorder(w.scheme, corev1.EventSource{Component: events.Component})
	w.events = events.NewReporter(w.recorder, w.autoscalers)
	return w, nil
}

// start runs all that works in the background. It returns when the caches have settled, and until
// then the server is not ready.
func (w *wiring) start(ctx context.Context) {
	for _, factory := range w.factories {
		factory.Start(ctx.Done())
	}
	for _, task := range w.tasks {
		go task(ctx)
	}
	for _, factory := range w.factories {
		factory.WaitForCacheSync(ctx.Done())
	}
	go w.watchPods(ctx)
	if cache.WaitForCacheSync(ctx.Done(), w.pods.HasSynced) {
		close(w.synced)
		unmapProgram()
	}
}

func (w *wiring) namespacesInUse() (namespaces []string) {
	for _, list := range w.inUse {
		namespaces = append(namespaces, list()...)
	}
	return namespaces
}

// labelled lists the namespaces that have opted in.
func (w *wiring) labelled(label optin.Label) func() []string {
	lister := w.host.informers.Core().V1().Namespaces().Lister()
	return func() []string { return label.Namespaces(lister) }
}
