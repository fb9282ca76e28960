package guard

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func twice(format string) string {
	return fmt.Sprintf(format, "old") + "," + fmt.Sprintf(format, "new")
}

// host has one replica in mid-rollout, with memory at 70% of its request, and an HPA with a minimum of 2.
var host = map[string]string{
	"/api/v1/namespaces/shop/pods": `{"kind":"PodList","apiVersion":"v1","items":[` + twice(
		`{"metadata":{"name":%q,"labels":{"revision":%[1]q}},"status":{"phase":"Running"},
		  "spec":{"containers":[{"name":"app","resources":{"requests":{"memory":"100"}}}]}}`) + `]}`,
	"/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods": `{"kind":"PodMetricsList","apiVersion":"metrics.k8s.io/v1beta1","items":[` + twice(
		`{"metadata":{"name":%q},"containers":[{"name":"app","usage":{"memory":"70"}}]}`) + `]}`,
	"/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers": `{"kind":"HorizontalPodAutoscalerList","apiVersion":"autoscaling/v2","items":[
		{"metadata":{"namespace":"shop","name":"other"},"spec":{"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"},"minReplicas":9}},
		{"metadata":{"namespace":"shop","name":"web"},"spec":{"scaleTargetRef":{"apiVersion":"scalebridge.dev/v1","kind":"ScaleTarget","name":"web"},
		 "minReplicas":2,"metrics":[{"type":"Resource","resource":{"name":"memory","target":{"averageUtilization":85}}}]}}]}`,
}

// justStarted returns a Guard whose caches have not synced, and the requests that it has made.
func justStarted(t *testing.T, mode scalebridgev1.RolloutGuardMode) (*Guard, chan string) {
	t.Helper()
	requests := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.Path
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, host[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL}
	g := &Guard{DefaultMode: mode, Window: time.Minute, Timeout: time.Minute, Host: kubernetes.NewForConfigOrDie(config)}
	factory := informers.NewSharedInformerFactory(g.Host, 0)
	var err error
	if g.Pods, err = pods.NewCache(factory.Core().V1().Pods()); err != nil {
		t.Fatal(err)
	}
	if g.Autoscalers, err = autoscalers.NewIndex(factory.Autoscaling().V2().HorizontalPodAutoscalers(), nil); err != nil {
		t.Fatal(err)
	}
	if g.Metrics, err = hpametrics.NewReader(config); err != nil {
		t.Fatal(err)
	}
	NewController(g)
	return g, requests
}

func midRollout(mode scalebridge.RolloutGuardMode) *subject.Subject {
	return &subject.Subject{
		Kind:     scalebridgev1.SchemeGroupVersion.WithKind("ScaleTarget"),
		Object:   &metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Replicas: 1, StatusReplicas: 2,
		Selector: labels.SelectorFromSet(labels.Set{"app": "web"}),
		Rollout:  subject.Rollout{Mode: mode, RevisionLabels: []string{"revision"}, Window: &scalebridge.RolloutWindow{InProgress: true}},
	}
}

func TestAServerGuardsBeforeItsCachesHaveSynced(t *testing.T) {
	g, _ := justStarted(t, scalebridgev1.RolloutGuardEnabled)
	if verdict := g.Review(t.Context(), midRollout(""), 4); verdict.Replicas != 2 || !strings.HasPrefix(verdict.Message, "asked for 4, granted 2: 2 pods") {
		t.Errorf("got %d: %s", verdict.Replicas, verdict.Message)
	}
	if reported := g.StatusReplicas(midRollout("")); reported != 1 {
		t.Errorf("the Scale reports %d replicas, want 1", reported)
	}
}

func TestARaisedMinimumWaitsForNoMetric(t *testing.T) {
	g, requests := justStarted(t, scalebridgev1.RolloutGuardEnabled)
	if verdict := g.Review(t.Context(), midRollout(""), 2); verdict.Replicas != 2 || verdict.Message != "" {
		t.Errorf("got %d: %s", verdict.Replicas, verdict.Message)
	}
	for len(requests) > 0 {
		if path := <-requests; strings.Contains(path, "metrics") {
			t.Errorf("the guard read %s", path)
		}
	}
}

func TestAnObjectsModeOverridesTheServers(t *testing.T) {
	g, requests := justStarted(t, scalebridgev1.RolloutGuardDisabled)
	if verdict := g.Review(t.Context(), midRollout(""), 4); verdict.Replicas != 4 || verdict.Commit != nil || len(requests) > 0 {
		t.Errorf("a disabled guard gave %+v after %d requests", verdict, len(requests))
	}
	if verdict := g.Review(t.Context(), midRollout(scalebridge.RolloutGuardEnabled), 4); verdict.Replicas != 2 {
		t.Errorf("an object that enables the guard got %d, want 2", verdict.Replicas)
	}
}
