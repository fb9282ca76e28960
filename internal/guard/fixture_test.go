package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	metadatafake "k8s.io/client-go/metadata/fake"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	eventrecord "k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	testWindow  = 6 * time.Minute
	testStartup = 3 * time.Minute
	hpaUser     = "hpa"
	kedaUser    = "system:serviceaccount:autoscaling:keda-operator"
)

var deployment = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}

func TestMain(m *testing.M) {
	// The last handler pauses by the real time of the previous error, which a fake clock takes for decades.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
	m.Run()
}

// shop is a labelled namespace on a fake clock, with the real pipeline, guard and records. Its Deployment web has 4 replicas,
// and 4 more pods of a second revision. Its HPA holds memory at 50%.
type shop struct {
	*Guard
	t        *testing.T
	host     *fake.Clientset
	metadata *metadatafake.FakeMetadataClient
	pipeline pipeline.Pipeline
	recorder *eventrecord.FakeRecorder

	mu       sync.Mutex
	replicas int32
	// memory is each pod's usage, in percent, and delay how long a read takes. With no usage, a read fails.
	memory     int64
	delay      time.Duration
	reads      int
	rescaleErr error
}

func inShop(t *testing.T, label string, test func(*shop)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &shop{t: t, replicas: 4, memory: 45, recorder: eventrecord.NewFakeRecorder(1000), host: fake.NewClientset(
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{scalebridgev1.GuardLabel: label}}},
			&autoscalingv2.HorizontalPodAutoscaler{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "hpa"},
				Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
					ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, MaxReplicas: 20,
					Metrics: []autoscalingv2.MetricSpec{{Resource: &autoscalingv2.ResourceMetricSource{
						Name: corev1.ResourceMemory, Target: autoscalingv2.MetricTarget{AverageUtilization: new(int32(50))},
					}}},
				},
				Status: autoscalingv2.HorizontalPodAutoscalerStatus{CurrentReplicas: 4},
			},
		)}
		for i := range 8 {
			s.must(s.host.Tracker().Add(podOf(i)))
		}
		s.start()
		test(s)
		// Let the reads that are under way time out.
		s.pass(2 * metricsTimeout)
	})
}

func podOf(i int) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: strconv.Itoa(i), Labels: map[string]string{"app": "web", "pod-template-hash": strconv.Itoa(i / 4)}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("100")}}}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func (s *shop) start() {
	version := 0
	s.host.PrependReactor("*", "configmaps", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if write, ok := action.(clienttesting.CreateAction); ok {
			version++
			write.GetObject().(*corev1.ConfigMap).ResourceVersion = strconv.Itoa(version)
		}
		return false, nil, nil
	})
	apps := restfake.CreateHTTPClient(func(*http.Request) (*http.Response, error) {
		const resources = `{"resources": [{"name": "deployments", "kind": "Deployment", "namespaced": true}]}`
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(resources))}, nil
	})
	apis, err := discovery.NewDiscoveryClientForConfigAndClient(&rest.Config{}, apps)
	s.must(err)
	s.metadata = metadatafake.NewSimpleMetadataClient(metadatafake.NewTestScheme())

	factory, reconciler := informers.NewSharedInformerFactory(s.host, 0), pipeline.NewReconciler(s)
	config := Config{
		DefaultMode: scalebridgev1.RolloutGuardEnabled, Window: testWindow, Startup: testStartup, Timeout: time.Second, Host: s.host, Metadata: s.metadata, Metrics: s, Scales: s,
		Kinds:      kinds.NewResolver(apis),
		Namespaces: factory.Core().V1().Namespaces().Lister(), Enqueue: reconciler.Enqueue,
	}
	var errs [5]error
	var records *Records
	config.Pods, errs[0] = pods.NewCache(factory.Core().V1().Pods())
	config.Autoscalers, errs[1] = autoscalers.NewIndex(factory.Autoscaling().V2().HorizontalPodAutoscalers(), nil)
	config.Events = events.NewReporter(s.recorder, config.Autoscalers)
	config.Users, errs[2] = events.NewUsers(config.Autoscalers, config.Events, []string{hpaUser, kedaUser})
	records, errs[3] = NewRecords(s.host, "system", config.Autoscalers, testWindow)
	config.Records = records
	s.Guard, errs[4] = New(config)
	s.must(errors.Join(errs[:]...))
	ledger, err := behavior.NewLedger(config.Autoscalers)
	s.must(err)
	s.pipeline = pipeline.Pipeline{Steps: []pipeline.Step{
		s.Guard,
		pipeline.Behavior{Autoscalers: config.Autoscalers, Users: config.Users, Events: config.Events, Ledger: ledger, Recall: records.Recall},
	}, Events: config.Events}

	ctx := s.t.Context()
	factory.Start(ctx.Done())
	go records.Run(ctx)
	go reconciler.Run(ctx, s.pipeline)
	synctest.Wait()
	go s.Run(ctx)
	go s.Lead(ctx)
	s.pass(time.Second)
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *shop) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *shop) Read(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, _ labels.Selector) hpametrics.Evidence {
	var memory int64
	var delay time.Duration
	s.set(func() { memory, delay, s.reads = s.memory, s.delay, s.reads+1 })
	reading := hpametrics.Reading{Pods: map[string]int64{}}
	for i := range 8 {
		reading.Pods[strconv.Itoa(i)] = memory * 1000
	}
	select {
	case <-time.After(delay + time.Millisecond):
	case <-ctx.Done():
		reading.Err = ctx.Err()
	}
	if memory == 0 {
		reading.Err = errors.New("it is down")
	}
	return hpametrics.Evidence{HPA: hpa, Readings: []hpametrics.Reading{reading}, Time: time.Now()}
}

