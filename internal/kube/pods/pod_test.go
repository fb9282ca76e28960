package pods

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func podOf(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestTheHPAsViewOfAPodDiffersOnlyAtItsEnd(t *testing.T) {
	type view struct{ live, ready, readyForHPA, ignoredByHPA bool }
	for name, test := range map[string]struct {
		phase       corev1.PodPhase
		ready       corev1.ConditionStatus
		terminating bool
		want        view
	}{
		"pending":     {corev1.PodPending, "", false, view{live: true}},
		"unready":     {corev1.PodRunning, corev1.ConditionFalse, false, view{live: true}},
		"unknown":     {corev1.PodRunning, corev1.ConditionUnknown, false, view{live: true}},
		"ready":       {corev1.PodRunning, corev1.ConditionTrue, false, view{live: true, ready: true, readyForHPA: true}},
		"terminating": {corev1.PodRunning, corev1.ConditionTrue, true, view{readyForHPA: true, ignoredByHPA: true}},
		"evicted":     {corev1.PodFailed, corev1.ConditionTrue, false, view{ignoredByHPA: true}},
		"succeeded":   {corev1.PodSucceeded, corev1.ConditionFalse, false, view{}},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: test.phase}}
		if test.ready != "" {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: test.ready}}
		}
		if test.terminating {
			pod.DeletionTimestamp = new(metav1.Now())
		}
		if got := (view{Live(pod), Ready(pod), ReadyForHPA(pod), IgnoredByHPA(pod)}); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestAPodFailsIfAContainerCrashesOrCannotStart(t *testing.T) {
	const crashing = `containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff}}}]`
	for text, want := range map[string]Failure{
		`{}`: {},
		`{status: {containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}}`:         {},
		`{status: {containerStatuses: [{name: app, state: {waiting: {reason: ErrImageNeverPull}}}]}}`:         {"app", "ErrImageNeverPull"},
		`{status: {initContainerStatuses: [{name: init, state: {waiting: {reason: ErrImagePull}}}]}}`:         {"init", "ErrImagePull"},
		`{status: {containerStatuses: [{name: app, restartCount: 2, state: {terminated: {exitCode: 1}}}]}}`:   {"app", "CrashLoopBackOff"},
		`{status: {containerStatuses: [{name: app, restartCount: 1, state: {terminated: {exitCode: 1}}}]}}`:   {},
		`{status: {initContainerStatuses: [{name: a, restartCount: 5, state: {terminated: {exitCode: 0}}}]}}`: {},

		`{status: {` + crashing + `}}`:                                                        {"app", "CrashLoopBackOff"},
		`{status: {phase: Failed, ` + crashing + `}}`:                                         {},
		`{metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, status: {` + crashing + `}}`: {},
	} {
		if pod := podOf(t, text); FailureOf(pod) != want || Failing(pod) != (want != Failure{}) {
			t.Errorf("%s: got %+v, want %+v", text, FailureOf(pod), want)
		}
	}
}

func TestTheHPASetsStartUpSamplesAside(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		ready corev1.ConditionStatus
		// These count from the pod's start.
		changed, sampled, now time.Duration
		want                  bool
	}{
		"young and unready":       {corev1.ConditionFalse, 0, time.Minute, 2 * time.Minute, true},
		"young, sampled unready":  {corev1.ConditionTrue, time.Minute, time.Second, 2 * time.Minute, true},
		"young, sampled ready":    {corev1.ConditionTrue, time.Second, time.Minute, 2 * time.Minute, false},
		"old and never ready":     {corev1.ConditionFalse, time.Second, time.Hour, time.Hour, true},
		"old and no longer ready": {corev1.ConditionFalse, time.Minute, time.Hour, time.Hour, false},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{StartTime: &metav1.Time{Time: start}, Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: test.ready, LastTransitionTime: metav1.NewTime(start.Add(test.changed))},
		}}}
		if got := StartingForHPA(pod, start.Add(test.now), start.Add(test.sampled)); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestARequestIsWhatTheHPADividesBy(t *testing.T) {
	const (
		app     = `containers: [{name: app, resources: {requests: {cpu: 100m}}}]`
		bare    = `containers: [{name: app, resources: {requests: {cpu: 100m}}}, {name: bare}]`
		helpers = `initContainers: [{name: once, resources: {requests: {cpu: 1}}}, {name: side, restartPolicy: Always, resources: {requests: {cpu: 20m}}}]`
		memory  = `resources: {requests: {memory: 1Gi}}`
	)
	for name, test := range map[string]struct {
		spec, container string
		want            int64
		lacking         string
	}{
		"containers and sidecars":        {spec: app + "," + helpers, want: 120},
		"one of them":                    {spec: app + "," + helpers, container: "side", want: 20},
		"one that only runs first":       {spec: app + "," + helpers, container: "once"},
		"one lacks it":                   {spec: bare, lacking: "bare"},
		"another than the named one":     {spec: bare, container: "app", want: 100},
		"the pod's own, with overhead":   {spec: bare + ", resources: {requests: {cpu: 2}}, overhead: {cpu: 5m}", want: 2005},
		"the pod has one for memory":     {spec: bare + "," + memory, want: 100},
		"that, and a big init container": {spec: app + "," + helpers + "," + memory, want: 1000},
		"that, and no container has it":  {spec: "containers: [{name: bare}]," + memory, lacking: "bare"},
	} {
		got, lacking, err := RequestForHPA(podOf(t, "{spec: {"+test.spec+"}}"), test.container, corev1.ResourceCPU)
		if got != test.want || lacking != test.lacking || (err != nil) != (test.want == 0) {
			t.Errorf("%s: got %d, %q, %v", name, got, lacking, err)
		}
	}
}

func TestOnlyAnAverageOfAnObjectOrExternalMetricNeedsNoPods(t *testing.T) {
	one := resource.MustParse("1")
	for name, test := range map[string]struct {
		target           autoscalingv2.MetricTarget
		object, external bool
	}{
		"a value":               {autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: &one}, true, true},
		"an average":            {autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: &one}, false, false},
		"a value, and an extra": {autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: &one, AverageValue: &one}, true, false},
	} {
		object := CountedFor(autoscalingv2.MetricSpec{Object: &autoscalingv2.ObjectMetricSource{Target: test.target}})
		external := CountedFor(autoscalingv2.MetricSpec{External: &autoscalingv2.ExternalMetricSource{Target: test.target}})
		perPod := CountedFor(autoscalingv2.MetricSpec{Pods: &autoscalingv2.PodsMetricSource{Target: test.target}})
		if object != test.object || external != test.external || !perPod {
			t.Errorf("%s: Object %t, External %t, Pods %t", name, object, external, perPod)
		}
	}
}
