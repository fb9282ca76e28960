package hpametrics_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
)

const (
	resourceAPI = "/apis/metrics.k8s.io/v1beta1/namespaces/shop/"
	customAPI   = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/"
	externalAPI = "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/"

	customList   = `{"kind":"MetricValueList","apiVersion":"custom.metrics.k8s.io/v1beta2","items":`
	externalList = `{"kind":"ExternalMetricValueList","apiVersion":"external.metrics.k8s.io/v1beta1","items":`
)

// answers holds the body for each path and its selectors.
var answers = map[string]string{
	"/api":  `{"kind":"APIVersions","versions":["v1"]}`,
	"/apis": `{"kind":"APIGroupList","groups":[{"name":"custom.metrics.k8s.io","versions":[{"groupVersion":"custom.metrics.k8s.io/v1beta2","version":"v1beta2"}]}]}`,
	"/api/v1": `{"kind":"APIResourceList","groupVersion":"v1","resources":[
		{"name":"pods","kind":"Pod","namespaced":true},{"name":"services","kind":"Service","namespaced":true}]}`,
	resourceAPI + "pods app=web": `{"kind":"PodMetricsList","apiVersion":"metrics.k8s.io/v1beta1","items":[
		{"metadata":{"name":"a"},"containers":[{"name":"app","usage":{"cpu":"100m","memory":"1k"}},{"name":"proxy","usage":{"cpu":"1500u","memory":"2k"}}]},
		{"metadata":{"name":"b"},"containers":[{"name":"app","usage":{"cpu":"200m","memory":"3k"}},{"name":"proxy","usage":{"cpu":"5m"}}]},
		{"metadata":{"name":"c"},"containers":[]}]}`,
	customAPI + "pods/*/requests app=web verb=GET": customList + `[{"describedObject":{"name":"a"},"value":"7"}]}`,
	customAPI + "services/web/latency":             customList + `[{"value":"250m"}]}`,
	customAPI + "metrics/jobs":                     customList + `[{"value":"4"}]}`,
	externalAPI + "queue topic=orders":             externalList + `[{"value":"30"},{"value":"12"}]}`,
	externalAPI + "huge":                           externalList + `[{"value":"9E"},{"value":"9E"}]}`,
	externalAPI + "empty":                          externalList + `[]}`,
}

func serve(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	body, ok := answers[strings.Join(strings.Fields(r.URL.Path+" "+query.Get("labelSelector")+" "+query.Get("metricLabelSelector")), " ")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, body)
}

func read(ctx context.Context, t *testing.T, handler http.HandlerFunc, metrics string) []hpametrics.Reading {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	reader, err := hpametrics.NewReader(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	hpa := &autoscalingv2.HorizontalPodAutoscaler{}
	hpa.Namespace = "shop"
	if err := yaml.UnmarshalStrict([]byte(metrics), &hpa.Spec.Metrics); err != nil {
		t.Fatal(err)
	}
	return reader.Read(ctx, hpa, labels.SelectorFromSet(labels.Set{"app": "web"})).Readings
}

func TestEveryKindOfMetricIsRead(t *testing.T) {
	var lists atomic.Int32
	got := read(t.Context(), t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, resourceAPI) {
			lists.Add(1)
		}
		serve(w, r)
	}, `
- resource: {name: cpu}
- resource: {name: memory}
- containerResource: {name: memory, container: app}
- pods: {metric: {name: requests, selector: {matchLabels: {verb: GET}}}}
- object: {metric: {name: latency}, describedObject: {apiVersion: v1, kind: Service, name: web}}
- object: {metric: {name: jobs}, describedObject: {apiVersion: v1, kind: Namespace, name: another}}
- external: {metric: {name: queue, selector: {matchLabels: {topic: orders}}}}
- external: {metric: {name: huge}}`)
	want := []hpametrics.Reading{
		{Pods: map[string]int64{"a": 102, "b": 205}},
		{Pods: map[string]int64{"a": 3e6}},
		{Pods: map[string]int64{"a": 1e6, "b": 3e6}},
		{Pods: map[string]int64{"a": 7000}},
		{Value: 250},
		{Value: 4000},
		{Value: 42000},
		{Value: math.MaxInt64},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("readings (-want +got):\n%s", diff)
	}
	if n := lists.Load(); n != 1 {
		t.Errorf("listed the pods' metrics %d times, want once", n)
	}
}

func TestAnAbsentMetricIsAnErrorAndNotZero(t *testing.T) {
	for i, reading := range read(t.Context(), t, serve, `
- external: {metric: {name: empty}}
- external: {metric: {name: unknown}}
- pods: {metric: {name: unknown}}
- object: {metric: {name: latency}, describedObject: {apiVersion: example.com/v1, kind: Unknown, name: web}}
- external: {metric: {name: queue, selector: {matchExpressions: [{key: topic, operator: Near}]}}}
- type: Future`) {
		if reading.Err == nil {
			t.Errorf("metric %d: got %+v, want an error", i, reading)
		}
	}
}

func TestMetricsAreReadAtOnceAndAHungAPIIsNotWaitedFor(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// No request is ever answered, and the context ends only when all three are in flight.
	var arrived atomic.Int32
	for i, reading := range read(ctx, t, func(http.ResponseWriter, *http.Request) {
		if arrived.Add(1) == 3 {
			cancel()
		}
		<-t.Context().Done()
	}, `
- external: {metric: {name: queue}}
- pods: {metric: {name: requests}}
- resource: {name: cpu}`) {
		if !errors.Is(reading.Err, context.Canceled) {
			t.Errorf("metric %d: got %+v, want the context's error", i, reading)
		}
	}
}
