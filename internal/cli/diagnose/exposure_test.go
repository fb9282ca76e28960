package diagnose

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func shown[T any](value *T) string {
	if value == nil {
		return "?"
	}
	return fmt.Sprint(*value)
}

// labelled returns the facts of a Deployment that a rollout would inflate, with both labels at work.
func labelled() *Facts {
	f := steady(4, corev1.ResourceMemory, 70)
	f.HPA.Spec.MaxReplicas = 20
	f.Namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{scalebridgev1.GuardLabel: "enabled", scalebridgev1.KeepCountLabel: "enabled"}}}
	f.Cluster.Webhooks = Webhooks{Labels: []string{scalebridgev1.GuardLabel, scalebridgev1.KeepCountLabel}, ServiceNamespace: "home"}
	f.Workload.SetLabels(map[string]string{"argocd.argoproj.io/instance": "shop"})
	f.Workload.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec":{"replicas":2}}`})
	return f
}

func TestNothingIsCalledSafeThatWasNotSeenToBe(t *testing.T) {
	forbidden := errors.New("forbidden")
	notice := func(reason string, age time.Duration) *corev1.Event {
		return &corev1.Event{Reason: reason, LastTimestamp: metav1.NewTime(now.Add(-age))}
	}
	for name, tc := range map[string]struct {
		change func(*Facts)
		// exposure has the counts without and with the guard, whether applies reset it, and whether it is protected.
		exposure, codes string
	}{
		"both labels":   {func(*Facts) {}, "20 4 false true", ""},
		"no labels":     {func(f *Facts) { f.Namespace.Labels = nil }, "20 4 true false", "RolloutWouldInflateCountIsReset"},
		"only observed": {func(f *Facts) { f.Namespace.Labels[scalebridgev1.GuardLabel] = "observe" }, "20 4 false false", "RolloutWouldInflate"},
		"observed, and inflated already": {func(f *Facts) {
			f.Namespace.Labels[scalebridgev1.GuardLabel], f.HPA.Spec.MaxReplicas = "observe", 4
			f.Scale.Status.Replicas, f.Notices = 5, []*corev1.Event{notice("GuardWouldHold", time.Minute)}
			f.Notices[0].Message = "asked for 4, would have kept 2: 4 pods serve 3 replicas during a rollout"
		}, "4 2 false false", ""},
		"misspelt": {func(f *Facts) { f.Namespace.Labels[scalebridgev1.GuardLabel] = "true" }, "20 4 false false", "RolloutWouldInflateUnknownValue"},
		"exempt HPA": {func(f *Facts) {
			f.HPA.Annotations = map[string]string{scalebridgev1.KeepCountLabel: "disabled"}
		}, "20 4 true true", "CountIsReset"},
		"not installed":    {func(f *Facts) { f.Cluster.Webhooks = Webhooks{} }, "20 4 true false", "WebhookNotInstalledRolloutWouldInflateCountIsReset"},
		"down":             {func(f *Facts) { f.Cluster.Webhooks.Outage = "why" }, "20 4 true false", "WebhookUnavailableRolloutWouldInflateCountIsReset"},
		"unseen webhooks":  {func(f *Facts) { f.Cluster.Webhooks = Webhooks{Err: forbidden} }, "20 4 ? ?", ""},
		"unseen namespace": {func(f *Facts) { f.Namespace, f.NamespaceErr = nil, forbidden }, "20 4 ? ?", "RolloutWouldInflateCountIsReset"},
		"unseen pods":      {func(f *Facts) { f.PodsErr = forbidden }, "? ? false true", ""},
		"unread metric":    {func(f *Facts) { f.Evidence.Readings[0].Err = ErrNotRead }, "? ? false true", ""},
		"unknown kind":     {func(f *Facts) { f.Workload.SetAPIVersion("example.com/v1"); f.Workload.SetKind("Cache") }, "? ? false true", ""},
		"no surge":         {func(f *Facts) { f.Workload.SetKind("StatefulSet") }, "4 4 false true", ""},
		"no bound":         {func(f *Facts) { f.HPA.Spec.MaxReplicas = math.MaxInt32 }, "? 4 false true", ""},
		"unseen manifest":  {func(f *Facts) { f.Namespace.Labels = nil; f.Workload.SetAnnotations(nil) }, "20 4 ? false", "RolloutWouldInflate"},
		"manifest without a count": {func(f *Facts) {
			f.Namespace.Labels = nil
			f.Workload.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec":{}}`})
		}, "20 4 false false", "RolloutWouldInflate"},
		"scaleUp is disabled": {func(f *Facts) {
			f.HPA.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: &autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.DisabledPolicySelect)}}
		}, "4 4 false true", ""},
		"a Pods metric": {func(f *Facts) {
			f.Cluster.APIs["custom.metrics.k8s.io"] = API{}
			f.HPA.Spec.Metrics[0] = autoscalingv2.MetricSpec{Pods: &autoscalingv2.PodsMetricSource{Target: autoscalingv2.MetricTarget{AverageValue: new(resource.MustParse("80"))}}}
		}, "? 4 false true", ""},
		"all pods warm up": {func(f *Facts) {
			f.Namespace.Annotations = map[string]string{scalebridgev1.WarmupAnnotation: "1h"}
			for _, pod := range f.Pods {
				pod.Status.Conditions[0].LastTransitionTime = metav1.Now()
			}
		}, "? ? false true", ""},
		"an unlisted HPA": {func(f *Facts) { f.Notices = []*corev1.Event{notice("UnlistedAutoscaler", 0)} }, "20 4 false ?", ""},
		"a skipped write": {func(f *Facts) {
			f.Notices = []*corev1.Event{notice("GuardSkipped", 0), notice("ScaleGuarded", time.Minute)}
		}, "20 4 false true", "GuardUnchecked"},
		"a held write since": {func(f *Facts) {
			f.Notices = []*corev1.Event{notice("GuardSkipped", time.Minute), notice("ScaleGuarded", 0)}
		}, "20 4 false true", ""},
	} {
		facts := labelled()
		tc.change(facts)
		e := Expose(facts)
		got := strings.Join([]string{shown(e.Unguarded), shown(e.Guarded), shown(e.AppliesReset), shown(e.Protected)}, " ")
		if codes := codesOf(Judge(facts)); got != tc.exposure || codes != tc.codes || strings.Contains(got, "?") && len(e.Unknown) == 0 {
			t.Errorf("%s: want %s %q, got %s %q, with the unknowns %q", name, tc.exposure, tc.codes, got, codes, e.Unknown)
		}
	}
}