func (s *shop) Get(_ context.Context, kind schema.GroupVersionKind, _ cache.ObjectName) (*subject.Subject, error) {
	return s.subject(kind), nil
}

func (s *shop) editHPA(edit func(*autoscalingv2.HorizontalPodAutoscaler)) {
	hpas := s.host.AutoscalingV2().HorizontalPodAutoscalers("shop")
	hpa, err := hpas.Get(s.t.Context(), "web", metav1.GetOptions{})
	s.must(err)
	edit(hpa)
	_, err = hpas.Update(s.t.Context(), hpa, metav1.UpdateOptions{})
	s.must(err)
	synctest.Wait()
}

// polls writes the status of an HPA that has just asked for a count.
func (s *shop) polls(current, desired int32) {
	s.editHPA(func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
		hpa.Status.CurrentReplicas, hpa.Status.DesiredReplicas = current, desired
		hpa.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale, Reason: "SucceededRescale"}}
	})
}

func (s *shop) Rescale(_ context.Context, from *subject.Subject, to int32, _ string) (int32, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rescaleErr != nil || from.Replicas != s.replicas {
		return 0, false, s.rescaleErr
	}
	s.replicas = to
	return to, true, nil
}

func (s *shop) subject(kind schema.GroupVersionKind) *subject.Subject {
	s.mu.Lock()
	defer s.mu.Unlock()
	return subject.OfScale(kind, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web"},
		Spec:       autoscalingv1.ScaleSpec{Replicas: s.replicas}, Status: autoscalingv1.ScaleStatus{Replicas: s.replicas, Selector: "app=web"},
	})
}

// decide is the webhook's part of a write, which must take no time.
func (s *shop) decide(requested int32) pipeline.Decision {
	s.t.Helper()
	began := time.Now()
	decision := s.pipeline.Decide(s.t.Context(), pipeline.Write{Subject: s.subject(deployment), User: hpaUser, Requested: requested, AtOnce: true})
	if waited := time.Since(began); waited > 0 {
		s.t.Errorf("the webhook waited for %s", waited)
	}
	return decision
}

// write makes a write of the HPA's that succeeds, and checks the answer.
func (s *shop) write(requested, want int32) {
	s.t.Helper()
	decision := s.decide(requested)
	if decision.Replicas != want {
		s.t.Errorf("a write of %d stored %d, want %d: %q", requested, decision.Replicas, want, decision.Warnings)
	}
	s.set(func() { s.replicas = decision.Replicas })
	if decision.Commit != nil {
		decision.Commit(s.t.Context(), decision.Replicas)
	}
	synctest.Wait()
}

// after lets time pass, and checks the count, and that each of the Events has come since the last call.
func (s *shop) after(d time.Duration, want int32, reasons ...string) {
	s.t.Helper()
	s.pass(d)
	var told string
	for len(s.recorder.Events) > 0 {
		told += fmt.Sprintln(<-s.recorder.Events)
	}
	missing := slices.ContainsFunc(reasons, func(reason string) bool { return !strings.Contains(told, reason) })
	if got := s.subject(deployment).Replicas; got != want || missing {
		s.t.Errorf("after %s the count is %d, want %d and the Events %q among:\n%s", d, got, want, reasons, told)
	}
}

func (s *shop) records() []corev1.ConfigMap {
	all, err := s.host.CoreV1().ConfigMaps("system").List(s.t.Context(), metav1.ListOptions{})
	s.must(err)
	return all.Items
}
