package rules

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var cpu = autoscalingv2.MetricSpec{Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU}}

// workloadOf takes a line for each pod: its name, and then what sets it apart from an idle, ready pod of the workload.
func workloadOf(kind string, replicas int32, lines ...string) Workload {
	w := Workload{Subject: subject.OfScale(schema.GroupVersionKind{Group: "apps", Kind: kind}, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: autoscalingv1.ScaleSpec{Replicas: replicas},
	})}
	usage := map[string]int64{}
	for _, line := range lines {
		name, traits, _ := strings.Cut(line, " ")
		owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: strings.Replace(kind, "Deployment", "ReplicaSet", 1), Name: "web", Controller: new(true)}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}}, Spec: corev1.PodSpec{NodeName: "node"},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		for trait := range strings.FieldsSeq(traits) {
			switch key, value, _ := strings.Cut(trait, ":"); key {
			case "busy":
				pod.Annotations[scalebridgev1.BusyAnnotation] = cmp.Or(value, "true")
			case "above", "timeout":
				pod.Annotations[scalebridgev1.BusyAnnotation+"-"+key] = value
			case "cost":
				pod.Annotations[corev1.PodDeletionCost] = value
			case "cpu":
				usage[name], _ = strconv.ParseInt(value, 10, 64)
			case "node":
				pod.Spec.NodeName = value
			case "set":
				owner.Name, pod.Labels = value, map[string]string{"pod-template-hash": value[strings.LastIndex(value, "-")+1:]}
			case "pending":
				pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
			case "unready":
				pod.Status.Conditions = nil
			case "terminating":
				pod.DeletionTimestamp = &metav1.Time{}
			default:
				panic(trait)
			}
		}
		owner.UID = types.UID(owner.Name)
		pod.OwnerReferences = []metav1.OwnerReference{owner}
		w.Pods = append(w.Pods, pod)
	}
	w.Evidence = hpametrics.Evidence{
		HPA:      &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Metrics: []autoscalingv2.MetricSpec{cpu}}},
		Readings: []hpametrics.Reading{{Pods: usage}},
	}
	return w
}

func deployment(lines ...string) Workload {
	return workloadOf("Deployment", int32(len(lines)), lines...)
}

func after(waited time.Duration, w Workload) Workload {
	w.Waited = waited
	return w
}

func zoneOf(node string) string { return strings.TrimRight(node, "0123456789") }

func TestWhoGoesAndWhoIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		workload               Workload
		wanted, to             int32
		takes, awaits, overdue string
	}{
		"the idlest go":                    {deployment("a cpu:900", "b cpu:5", "c cpu:40", "d"), 2, 2, "b, c", "", ""},
		"busy pods stay":                   {deployment("a busy", "b", "c busy", "d busy:false"), 1, 2, "b, d", "a, c", ""},
		"a threshold":                      {deployment("a above:cpu=100m cpu:101", "b above:cpu=100m cpu:100", "c above:cpu=100m"), 1, 2, "b", "a, c", ""},
		"a pod that has not started":       {deployment("a busy pending", "b above:cpu=1 pending", "c"), 1, 1, "a, b", "", ""},
		"a user's cost before the load":    {deployment("a cost:5 cpu:1", "b cost:-1 cpu:900", "c cpu:50"), 1, 1, "b, c", "", ""},
		"a busy pod with a low cost":       {deployment("a cost:-100 busy", "b cost:100"), 1, 1, "b", "", ""},
		"one with the lowest there is":     {deployment("a cost:-2147483648 busy", "b"), 1, 2, "", "a", ""},
		"the fullest zone before the load": {deployment("a node:x1 cpu:1", "b node:y1 cpu:90", "c node:y2 cpu:80", "d node:y3 busy"), 2, 2, "c, b", "", ""},
		"the fullest node before the rest": {deployment("a node:x1", "b node:x2", "c node:x2"), 2, 2, "b", "", ""},
		"a busy pod that is unready":       {deployment("a busy unready", "b", "c unready", "d pending"), 1, 2, "d, c", "a", ""},
		"a busy pod that is going anyway":  {workloadOf("Deployment", 2, "a busy terminating", "b", "c"), 1, 1, "b", "", ""},
		"the last decrease's pods":         {workloadOf("Deployment", 3, "a busy", "b busy", "c", "d"), 1, 2, "c, d", "a, b", ""},
		"another Deployment's pods":        {workloadOf("Deployment", 2, "a set:web-1", "b set:web-1 busy", "c set:api-1 busy", "d set:api-1"), 1, 1, "a", "", ""},
		"to 0":                             {deployment("a", "b"), 0, 0, "a, b", "", ""},
		"to 0 with a busy pod":             {deployment("a", "b busy"), 0, 1, "a", "b", ""},
		"the overdue go last":              {after(time.Hour, deployment("a busy cpu:1", "b cpu:9", "c busy timeout:2h", "d busy cpu:5")), 2, 2, "b, a", "", "a, d"},
		"a timeout that is not needed":     {after(time.Hour, deployment("a busy", "b")), 1, 1, "b", "", ""},
		"a rollout": {
			workloadOf("Deployment", 5, "a set:web-1 busy", "b set:web-1 busy", "c set:web-1", "d set:web-1", "e set:web-1", "f set:web-2 unready", "g set:web-2 unready"),
			1, 3, "c, d, e, f, g", "a, b", "",
		},
		"a StatefulSet":                  {workloadOf("StatefulSet", 4, "web-0 busy", "web-1", "web-2 busy", "web-3"), 1, 3, "web-3", "web-2", ""},
		"one that starts at 8":           {workloadOf("StatefulSet", 4, "web-8", "web-9 busy", "web-10", "web-11"), 1, 2, "web-10, web-11", "web-9", ""},
		"one that lacks its first pod":   {workloadOf("StatefulSet", 4, "web-1", "web-2 busy", "web-3"), 1, 3, "web-3", "web-2", ""},
		"one that is still being shrunk": {workloadOf("StatefulSet", 2, "web-0", "web-1 busy", "web-2", "web-3"), 1, 2, "", "web-1", ""},
		"another controller":             {workloadOf("CloneSet", 3, "a busy", "b", "c"), 2, 3, "", "a", ""},
		"another, with no busy pod":      {workloadOf("CloneSet", 3, "a", "b", "c"), 1, 1, "", "", ""},
	} {
		plan := c.workload.Plan(c.wanted)
		got := fmt.Sprintf("to %d, taking %q, awaiting %q, with %q overdue", plan.To, Names(PodsOf(c.workload.Victims(plan.To, zoneOf))), Names(plan.Awaited), Names(plan.Overdue))
		if want := fmt.Sprintf("to %d, taking %q, awaiting %q, with %q overdue", c.to, c.takes, c.awaits, c.overdue); got != want {
			t.Errorf("%s: it goes %s; want %s", name, got, want)
		}
	}
}

func TestAThresholdTrustsTheNewestSamples(t *testing.T) {
	w := deployment("a above:cpu=100m cpu:1", "b above:cpu=100m cpu:50", "c above:cpu=100m cpu:9", "d above:cpu=100m cpu:2")
	now := time.Now()
	w.Evidence.Readings[0].Ends = map[string]time.Time{"a": now.Add(-10 * time.Second), "b": now, "c": now.Add(-time.Second), "d": now.Add(-5 * time.Second)}
	if takes, to := Names(PodsOf(w.Victims(1, zoneOf))), w.NewlySampled(1, zoneOf); takes != "c, b, d" || to != 2 {
		t.Errorf("it takes %s, and goes to %d for now", takes, to)
	}
}

func annotate(pod *corev1.Pod, annotations map[string]*string) {
	for key, value := range annotations {
		if delete(pod.Annotations, key); value != nil {
			pod.Annotations[key] = *value
		}
	}
}

func mark(w Workload, to int32) {
	for _, victim := range w.Victims(to, zoneOf) {
		if victim.Cost != nil {
			annotate(victim.Pod, Marking(victim.Pod, *victim.Cost, time.Now()))
		}
	}
}

