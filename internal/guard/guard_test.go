package guard

import (
	"errors"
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
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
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
	c := Config{DefaultMode: mode, Window: time.Minute, Timeout: time.Minute, Host: kubernetes.NewForConfigOrDie(config)}
	factory := informers.NewSharedInformerFactory(c.Host, 0)
	var errs [5]error
	var g *Guard
	c.Namespaces = factory.Core().V1().Namespaces().Lister()
	c.Pods, errs[0] = pods.NewCache(factory.Core().V1().Pods())
	c.Autoscalers, errs[1] = autoscalers.NewIndex(factory.Autoscaling().V2().HorizontalPodAutoscalers(), nil)
	c.Metrics, errs[2] = hpametrics.NewReader(config)
	c.Records, errs[3] = NewRecords(c.Host, "system", c.Autoscalers, c.Window)
	g, errs[4] = New(c)
	if err := errors.Join(errs[:]...); err != nil {
		t.Fatal(err)
	}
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
	if decision := g.Decide(t.Context(), pipeline.Write{Subject: midRollout("")}, 4); decision.Replicas != 2 || !strings.HasPrefix(strings.Join(decision.Warnings, ""), "asked for 4, granted 2: 2 pods") {
		t.Errorf("got %d: %s", decision.Replicas, decision.Warnings)
	}
	if reported := g.StatusReplicas(t.Context(), midRollout("")); reported != 1 {
		t.Errorf("the Scale reports %d replicas, want 1", reported)
	}
}

func TestARaisedMinimumWaitsForNoMetric(t *testing.T) {
	g, requests := justStarted(t, scalebridgev1.RolloutGuardEnabled)
	if decision := g.Decide(t.Context(), pipeline.Write{Subject: midRollout("")}, 2); decision.Replicas != 2 || len(decision.Warnings) > 0 {
		t.Errorf("got %d: %s", decision.Replicas, decision.Warnings)
	}
	for len(requests) > 0 {
		if path := <-requests; strings.Contains(path, "metrics") {
			t.Errorf("the guard read %s", path)
		}
	}
}

func TestAnObjectsModeOverridesTheServers(t *testing.T) {
	g, requests := justStarted(t, scalebridgev1.RolloutGuardDisabled)
	if decision := g.Decide(t.Context(), pipeline.Write{Subject: midRollout("")}, 4); decision.Replicas != 4 || decision.Commit != nil || len(requests) > 0 {
		t.Errorf("a disabled guard gave %+v after %d requests", decision, len(requests))
	}
	if decision := g.Decide(t.Context(), pipeline.Write{Subject: midRollout(scalebridge.RolloutGuardEnabled)}, 4); decision.Replicas != 2 {
		t.Errorf("an object that enables the guard got %d, want 2", decision.Replicas)
	}
}
