package simulator

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	metadatafake "k8s.io/client-go/metadata/fake"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	namespace, name = "shop", "web"
	hpaUser         = "hpa"
	// The defaults of the server's flags.
	guardWindow, guardStartup, guardTimeout = 6 * time.Minute, 3 * time.Minute, time.Second
	// roundTrip is the least time that a read of metrics takes.
	roundTrip = 10 * time.Millisecond
)

// server is the real pipeline, reconciler, guard and records, on a host that shows them a world. It
// also stands for what they reach over the network: the metrics APIs, the workload's Scale, and a ScaleTarget's status.
type server struct {
	t        *testing.T
	host     *fake.Clientset
	kind     schema.GroupVersionKind
	delay    time.Duration
	guard    *guard.Guard
	pipeline pipeline.Pipeline
	changed  func(autoscalers.Target)

	mu              sync.Mutex
	count, observed int32
	readings        []hpametrics.Reading
	state           rules.State
	history         []scalebridge.ScaleChange
}

// guarded runs a scenario with the server between the HPA and the workload.
func guarded(t *testing.T, s Scenario) (trace Trace) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(s)
		srv := &server{
			t: t, host: fake.NewSimpleClientset(), kind: subject.ScaleTarget, count: w.count, observed: w.count,
			delay: roundTrip + time.Duration(s.ReadDelay)*time.Second,
		}
		if s.InPlace {
			srv.kind = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}
		}
		ctx, stop := context.WithCancel(t.Context())
		objects := newObjects(srv, w)
		srv.start(ctx)
		trace = w.run(func() (asked int32) {
			time.Sleep(time.Until(objects.at(w.now)))
			objects.show()
			if w.pollIsDue() {
				asked = srv.poll(ctx, w, objects)
			}
			time.Sleep(5 * roundTrip)
			if w.count = srv.subject().Replicas; w.count != w.scaledFor {
				w.reconcile()
				objects.show()
			}
			return asked
		})
		stop()
		// Let the reads that are under way time out.
		time.Sleep(time.Minute)
	})
	return trace
}

func (s *server) start(ctx context.Context) {
	s.versionConfigMaps()
	apps := restfake.CreateHTTPClient(func(*http.Request) (*http.Response, error) {
		const resources = `{"resources": [{"name": "deployments", "kind": "Deployment", "namespaced": true}]}`
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(resources))}, nil
	})
	apis, err := discovery.NewDiscoveryClientForConfigAndClient(&rest.Config{}, apps)
	s.must(err)

	factory, reconciler := informers.NewSharedInformerFactory(s.host, 0), pipeline.NewReconciler(s)
	config := guard.Config{
		DefaultMode: scalebridgev1.RolloutGuardEnabled, Window: guardWindow, Startup: guardStartup, Timeout: guardTimeout,
		Host: s.host, Metadata: metadatafake.NewSimpleMetadataClient(runtime.NewScheme()), Kinds: kinds.NewResolver(apis), Metrics: s, Scales: s,
		Namespaces: factory.Core().V1().Namespaces().Lister(), Enqueue: reconciler.Enqueue,
	}
	var errs [5]error
	var records *guard.Records
	config.Pods, errs[0] = pods.NewCache(factory.Core().V1().Pods())
	config.Autoscalers, errs[1] = autoscalers.NewIndex(factory.Autoscaling().V2().HorizontalPodAutoscalers(), nil)
	config.Events = events.NewReporter(&record.FakeRecorder{}, config.Autoscalers)
	config.Users, errs[2] = events.NewUsers(config.Autoscalers, config.Events, []string{hpaUser})
	records, errs[3] = guard.NewRecords(s.host, "system", config.Autoscalers, guardWindow)
	config.Records = records
	s.guard, errs[4] = guard.New(config)
	s.must(errors.Join(errs[:]...))
	s.must(s.guard.Serve(subject.ScaleTarget.GroupKind(), s))
	ledger, err := behavior.NewLedger(config.Autoscalers)
	s.must(err)
	s.pipeline = pipeline.Pipeline{Steps: []pipeline.Step{
		s.guard,
		pipeline.Behavior{Autoscalers: config.Autoscalers, Users: config.Users, Events: config.Events, Ledger: ledger, Recall: records.Recall},
	}, Events: config.Events}

	factory.Start(ctx.Done())
	go records.Run(ctx)
	go reconciler.Run(ctx, s.pipeline)
	synctest.Wait()
	go s.guard.Run(ctx)
	go s.guard.Lead(ctx)
}