// worstOf returns the n pods that a ReplicaSet removes, if each tie goes against a busy pod.
func worstOf(all []*corev1.Pod, n int) []*corev1.Pod {
	rank := func(pod *corev1.Pod) []int {
		cost, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost])
		holds := map[bool]int{true: 1}
		return []int{holds[pod.Spec.NodeName != ""], holds[pod.Status.Phase == corev1.PodRunning], holds[pods.Ready(pod)], cost, -holds[DeclarationOf(pod).Busy]}
	}
	return slices.SortedFunc(slices.Values(all), func(a, b *corev1.Pod) int { return slices.Compare(rank(a), rank(b)) })[:min(max(n, 0), len(all))]
}

func TestNoBusyPodGoesAndNoMarkLeavesATrace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 28))
	oneOf := func(traits ...string) string { return " " + traits[random.IntN(len(traits))] }
	for range 3000 {
		var lines []string
		for i := range 1 + random.IntN(12) {
			lines = append(lines, fmt.Sprintf("p%d cpu:%d", i, random.IntN(3))+oneOf("", "", "busy")+oneOf("", "", "", "", "unready")+oneOf("node:x1", "node:x2", "node:y1", "node:y1", "node:")+
				oneOf("", "", "", "cost:-3", "cost:007", "cost:-2147483647", "cost:-2147483648", "cost:2147483647"))
		}
		w := workloadOf("Deployment", int32(max(len(lines)+random.IntN(3)-1, 1)), lines...)
		before := map[string]map[string]string{}
		for _, pod := range w.Pods {
			before[pod.Name] = maps.Clone(pod.Annotations)
		}
		wanted := random.Int32N(w.Replicas)
		plan := w.Plan(wanted)
		mark(w, plan.To)
		if asMarked := w.AsMarked(plan.To).To; asMarked != plan.To || plan.To < wanted || plan.To > w.Replicas || (plan.To > wanted) != (len(plan.Awaited) > 0) {
			t.Fatalf("%q, from %d to %d: the plan is %+v, and the marks allow %d", lines, w.Replicas, wanted, plan, asMarked)
		}
		// Some turn busy before the count is written.
		late := w.Pods[random.IntN(len(w.Pods))]
		late.Annotations[scalebridgev1.BusyAnnotation], before[late.Name][scalebridgev1.BusyAnnotation] = "true", "true"
		if to := w.AsMarked(plan.To).To; to < w.Replicas && slices.ContainsFunc(worstOf(w.Pods, len(w.Pods)-int(to)), func(pod *corev1.Pod) bool { return DeclarationOf(pod).Busy }) {
			t.Fatalf("%q, and then %s: a busy pod goes from %d to %d", lines, late.Name, w.Replicas, to)
		}
		// A mark that could not be taken back may be marked over.
		mark(w, w.Plan(wanted).To)
		for _, pod := range w.Pods {
			if annotate(pod, Unmarking(pod)); !maps.Equal(pod.Annotations, before[pod.Name]) {
				t.Fatalf("%s went from %v to %v", pod.Name, before[pod.Name], pod.Annotations)
			}
		}
	}
}

// The shares are those of the Deployment controller: in proportion to the count with its surge, rounded, and the rest from the largest.
func TestNoShareOfAStalledRolloutReachesABusyPod(t *testing.T) {
	for _, surge := range []float64{0.1, 0.25, 0.5, 1} {
		most := func(replicas int) int { return replicas + int(math.Ceil(float64(replicas)*surge)) }
		for replicas := 2; replicas <= 24; replicas++ {
			for free := 1; free < replicas; free++ {
				var lines []string
				for i := range most(replicas) {
					lines = append(lines, fmt.Sprintf("p%d set:web-%d busy:%t", i, min(i/replicas, 1), free <= i && i < replicas))
				}
				to := int(workloadOf("Deployment", int32(replicas), lines...).Plan(1).To)
				others := int(math.Round(float64((most(replicas)-replicas)*most(to)) / float64(most(replicas))))
				if lost := replicas - (most(to) - others); lost > free {
					t.Errorf("with a surge of %v, from %d to %d takes %d pods from a set with %d free ones", surge, replicas, to, lost, free)
				}
			}
		}
	}
}

