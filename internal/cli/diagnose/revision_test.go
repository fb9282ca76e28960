package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestARevisionIsRetiredOnlyWhereItCanComeBack(t *testing.T) {
	revision := func(generation int, routingState, ready string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "serving.knative.dev/v1", "kind": "Revision",
  "metadata": {"namespace": "shop", "name": "web-%d", "labels": {"serving.knative.dev/configuration": "web",
    "serving.knative.dev/configurationGeneration": "%[1]d", "serving.knative.dev/routingState": %q}},
  "status": {"desiredReplicas": 1, "conditions": [{"type": "Ready", "status": %q}]}}`, generation, routingState, ready)); err != nil {
			t.Fatal(err)
		}
		return object
	}
	pod := func(ready corev1.ConditionStatus, age time.Duration) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(now.Add(-age))}}}}
	}
	labelled := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"scalebridge.dev/knative": "retire"}}}
	const superseded, label = "SupersededRevisionFails", "kubectl label namespace shop scalebridge.dev/knative=retire"
	for name, tc := range map[string]struct {
		change func(*Revision)
		// commands holds the start of each.
		codes, commands string
	}{
		"the server could retire it": {func(*Revision) {}, superseded, label},
		"its part is off":            {func(r *Revision) { r.Cluster.Webhooks.Retires = new(false) }, superseded, "helm upgrade;" + label},
		"there is no server":         {func(r *Revision) { r.Cluster.Webhooks = Webhooks{Retires: new(false)} }, superseded, "helm install;" + label},
		"that cannot be seen":        {func(r *Revision) { r.Cluster.Webhooks.Retires = nil }, superseded, label},
		"the server is down":         {func(r *Revision) { r.Cluster.Webhooks.Outage, r.Namespace = "down", labelled }, superseded, "kubectl get pods"},
		"it is about to be retired":  {func(r *Revision) { r.Namespace = labelled }, superseded, "kubectl describe revision"},
		"it is exempt":               {func(r *Revision) { r.Object.SetAnnotations(map[string]string{"scalebridge.dev/knative": "disabled"}) }, superseded, "kubectl describe pod"},
		"Knative keeps one pod":      {func(r *Revision) { r.Cluster.Knative = map[string]string{"enable-scale-to-zero": "false"} }, superseded, "kubectl describe pod"},
		"the next is broken too":     {func(r *Revision) { r.Siblings[0] = revision(3, "active", "False") }, superseded, "kubectl describe pod"},
		"the traffic is pinned":      {func(r *Revision) { r.Siblings[0] = revision(1, "active", "True") }, superseded, "kubectl describe pod"},
		"it has a ready pod":         {func(r *Revision) { r.Pods = append(r.Pods, pod(corev1.ConditionTrue, time.Hour)) }, superseded, "kubectl describe pod"},
		"it has traffic":             {func(r *Revision) { r.Object = revision(2, "active", "False") }, "PodsFail", "kubectl describe pod"},
		"its pod is starting":        {func(r *Revision) { r.Pods[0] = pod(corev1.ConditionFalse, time.Second) }, "", ""},
		"its own window is longer": {func(r *Revision) {
			r.Object.SetAnnotations(map[string]string{"autoscaling.knative.dev/window": "10m"})
			r.Pods[0] = pod(corev1.ConditionFalse, 5*time.Minute)
		}, "", ""},
		"the next is being deleted": {func(r *Revision) { r.Siblings[0].SetDeletionTimestamp(&now) }, superseded, "kubectl describe pod"},
		"it has been retired":       {func(r *Revision) { r.Pods = nil }, "", ""},
		"the newest has failed":     {func(r *Revision) { r.Pods, r.Siblings = nil, nil }, "RevisionNotReady", "kubectl describe revision"},
		"it has traffic and no pod": {func(r *Revision) { r.Object, r.Conditions, r.Pods = revision(2, "active", "True"), nil, nil }, "NoPods", "kubectl describe deployments"},
		"its class lacks its HPA": {func(r *Revision) {
			r.Pods = nil
			r.Object.SetAnnotations(map[string]string{"autoscaling.knative.dev/class": "hpa.autoscaling.knative.dev"})
		}, "NoAutoscaler", "kubectl describe revision"},
	} {
		r := &Revision{
			Object: revision(2, "reserve", "False"), Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionFalse}},
			Siblings: []*unstructured.Unstructured{revision(3, "active", "True")}, Pods: []*corev1.Pod{pod(corev1.ConditionFalse, time.Hour)},
			Cluster: &Cluster{Webhooks: Webhooks{ServiceNamespace: "home", Retires: new(true)}}, Time: now.Time,
		}
		tc.change(r)
		report := JudgeRevision(r)
		right := codesOf(report) == tc.codes
		if starts := strings.Split(tc.commands, ";"); right && tc.codes != "" {
			commands := report.Findings()[0].Commands
			right = slices.EqualFunc(commands, starts, strings.HasPrefix)
		}
		if !right {
			t.Errorf("%s: want %q with %q, got %+v", name, tc.codes, tc.commands, report)
		}
	}
}