// versionConfigMaps makes a write that rests on an old record conflict, which the fake host does not do by itself.
func (s *server) versionConfigMaps() {
	version := 0
	s.host.PrependReactor("*", "configmaps", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if write, ok := action.(clienttesting.CreateAction); ok {
			configMap := write.GetObject().(*corev1.ConfigMap)
			if configMap.ResourceVersion != "" && configMap.ResourceVersion != strconv.Itoa(version) {
				return true, nil, apierrors.NewConflict(corev1.Resource("configmaps"), configMap.Name, errors.New("it has changed"))
			}
			version++
			configMap.ResourceVersion = strconv.Itoa(version)
		}
		return false, nil, nil
	})
}

func (s *server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// poll is one turn of the HPA: it reads the Scale, writes it, and then its own status.
func (s *server) poll(ctx context.Context, w *world, objects *objects) (asked int32) {
	scale := s.subject()
	status := scale.StatusReplicas
	if !w.InPlace {
		status = s.guard.StatusReplicas(ctx, scale)
	}
	view, metrics := w.view(status)
	view.Spec = scale.Replicas
	desired := w.HPA.Poll(w.now, view, metrics)
	var decision pipeline.Decision
	if desired != scale.Replicas {
		asked = desired
		decision = s.pipeline.Decide(ctx, pipeline.Write{Subject: scale, User: hpaUser, Requested: desired, AtOnce: w.InPlace})
		if !s.store(scale.Replicas, decision.Replicas, hpaUser, decision.Reason) {
			decision.Commit = nil
		}
	}
	objects.report(view, metrics, desired)
	if decision.Commit != nil {
		decision.Commit(ctx, decision.Replicas)
	}
	return asked
}

// store changes the count, unless someone else has done so since it was from.
func (s *server) store(from, to int32, user string, reason scalebridge.ScaleReason) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count != from {
		return false
	}
	if to != from && s.kind == subject.ScaleTarget {
		s.history = history.Record(s.history, scalebridge.ScaleChange{Time: metav1.Now().Rfc3339Copy(), User: user, From: from, To: to, Reason: reason})
		s.changed(s.target())
	}
	s.count = to
	return true
}

func (s *server) target() autoscalers.Target {
	return autoscalers.Target{GroupKind: s.kind.GroupKind(), ObjectName: cache.NewObjectName(namespace, name)}
}

var selector = labels.SelectorFromSet(labels.Set{"app": name})

func (s *server) subject() *subject.Subject {
	s.mu.Lock()
	defer s.mu.Unlock()
	scaled := subject.OfScale(s.kind, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: name},
		Spec:       autoscalingv1.ScaleSpec{Replicas: s.count}, Status: autoscalingv1.ScaleStatus{Replicas: s.observed},
	})
	scaled.Selector, scaled.History = selector, s.history
	scaled.Rollout.Window, scaled.Rollout.Condition = (*scalebridge.RolloutWindow)(s.state.Window), s.state.Condition
	return scaled
}

// Read implements guard.MetricsReader.
func (s *server) Read(_ context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, _ labels.Selector) hpametrics.Evidence {
	s.mu.Lock()
	readings := s.readings
	s.mu.Unlock()
	time.Sleep(s.delay)
	return hpametrics.Evidence{HPA: hpa, Readings: readings, Time: time.Now()}
}

// Get implements guard.ScaleReader.
func (s *server) Get(context.Context, schema.GroupVersionKind, cache.ObjectName) (*subject.Subject, error) {
	return s.subject(), nil
}

// Rescale implements pipeline.Rescaler.
func (s *server) Rescale(_ context.Context, from *subject.Subject, to int32, _ string) (int32, bool, error) {
	return to, s.store(from.Replicas, to, pipeline.GuardManager, scalebridge.ScaleReasonReleased), nil
}

// Load and the methods below implement guard.Store, for a ScaleTarget.
func (s *server) Load(context.Context, autoscalers.Target, *subject.Subject) (*subject.Subject, error) {
	return s.subject(), nil
}

func (s *server) Recall(*subject.Subject) {}

func (s *server) Save(_ context.Context, _ *subject.Subject, state rules.State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state != s.state {
		s.state = state
		s.changed(s.target())
	}
	return nil
}

func (s *server) List() []autoscalers.Target {
	if s.kind != subject.ScaleTarget {
		return nil
	}
	return []autoscalers.Target{s.target()}
}

func (s *server) Watch(changed func(autoscalers.Target)) error {
	s.changed = changed
	return nil
}
