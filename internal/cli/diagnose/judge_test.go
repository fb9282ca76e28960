package diagnose

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/hpa/settings"
	"scalebridge.dev/scalebridge/internal/scale/bounds"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var now = metav1.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// steady returns the facts of a Deployment whose pods use so many percent of a resource, of a target of 80.
func steady(replicas int32, name corev1.ResourceName, percent int64) *Facts {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
			MaxReplicas:    1000,
			Metrics: []autoscalingv2.MetricSpec{{Resource: &autoscalingv2.ResourceMetricSource{
				Name: name, Target: autoscalingv2.MetricTarget{AverageUtilization: new(int32(80))},
			}}},
		},
	}
	deployment := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": map[string]any{"name": "web"},
		"spec": map[string]any{"strategy": map[string]any{"rollingUpdate": map[string]any{"maxSurge": "25%"}}},
	}}
	f := &Facts{
		HPA: hpa, Target: deployment, Workload: deployment,
		Cluster:  &Cluster{APIs: map[string]API{"apps": {}, "metrics.k8s.io": {}}},
		Kind:     &Kind{Kind: "Deployment", Resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}, Namespaced: true, ScaleVersion: "autoscaling/v1"},
		Scale:    &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: replicas}, Status: autoscalingv1.ScaleStatus{Replicas: replicas, Selector: "app=web"}},
		Evidence: hpametrics.Evidence{HPA: hpa, Time: now.Time, Readings: []hpametrics.Reading{{Pods: map[string]int64{}}}},
	}
	for i := range replicas {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("web-", i)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{name: resource.MustParse("100")}}}}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		f.Pods, f.Evidence.Readings[0].Pods[pod.Name] = append(f.Pods, pod), percent*1000
	}
	return f
}

func codesOf(report Report) (codes string) {
	for _, finding := range report.Findings() {
		codes += finding.Code
	}
	return codes
}

func history(changes ...scalebridge.ScaleChange) func(*Facts) {
	return func(f *Facts) {
		f.Bridged, f.Cluster.Settings = &Bridged{Subject: subject.Subject{History: changes}}, &settings.Settings{AutoscalerUsers: []string{"keda-operator"}, RolloutGuard: scalebridgev1.RolloutGuardEnabled}
	}
}

