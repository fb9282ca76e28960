package rules_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

type edit func(*rules.Write, *hpametrics.Evidence)

// onPods changes the pods from one index on.
func onPods(from int, change func(*corev1.Pod)) edit {
	return func(w *rules.Write, _ *hpametrics.Evidence) {
		for _, pod := range w.Pods[from:] {
			change(pod)
		}
	}
}

func readySince(ago time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		at := metav1.NewTime(now.Add(-ago))
		pod.CreationTimestamp, pod.Status.StartTime, pod.Status.Conditions[0].LastTransitionTime = at, &at, at
	}
}

func in(state podState) func(*corev1.Pod) { return func(pod *corev1.Pod) { shape(pod, state, 100) } }

func ownedBy(owner func(*corev1.Pod) string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{UID: types.UID(owner(pod)), Controller: new(true)}}
	}
}

func TestTheCountThatIsStored(t *testing.T) {
	var (
		requests20        = podsMetric(averageValue(20))
		queue10           = externalMetric(averageValue(10))
		down              = hpametrics.Reading{Err: errors.New("no values")}
		anotherOwner      = ownedBy(func(*corev1.Pod) string { return "new" })
		ownOwner          = ownedBy(func(pod *corev1.Pod) string { return pod.Name })
		warmup       edit = func(w *rules.Write, _ *hpametrics.Evidence) { w.Warmup = 90 * time.Second }
		patient      edit = func(w *rules.Write, _ *hpametrics.Evidence) { w.MayDefer = true }
		observe      edit = func(w *rules.Write, _ *hpametrics.Evidence) {
			w.Mode, w.KeptReplicas = scalebridgev1.RolloutGuardObserve, 4
		}
		raised edit = func(w *rules.Write, _ *hpametrics.Evidence) {
			w.Replicas, w.Changes = 15, []behavior.Change{{Time: now.Add(-time.Second), From: 10, To: 15}}
		}
		raisedFrom = func(from int32, ago time.Duration) edit {
			return func(w *rules.Write, _ *hpametrics.Evidence) {
				w.Changes = []behavior.Change{{Time: now.Add(-ago), From: from, To: w.Replicas}}
			}
		}
		rise        edit = func(w *rules.Write, _ *hpametrics.Evidence) { w.Rise = 12 }
		latency100       = externalMetric(value(100))
		firstSample edit = func(_ *rules.Write, e *hpametrics.Evidence) {
			e.Readings[0].Starts = map[string]time.Time{"web-4": now.Add(-15 * time.Second), "web-5": now.Add(-15 * time.Second)}
		}
		onePodIn2Minutes edit = func(w *rules.Write, e *hpametrics.Evidence) {
			w.HeldReplicas, e.HPA.Spec.Behavior = 16, &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleDown: &autoscalingv2.HPAScalingRules{
				Policies: []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 1, PeriodSeconds: 120}},
			}}
		}
		lowered = func(ago time.Duration) edit {
			return func(w *rules.Write, _ *hpametrics.Evidence) {
				w.Changes = []behavior.Change{{Time: now.Add(-ago), From: 10, To: 9}}
			}
		}
		// Of 8 replicas, 6 have a pod of the stable revision, and the last of those is new. The others' are Pending.
		shortAfterIncrease edit = func(w *rules.Write, _ *hpametrics.Evidence) {
			w.Pods = slices.Delete(w.Pods, 6, 8)
			readySince(90 * time.Second)(w.Pods[5])
			onPods(6, in(pending))(w, nil)
		}
		// The first 4 pods are one member, and the rest another.
		group edit = func(w *rules.Write, _ *hpametrics.Evidence) {
			for i, pod := range w.Pods {
				pod.Labels = labels.Merge(pod.Labels, labels.Set{"member": fmt.Sprint(min(i/4, 1))})
				ownedBy(func(pod *corev1.Pod) string { return pod.Labels["member"] })(pod)
			}
			for _, member := range []string{"0", "1"} {
				w.Members = append(w.Members, subject.Member{Selector: labels.SelectorFromSet(labels.Set{"member": member}), Replicas: 4})
			}
		}
	)
	for _, tc := range []struct {
		name    string
		write   rules.Write
		metrics []measured
		edits   []edit
		want    string
	}{
		{"cpu with an idle cost", canary(4, 4, 7), []measured{{cpu50, each(8, 39)}}, nil, "4 held"},
		{"a Pods metric that is the same in every pod", canary(4, 2, 6), []measured{{requests20, each(6, 17)}}, nil, "4 held"},
		{"the same, above its target", canary(4, 2, 9), []measured{{requests20, each(6, 30)}}, nil, "9"},
		{"extra pods under an unknown label", midRollout(3, 6, 5), []measured{{memory85, each(6, 60)}}, nil, "3 held"},
		{"a busy revision known by its owner", midRollout(4, 8, 7), []measured{{cpu50, split(4, 5, 4, 75)}}, []edit{onPods(4, anotherOwner)}, "6 held"},
		{"a metric that the HPA cannot read either", canary(4, 2, 6), []measured{{memory85, each(6, 72)}, {queue10, down}}, []edit{func(_ *rules.Write, e *hpametrics.Evidence) {
			e.HPA.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{Type: autoscalingv2.ResourceMetricSourceType}, {}}
		}}, "4 held"},
		{"a metric that only we lack", canary(4, 2, 6), []measured{{memory85, each(6, 72)}, {queue10, down}}, []edit{patient}, "4 deferred"},
		{"the known metrics are granted meanwhile", canary(4, 2, 9), []measured{{memory85, each(6, 127)}, {queue10, down}}, []edit{patient}, "6 deferred"},
		{"the first CPU sample of a ready pod", canary(4, 2, 6), []measured{{cpu50, split(4, 30, 2, 300)}}, []edit{onPods(4, readySince(5*time.Second)), firstSample}, "4 held"},
		{"a revision that is still starting", canary(10, 8, 20), []measured{{cpu50, split(10, 10, 2, 200)}}, nil, "10 held"},
		{"a revision that serves nothing", canary(8, 4, 16), []measured{{memory85, split(8, 70, 4, 200)}}, []edit{onPods(8, in(starting))}, "8 held"},
		{"the pods of a raise are not there yet", canary(10, 8, 20), []measured{{cpu50, split(10, 15, 8, 75)}}, []edit{raised}, "15 held"},
		{"the small last step of a rise", canary(22, 3, 23), []measured{{queue10, total(228)}}, []edit{raisedFrom(11, 15*time.Second)}, "23"},
		{"the same, measured per pod", canary(20, 5, 22), []measured{{cpu50, split(20, 54, 5, 0)}}, []edit{onPods(20, in(pending)), raisedFrom(10, 15*time.Second),
			onPods(10, func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(now) })}, "22"},
		{"a small step, long after a rise", canary(22, 3, 23), []measured{{queue10, total(228)}}, []edit{raisedFrom(11, 11*time.Minute)}, "22 held"},
		{"a small step, minutes into a rise", canary(22, 3, 23), []measured{{queue10, total(228)}}, []edit{raisedFrom(19, 5*time.Minute)}, "23"},
		{"the same, in CPU", canary(22, 3, 30), []measured{{cpu50, split(22, 53, 3, 40)}}, []edit{raisedFrom(19, 5*time.Minute)}, "24 held"},
		{"the same, in a Pods metric", canary(22, 3, 30), []measured{{requests20, each(25, 21)}}, []edit{raisedFrom(19, 5*time.Minute)}, "22 held"},
		{"CPU that is a little above target after a small step", canary(22, 3, 30), []measured{{cpu50, each(25, 53)}}, []edit{raisedFrom(21, time.Minute)}, "22 held"},
		{"a small step after another", canary(11, 0, 20), []measured{{requests20, each(11, 21)}}, []edit{onPods(0, readySince(0)), raisedFrom(10, time.Second),
			func(w *rules.Write, _ *hpametrics.Evidence) { w.Surging = true }}, "11 held"},
		{"a Value that a raise has not reached", canary(15, 5, 30), []measured{{latency100, total(150)}}, []edit{raisedFrom(10, 5*time.Second)}, "15 held"},
		{"a Value that stays high with the new pods", canary(15, 5, 30), []measured{{latency100, total(150)}}, []edit{raisedFrom(10, 5*time.Second),
			onPods(15, readySince(time.Second))}, "23 held"},
		{"a pod that warms up", midRollout(3, 3, 6), []measured{{cpu50, split(2, 45, 1, 195)}}, []edit{warmup, onPods(2, readySince(8*time.Second))}, "3 held"},
		{"the pod's own warm-up wins", midRollout(3, 3, 6), []measured{{cpu50, split(2, 45, 1, 195)}}, []edit{warmup, onPods(2, readySince(8*time.Second)),
			onPods(2, func(pod *corev1.Pod) { pod.Annotations = map[string]string{scalebridgev1.WarmupAnnotation: "5s"} })}, "6"},
		{"real load beside a pod that warms up", midRollout(3, 3, 12), []measured{{cpu50, split(2, 150, 1, 300)}}, []edit{warmup, onPods(2, readySince(time.Second))}, "9 held"},
		{"half the pods warm up, and the others are busy", midRollout(10, 10, 20), []measured{{cpu50, split(5, 74, 5, 174)}}, []edit{warmup, onPods(5, readySince(time.Minute))}, "15 held"},
		{"the same, in a Pods metric", midRollout(10, 10, 20), []measured{{requests20, split(5, 30, 5, 90)}}, []edit{warmup, onPods(5, readySince(time.Minute))}, "15 held"},
		{"a pod that served a third of the period", midRollout(4, 4, 9), []measured{{cpu50, split(3, 90, 1, 300)}}, []edit{onPods(3, readySince(5*time.Second)),
			func(w *rules.Write, e *hpametrics.Evidence) {
				w.Surging, e.Readings[0].Window, e.Readings[0].Starts = true, 15*time.Second, map[string]time.Time{"web-3": now.Add(-15 * time.Second)}
			}}, "6 held"},
		{"a rollout that keeps replicas out of service", canary(8, 2, 12), []measured{{cpu50, each(6, 75)}}, []edit{onPods(6, in(pending))}, "12"},
		{"the same, while an increase is on its way", canary(8, 2, 12), []measured{{cpu50, each(6, 75)}}, []edit{onPods(6, in(pending)), raisedFrom(6, time.Minute)}, "9 held"},
		{"the same, once it has brought all the pods that it will", canary(8, 2, 12), []measured{{cpu50, each(6, 75)}}, []edit{shortAfterIncrease, raisedFrom(6, 2*time.Minute)}, "12"},
		{"the rest of a rise that the rate limit cut", canary(10, 4, 12), []measured{{cpu50, each(14, 42.8)}}, []edit{rise}, "12"},
		{"the same, once the load has fallen", canary(10, 4, 12), []measured{{cpu50, each(14, 35)}}, []edit{rise}, "10 held"},
		{"a container that the rollout renames", canary(4, 1, 8), []measured{{containerMetric(corev1.ResourceCPU, utilization(50)), each(4, 80)}}, []edit{patient,
			onPods(4, func(pod *corev1.Pod) { pod.Spec.Containers[0].Name = "next" })}, "8"},
		{"no pod is warm", midRollout(3, 3, 6), []measured{{cpu50, each(3, 100)}}, []edit{warmup, onPods(0, readySince(time.Second))}, "3 held"},
		{"no pod has been warm for a whole warm-up", midRollout(3, 3, 6), []measured{{cpu50, each(3, 100)}}, []edit{warmup, onPods(0, readySince(time.Second)),
			func(w *rules.Write, _ *hpametrics.Evidence) { w.ColdSince = now.Add(-90 * time.Second) }}, "6"},

		{"a pod that stays Pending", midRollout(7, 7, 6), []measured{{memory85, each(6, 75)}}, []edit{onPods(6, in(pending))}, "7 held"},
		{"the same, as load falls", midRollout(7, 7, 3), []measured{{memory85, each(6, 40)}}, []edit{onPods(6, in(pending))}, "4 held"},
		{"a pod that is slow to terminate", midRollout(12, 12, 11), []measured{{queue10, total(120)}}, []edit{onPods(11, in(terminating))}, "12 held"},
		{"idle stable pods beside a busy canary", canary(10, 5, 6), []measured{{cpu50, split(10, 5, 5, 50)}}, nil, "10 held"},
		{"the HPA's maximum was lowered", canary(10, 5, 6), []measured{{cpu50, down}}, []edit{patient, func(_ *rules.Write, e *hpametrics.Evidence) { e.HPA.Spec.MaxReplicas = 6 }}, "6"},
		{"an owner for each pod, at rest", midRollout(4, 4, 2), []measured{{cpu50, split(3, 10, 1, 60)}}, []edit{onPods(0, ownOwner)}, "2"},
		{"a group's hot member", midRollout(8, 8, 5), []measured{{cpu50, split(4, 50, 3, 10)}}, []edit{group, onPods(7, in(pending))}, "6 held"},
		{"a group's hot member, beside one that rolls", canary(8, 2, 5), []measured{{cpu50, split(4, 50, 6, 10)}}, []edit{group}, "5"},

		{"a scaleDown policy", midRollout(10, 10, 3), nil, []edit{onePodIn2Minutes}, "9 held"},
		{"a scaleDown policy that is spent", midRollout(9, 9, 3), nil, []edit{onePodIn2Minutes, lowered(7 * time.Second)}, "9 held"},
		{"a scaleDown policy's next period", midRollout(9, 9, 8), nil, []edit{onePodIn2Minutes, lowered(2 * time.Minute)}, "8"},

		{"Observe reports against the start", canary(19, 19, 27), []measured{{memory85, each(38, 60)}}, []edit{observe}, "27, and would have 4"},
		{"Observe follows a real rise", canary(8, 8, 24), []measured{{memory85, each(16, 127)}}, []edit{observe}, "24, and would have 6"},
	} {
		w, e := tc.write, evidence(tc.metrics...)
		for _, edit := range tc.edits {
			edit(&w, &e)
		}
		w.Phase = rules.PhaseAt(now, w.Shape().Inflates(), nil, 0)
		d := rules.Decide(w, e)
		got := fmt.Sprint(d.Replicas) + map[rules.Outcome]string{
			rules.Held: " held", rules.Deferred: " deferred", rules.Unchecked: " unchecked", rules.WouldHold: fmt.Sprint(", and would have ", d.Replicas-d.Excess),
		}[d.Outcome]
		if got != tc.want {
			t.Errorf("%s: got %s, want %s (%s)", tc.name, got, tc.want, d.Reason)
		}
	}
}

func TestAtRestNoWriteIsExamined(t *testing.T) {
	forEachSeed(func(seed uint64, r *rand.Rand) {
		w := newScenario(r, true).write
		w.Requested, w.Phase = r.Int32N(50), rules.PhaseAt(now, w.Shape().Inflates(), nil, time.Hour)
		if w.Shape() != rules.Regular || w.Guarded() {
			t.Fatalf("seed %d: a write of %d to %d ready pods is examined", seed, w.Requested, len(w.Pods))
		}
	})
}

func TestAWarmupIsADurationOrAnError(t *testing.T) {
	for _, text := range []string{"", "90", "-1s", "ninety", "1d"} {
		if warmup, err := rules.ParseWarmup(map[string]string{scalebridgev1.WarmupAnnotation: text}); err == nil || warmup != 0 {
			t.Errorf("%q: got %s, %v", text, warmup, err)
		}
	}
	forEachSeed(func(seed uint64, r *rand.Rand) {
		want := time.Duration(r.Int64() >> r.IntN(64))
		if got, err := rules.ParseWarmup(map[string]string{scalebridgev1.WarmupAnnotation: want.String()}); err != nil || got != want {
			t.Fatalf("seed %d: %s reads as %s, %v", seed, want, got, err)
		}
	})
}
