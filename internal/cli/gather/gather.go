// Package gather collects from a cluster the facts by which HorizontalPodAutoscalers are judged. It
// lists each kind once, however many HPAs there are, asks further only about those whose pods do not
// match their count, and changes nothing.
package gather

import (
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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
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

type gatherer struct {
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
func Facts(ctx context.Context, config *rest.Config, scope Scope) ([]*diagnose.Facts, error) {
	g, err := newGatherer(config, scope)
	if err != nil {
		return nil, err
	}
	g.Progress("listing HPAs")
	// The others in the namespace are read too, since they may select the same pods.
	all, wanted, err := g.listHPAs(ctx)
	if err != nil || len(wanted) == 0 {
		return nil, err
	}
	g.Progress("reading discovery")
	if err := g.discover(ctx); err != nil {
		return nil, fmt.Errorf("reading discovery: %w", err)
	}
	g.each("reading targets", all, func(facts *diagnose.Facts) { g.readTarget(ctx, facts) })
	g.readRelatives(ctx, all)
	g.Progress("listing pods")
	g.readPods(ctx, all)
	g.readMetrics(ctx, wanted)
	g.readCauses(ctx, wanted)
	g.readEvents(ctx, wanted)
	g.readNamespaces(ctx, wanted)
	g.cluster.Webhooks = g.readWebhooks(ctx)
	g.cluster.Settings = g.settings.Load()
	return wanted, ctx.Err()
}

func newGatherer(config *rest.Config, scope Scope) (*gatherer, error) {
	g := &gatherer{Scope: scope, collections: map[diagnose.Kind]func() *collection{}}
	return g, g.connect(config)
}

func (g *gatherer) connect(config *rest.Config) (err error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{} // That a kind is deprecated is no news to its HPA.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return settingsAsker{next, &g.settings} })
	if g.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	if g.reader, err = hpametrics.NewReader(config); err != nil {
		return err
	}
	if g.kube, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeJSON // Not every metrics server speaks protobuf.
	g.samples, err = metricsclient.NewForConfig(config)
	return err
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

func (g *gatherer) listHPAs(ctx context.Context) (all, wanted []*diagnose.Facts, err error) {
	client := g.kube.AutoscalingV2().HorizontalPodAutoscalers(g.Namespace)
	add := func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
		facts := &diagnose.Facts{HPA: hpa, Cluster: &g.cluster}
		facts.Evidence.HPA, facts.Evidence.Time = hpa, time.Now()
		if all = append(all, facts); g.wants(facts) {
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

// eachEvent adds to the evidence where it can: many users may not list events.
func (g *gatherer) eachEvent(ctx context.Context, selector string, visit func(*corev1.Event)) {
	_ = eachItem(ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.EventList, error) {
		options.FieldSelector = selector
		return g.kube.CoreV1().Events(g.Namespace).List(ctx, options)
	}, visit)
}

func (g *gatherer) readEvents(ctx context.Context, wanted []*diagnose.Facts) {
	byHPA := func(selector string) map[types.UID][]*corev1.Event {
		events := map[types.UID][]*corev1.Event{}
		g.eachEvent(ctx, "involvedObject.kind=HorizontalPodAutoscaler,"+selector, func(event *corev1.Event) {
			events[event.InvolvedObject.UID] = append(events[event.InvolvedObject.UID], event)
		})
		return events
	}
	rescales, notices := byHPA("reason=SuccessfulRescale"), byHPA("source=scalebridge")
	for _, facts := range wanted {
		facts.Rescales, facts.Notices = rescales[facts.HPA.UID], notices[facts.HPA.UID]
	}
}

func (g *gatherer) wants(facts *diagnose.Facts) bool { return g.Name == "" || facts.HPA.Name == g.Name }

// live reports whether an HPA is worth requests of its own.
func (g *gatherer) live(facts *diagnose.Facts) bool { return g.Namespace != "" && g.wants(facts) }

func (g *gatherer) each(stage string, all []*diagnose.Facts, visit func(*diagnose.Facts)) {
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