// The faults that a real control plane can be brought to are tested there.
func TestEachFaultIsToldFromWhatOnlyLooksLikeIt(t *testing.T) {
	operator := []metav1.OwnerReference{{Kind: "ScaledObject", Name: "web", UID: "1", Controller: new(true)}}
	byHand := scalebridge.ScaleChange{Time: now, User: "kubectl-edit", To: 1, Reason: scalebridge.ScaleReasonExternal}
	rescale := &corev1.Event{Message: "New size: 4; reason: x", Count: 3, LastTimestamp: now}
	applied := map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec":{"replicas":2}}`}
	for name, tc := range map[string]struct {
		change func(*Facts)
		status Status
		codes  string
	}{
		"nothing": {func(*Facts) {}, OK, ""},
		"groupless reference": {func(f *Facts) {
			f.Kind, f.HPA.Spec.ScaleTargetRef = nil, autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: "DeploymentConfig"}
		}, Broken, "StaleReference"},
		"misspelt kind": {func(f *Facts) {
			f.Lookalikes, f.Kind, f.HPA.Spec.ScaleTargetRef.Kind = []Kind{*f.Kind}, nil, "Deployments"
		}, Broken, "StaleReference"},
		"cluster-scoped kind":   {func(f *Facts) { f.Kind.Namespaced = false }, Broken, "ClusterScopedKind"},
		"selector with !=":      {func(f *Facts) { f.Scale.Status.Selector = "a!=b" }, Broken, "InvalidSelector"},
		"Scale answers 503":     {func(f *Facts) { f.ScaleErr = apierrors.NewServiceUnavailable("why") }, Broken, "ScaleUnavailable"},
		"Scale is out of reach": {func(f *Facts) { f.ScaleErr = errors.New("timeout") }, Unknown, ""},
		"no pods":               {func(f *Facts) { f.Pods = nil }, Broken, "NoPods"},
		"two faults at once": {func(f *Facts) {
			f.Pods = nil
			delete(f.Cluster.APIs, "metrics.k8s.io")
		}, Broken, "NoPodsNoMetricsAPI"},
		"read-only": {func(f *Facts) { f.Bridged = &Bridged{ReadOnly: "why"} }, Broken, "ReadOnlyTarget"},
		"target's bound": {func(f *Facts) {
			f.Bridged = &Bridged{Subject: subject.Subject{Limits: bounds.FromSpec(nil, new(int32(2)))}}
		}, Warning, "ClampedByTarget"},
		"KEDA at zero": {func(f *Facts) { f.Scale.Spec.Replicas, f.HPA.OwnerReferences = 0, operator }, OK, ""},
		"operator owns the HPA too": {func(f *Facts) {
			f.HPA.OwnerReferences = operator
			f.Workload.SetOwnerReferences(operator)
		}, OK, ""},
		"count applied once by a person": {func(f *Facts) { f.Workload.SetAnnotations(applied) }, OK, ""},
		"count applied by Argo CD": {func(f *Facts) {
			f.Workload.SetAnnotations(applied)
			f.Workload.SetLabels(map[string]string{"argocd.argoproj.io/instance": "shop"})
		}, Warning, "CountIsReset"},
		"the HPA sets one count thrice": {func(f *Facts) { f.Rescales = []*corev1.Event{rescale} }, Warning, "CountIsReset"},
		"the HPA goes up and down": {func(f *Facts) {
			f.Rescales = []*corev1.Event{rescale, {Message: "New size: 3; reason: y", Count: 3, LastTimestamp: now}}
		}, OK, ""},
		"one external change": {history(byHand), OK, ""},
		"the same one twice":  {history(byHand, byHand), Warning, "CountIsReset"},
		"Flux, long ago":      {history(scalebridge.ScaleChange{User: "kustomize-controller"}), OK, ""},
		"a listed autoscaler": {history(scalebridge.ScaleChange{Time: now, User: "keda-operator"}), OK, ""},
		"an unlisted KEDA":    {history(scalebridge.ScaleChange{Time: now, User: "system:serviceaccount:other:keda-operator"}), Warning, "UnlistedAutoscaler"},
		"a person who scaled": {history(scalebridge.ScaleChange{Time: now, User: "alice"}), OK, ""},
		"only the HPA complains": {func(f *Facts) {
			f.HPA.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale, Status: corev1.ConditionFalse}}
		}, Broken, "ControllerFails"},
	} {
		facts := steady(4, corev1.ResourceCPU, 80)
		tc.change(facts)
		if report := Judge(facts); report.Status != tc.status || codesOf(report) != tc.codes {
			t.Errorf("%s: want %s %q, got %+v", name, tc.status, tc.codes, report)
		}
	}
}

func TestOnlyUnguardedMemoryIsSaidToInflate(t *testing.T) {
	random, inflating := rand.New(rand.NewPCG(5, 6)), 0
	for range 1000 {
		replicas, percent := 1+random.Int32N(40), 1+random.Int64N(160)
		if report := Judge(steady(replicas, corev1.ResourceCPU, percent)); report.Status != OK {
			t.Fatalf("%d replicas at %d%% of CPU: %+v", replicas, percent, report)
		}
		memory := steady(replicas, corev1.ResourceMemory, percent)
		if codesOf(Judge(memory)) == "RolloutWouldInflate" {
			inflating++
		}
		if diff := cmp.Diff(steady(replicas, corev1.ResourceMemory, percent).Evidence.Readings, memory.Evidence.Readings); diff != "" {
			t.Fatalf("judging changed the facts:\n%s", diff)
		}
		memory.Bridged = &Bridged{}
		if report := Judge(memory); report.Status != OK {
			t.Fatalf("%d guarded replicas at %d%% of memory: %+v", replicas, percent, report)
		}
	}
	if inflating == 0 {
		t.Error("memory never inflates")
	}
}

func TestAWordOfACommandStaysOneWordInAShell(t *testing.T) {
	for _, word := range []string{"plain", "", "a b", "it's", `{"a":"$HOME"}`, "a;b", "*", "~"} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", command("printf", "[%s]", word)).Output()
		if err != nil || string(got) != "["+word+"]" {
			t.Errorf("%q came out as %q: %v", word, got, err)
		}
	}
}