func TestACostThatIsSetOverAMarkIsThePodsOwn(t *testing.T) {
	w := deployment("a cost:3", "b cost:4")
	mark(w, 1)
	pod := w.Pods[0]
	pod.Annotations[corev1.PodDeletionCost] = "50"
	if annotate(pod, Unmarking(pod)); !maps.Equal(pod.Annotations, map[string]string{corev1.PodDeletionCost: "50"}) {
		t.Errorf("it has %v", pod.Annotations)
	}
}

func TestABadAnnotationIsNamedAndIgnored(t *testing.T) {
	for _, trait := range []string{
		"busy:yes", "busy:True", "timeout:30", "timeout:-1s", "timeout:", "above:", "above:cpu", "above:cpu=", "above:=1", "above:cpu=lots", "above:cpu=-1", "above:cpu=.",
		"above:cpu=1,memory=1Gi", "above:../../secrets=1", "above:a/b=1", "above:a%2Fb=1", "above:cpu=1e999999999",
	} {
		key, _, _ := strings.Cut(trait, ":")
		d := DeclarationOf(deployment("a " + trait).Pods[0])
		if len(d.Mistakes) != 1 || !strings.Contains(d.Mistakes[0], key+" is ") || d.Busy || d.Metric != "" || d.Timeout != DefaultTimeout {
			t.Errorf("%s: got %+v", trait, d)
		}
	}
	for text, want := range map[string]int64{"cpu=100m": 100, " memory = 1Ki ": 1024000, "vllm:num_requests_running=0": 0, "jobs.active=0.5": 500, "x=9e30": math.MaxInt64} {
		if metric, limit := parseThreshold(text); !strings.Contains(text, metric+" =") && !strings.HasPrefix(text, metric+"=") || limit != want {
			t.Errorf("%q: got %q and %d, want %d", text, metric, limit, want)
		}
	}
}

func TestAnyThresholdIsRefusedOrFitsAURL(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(2, 28)), 0
	for range 50000 {
		var text strings.Builder
		for range random.IntN(7) {
			text.WriteString([]string{"cpu", "=", "=", "1", "9", ".", "/", "%", "m", "Gi", "e", "-", " ", "\n", "?"}[random.IntN(15)])
		}
		if metric, limit := parseThreshold(text.String()); metric != "" {
			if accepted++; limit < 0 || strings.ContainsAny(metric, "/%? \n=") || metric[0] == '.' {
				t.Fatalf("%q gives %q and %d", text.String(), metric, limit)
			}
		}
	}
	if accepted == 0 {
		t.Error("none was accepted")
	}
}

func TestOnlyTheMetricsThatDecideAreRead(t *testing.T) {
	memory := autoscalingv2.MetricSpec{Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceMemory}}
	streams := autoscalingv2.MetricSpec{Pods: &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: "streams", Selector: &metav1.LabelSelector{}}}}
	hpa := &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		Metrics: []autoscalingv2.MetricSpec{{External: &autoscalingv2.ExternalMetricSource{}}, memory, cpu, streams},
	}}
	got := Query(hpa, deployment("a above:streams=0", "b above:cpu=1", "c above:jobs=0", "d above:jobs=1", "e").Pods).Spec.Metrics
	if len(got) != 3 || got[0] != cpu || got[1].Pods.Metric.Name != "jobs" || got[2] != streams {
		t.Errorf("got %+v", got)
	}
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprintf("p%d above:m%[1]d=0", i))
	}
	if got := Query(hpa, deployment(many...).Pods).Spec.Metrics; len(got) != maxMetrics {
		t.Errorf("it reads %d metrics", len(got))
	}
}

func TestTheMessageOfAWaitGivesItsTimeBack(t *testing.T) {
	w, since := deployment("a busy", "b above:jobs=0 timeout:2h"), time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	text := Waiting(w.Pods, w.Evidence, since)
	const want = "the decrease has waited since 2027-01-02T03:04:05Z for the busy pods a, b, and will for up to 2h0m0s in all; b counts as busy because it has no value for jobs"
	if text != want || !WaitingSince(text).Equal(since) || !WaitingSince(Waiting(w.Pods, w.Evidence, time.Time{})).IsZero() {
		t.Errorf("got %q", text)
	}
}