func TestOnlyUnguardedMemoryRunsAwayInAStall(t *testing.T) {
	random, inflating := rand.New(rand.NewPCG(7, 8)), 0
	for range 200 {
		replicas, percent := 1+random.Int32N(40), 1+random.Int64N(87)
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			facts := steady(replicas, name, percent)
			facts.HPA.Spec.MaxReplicas = 60
			e := Expose(facts)
			if e.Guarded == nil || e.Unguarded == nil || *e.Guarded > replicas || *e.Unguarded > 60 || *e.Guarded < 1 ||
				name == corev1.ResourceCPU && *e.Unguarded > replicas+replicas/10+1 {
				t.Fatalf("%d replicas at %d%% of %s stop at %s, and guarded at %s: %q", replicas, percent, name, shown(e.Unguarded), shown(e.Guarded), e.Unknown)
			}
			inflating += int(min(*e.ExtraReplicas, 1))
		}
	}
	if inflating == 0 {
		t.Error("nothing inflates")
	}
}

func TestTheWorstComesFirstAndWhatIsUnknownBeforeWhatIsSafe(t *testing.T) {
	of := func(name string, extra int32, protected bool) Exposure {
		return Exposure{Name: name, ExtraReplicas: &extra, ExtraCPU: resource.NewMilliQuantity(100*int64(extra), resource.DecimalSI), Protected: &protected}
	}
	reset := of("reset", 0, true)
	reset.AppliesReset = new(true)
	all := []Exposure{of("calm", 0, false), of("guarded", 9, true), {Name: "unknown", Unknown: []string{"why"}}, reset, of("bad", 1, false), of("worse", 2, false)}
	totals, order := Rank(all), ""
	for _, e := range all {
		order += e.Name + " "
	}
	got := fmt.Sprint(order, totals.HPAs, totals.Inflating, totals.Unprotected, *totals.ExtraReplicas, totals.ExtraCPU, totals.AppliesReset, totals.Unknown)
	if want := "worse bad reset unknown guarded calm 6 3 2 12 1200m 1 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if totals := Rank([]Exposure{of("calm", 0, false), {}}); totals.ExtraReplicas != nil || totals.ExtraCPU != nil {
		t.Errorf("what is unknown adds up to 0: %+v", totals)
	}
}
