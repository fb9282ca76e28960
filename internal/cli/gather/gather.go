// Package gather collects from a cluster the facts by which HorizontalPodAutoscalers are judged. It
// lists each kind once, however many HPAs there are, asks further only about those whose pods do not
// match their count, and changes nothing.
package gather

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/cli/timeline"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/hpa/settings"
)

const (
	concurrency = 16
	pageSize    = 1000
)

// Scope says which HPAs to read.
type Scope struct {
	// Namespace is empty for all. Then Scales and metrics are taken from lists, where that is possible.
	Namespace string
	// Name is empty for all in the namespace.
	Name string
	// Progress is told what is being done.
	Progress func(stage string)
}

// Gatherer reads one cluster for one command. It reads discovery, and the list of each kind, only once.
type Gatherer struct {
	Scope
	kube    kubernetes.Interface
	dynamic dynamic.Interface
	samples metricsclient.PodMetricsesGetter
	reader  *hpametrics.Reader

	cluster  diagnose.Cluster
	settings atomic.Pointer[settings.Settings]

	mu          sync.Mutex
	collections map[diagnose.Kind]func() *collection
}

// Facts returns the facts of each HPA in scope. It fails only if it cannot find the HPAs or read
// discovery; any other failure is one of the facts.
func (g *Gatherer) Facts(ctx context.Context) ([]*diagnose.Facts, error) {
	g.Progress("listing HPAs")
	// The others in the namespace are read too, since they may select the same pods.
	all, wanted, err := g.listHPAs(ctx)
	if err != nil || len(wanted) == 0 {
		return nil, err
	}
	g.Progress("reading discovery")
	if err := g.discover(ctx); err != nil {
		return nil, err
	}
	g.each("reading targets", all, func(facts *diagnose.Facts) { g.readTarget(ctx, facts) })
	g.readRelatives(ctx, all)
	g.Progress("listing pods")
	g.readPods(ctx, all)
	g.readMetrics(ctx, wanted)
	g.readBusyMetrics(ctx, wanted)
	g.readCauses(ctx, wanted)
	g.readEvents(ctx, wanted)
	g.readApplications(ctx, wanted)
	g.readNamespaces(ctx, wanted)
	g.readHolds(ctx, wanted)
	g.cluster.Webhooks = g.readWebhooks(ctx)
	g.cluster.Settings = g.settings.Load()
	return wanted, ctx.Err()
}

// New returns a Gatherer that has asked nothing yet.
func New(config *rest.Config, scope Scope) (*Gatherer, error) {
	g := &Gatherer{Scope: scope, collections: map[diagnose.Kind]func() *collection{}}
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{} // That a kind is deprecated is no news to its HPA.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return settingsAsker{next, &g.settings} })
	var errs [4]error
	g.dynamic, errs[0] = dynamic.NewForConfig(config)
	g.reader, errs[1] = hpametrics.NewReader(config)
	g.kube, errs[2] = kubernetes.NewForConfig(config)
	config.ContentType = runtime.ContentTypeJSON // Not every metrics server speaks protobuf.
	g.samples, errs[3] = metricsclient.NewForConfig(config)
	return g, cmp.Or(errs[:]...)
}

// settingsAsker asks for the server's settings with every request, and keeps an answer.
type settingsAsker struct {
	next   http.RoundTripper
	answer *atomic.Pointer[settings.Settings]
}

func (a settingsAsker) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set(settings.Header, "true")
	response, err := a.next.RoundTrip(request)
	if err == nil && a.answer.Load() == nil {
		a.answer.CompareAndSwap(nil, settings.From(response.Header))
	}
	return response, err
}

func (g *Gatherer) listHPAs(ctx context.Context) (all, wanted []*diagnose.Facts, err error) {
	client := g.kube.AutoscalingV2().HorizontalPodAutoscalers(g.Namespace)
	add := func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
		facts := &diagnose.Facts{HPA: hpa, Cluster: &g.cluster}
		facts.Evidence.HPA, facts.Evidence.Time = hpa, time.Now()
		if all = append(all, facts); g.includes(facts.HPA.Name) {
			wanted = append(wanted, facts)
		}
	}
	err = eachItem(ctx, client.List, add)
	if g.Name == "" || len(wanted) > 0 {
		return all, wanted, err
	}
	// This gives the usual error for a missing HPA, and serves a user who may get but not list.
	hpa, err := client.Get(ctx, g.Name, metav1.GetOptions{})
	if err == nil {
		add(hpa)
	}
	return all, wanted, err
}

// events returns those that it can: many users may not list them.
func (g *Gatherer) events(ctx context.Context, selector string, keyOf func(*corev1.Event) string) map[string][]*corev1.Event {
	found := map[string][]*corev1.Event{}
	_ = eachItem(ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.EventList, error) {
		options.FieldSelector = selector
		return g.kube.CoreV1().Events(g.Namespace).List(ctx, options)
	}, func(event *corev1.Event) { found[keyOf(event)] = append(found[keyOf(event)], event) })
	return found
}

func (g *Gatherer) readEvents(ctx context.Context, wanted []*diagnose.Facts) {
	const onHPAs = "involvedObject.kind=HorizontalPodAutoscaler,"
	byUID := func(event *corev1.Event) string { return string(event.InvolvedObject.UID) }
	rescales, notices := g.events(ctx, onHPAs+"reason="+timeline.ReasonRescale, byUID), g.events(ctx, onHPAs+"source="+events.Component, byUID)
	scalings := g.events(ctx, "reason="+timeline.ReasonScaling, byUID)
	for _, facts := range wanted {
		facts.Rescales, facts.Notices = rescales[string(facts.HPA.UID)], notices[string(facts.HPA.UID)]
		if facts.Workload != nil {
			facts.Scalings = scalings[string(facts.Workload.GetUID())]
		}
	}
}

func (s Scope) includes(hpa string) bool { return s.Name == "" || s.Name == hpa }

// live reports whether an HPA is worth requests of its own.
func (g *Gatherer) live(facts *diagnose.Facts) bool {
	return g.Namespace != "" && g.includes(facts.HPA.Name)
}

func (g *Gatherer) each(stage string, all []*diagnose.Facts, visit func(*diagnose.Facts)) {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, facts := range all {
		g.Progress(fmt.Sprintf("%s: %d of %d", stage, i+1, len(all)))
		group.Go(func() error {
			visit(facts)
			return nil
		})
	}
	_ = group.Wait() // No visit fails.
}

// eachItem lists in pages.
func eachItem[List, Item runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), visit func(Item)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize = pageSize
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(Item))
		return nil
	})
}

// List returns the objects of a resource that can be read as a T.
func List[T any](ctx context.Context, resource dynamic.ResourceInterface) (all []T, err error) {
	err = eachItem(ctx, resource.List, func(object *unstructured.Unstructured) {
		if typed, ok := convert[T](object); ok {
			all = append(all, *typed)
		}
	})
	return all, err
}
