package rules_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func ExampleDecide() {
	// A canary doubles the pods of 5 replicas. The HPA computes ceil(52/85 x 10) and asks for 7.
	write := midRollout(5, 10, 7)
	decision := rules.Decide(write, evidence(measured{memory85, each(10, 52)}))
	fmt.Println(decision.Replicas)
	fmt.Println(decision.Reason)
	// Output:
	// 5
	// asked for 7, kept 5: 10 pods serve 5 replicas during a rollout, and memory is at 52% of a target of 85%
}

func TestEachMetricGetsWhatItNeeds(t *testing.T) {
	// 10 replicas run 20 pods that are all alike, and the HPA asks for far more than anything here needs.
	for _, tc := range []struct {
		name        string
		metric      measured
		hpa, stored int32
	}{
		{"memory below its target", measured{memory85, each(20, 60)}, 15, 10},
		{"memory within the tolerance", measured{memory85, each(20, 93)}, 10, 10},
		{"memory above its target", measured{memory85, each(20, 119)}, 28, 14},
		{"memory as an average", measured{resourceMetric(corev1.ResourceMemory, averageValue(80)), each(20, 120)}, 30, 15},
		{"a container's memory", measured{containerMetric(corev1.ResourceMemory, utilization(80)), each(20, 60)}, 15, 10},
		{"cpu below its target", measured{cpu50, each(20, 35)}, 14, 10},
		{"cpu as an average", measured{resourceMetric(corev1.ResourceCPU, averageValue(40)), each(20, 50)}, 25, 25},
		{"a container's cpu", measured{containerMetric(corev1.ResourceCPU, utilization(40)), each(20, 60)}, 30, 30},
		{"a Pods metric below its target", measured{podsMetric(averageValue(40)), each(20, 30)}, 15, 10},
		{"an Object's Value", measured{objectMetric(value(200)), total(150)}, 15, 10},
		{"an Object's Value above its target", measured{objectMetric(value(200)), total(300)}, 30, 15},
		{"an Object's AverageValue", measured{objectMetric(averageValue(10)), total(150)}, 15, 15},
		{"an External Value", measured{externalMetric(value(200)), total(250)}, 25, 13},
		{"an External AverageValue", measured{externalMetric(averageValue(10)), total(125)}, 13, 13},
		{"an External value beyond any count", measured{externalMetric(averageValue(1)), hpametrics.Reading{Value: math.MaxInt64}}, math.MaxInt32, 99},
		{"a negative External value", measured{externalMetric(value(1)), total(-5)}, 0, 10},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w, e := midRollout(10, 20, 99), evidence(tc.metric)
			if p := rules.Propose(w.Workload, e)[0]; p.HPA != tc.hpa {
				t.Errorf("the HPA's count is %d, want %d (%s)", p.HPA, tc.hpa, p)
			}
			if d := rules.Decide(w, e); d.Replicas != tc.stored {
				t.Errorf("stored %d, want %d (%s)", d.Replicas, tc.stored, d.Reason)
			}
		})
	}
}

func TestTheReasonGivesTheArithmetic(t *testing.T) {
	down := hpametrics.Reading{Err: errors.New("no answer")}
	for _, tc := range []struct {
		name    string
		write   rules.Write
		metrics []measured
		adjust  func(*rules.Write, *autoscalingv2.HorizontalPodAutoscalerSpec)
		outcome rules.Outcome
		stored  int32
		reason  string
	}{{
		name: "the metric that misled the HPA is named", write: midRollout(10, 18, 13),
		metrics: []measured{{cpu50, each(18, 27.7)}, {memory85, each(18, 60)}},
		outcome: rules.Held, stored: 10,
		reason: "asked for 13, kept 10: 18 pods serve 10 replicas during a rollout, and memory is at 60% of a target of 85%",
	}, {
		name: "real load gets its part", write: canary(10, 8, 17),
		metrics: []measured{{cpu50, split(10, 15, 8, 75)}, {memory85, each(18, 76)}},
		outcome: rules.Held, stored: 15,
		reason: "asked for 17, granted 15: 18 pods serve 10 replicas during a rollout, and cpu is at 41% of a target of 50%, and at 75% in the busiest revision, which needs 15",
	}, {
		name: "a replayed recommendation", write: midRollout(5, 5, 7),
		metrics: []measured{{cpu50, each(5, 10)}, {memory85, each(5, 52)}},
		adjust:  func(w *rules.Write, _ *autoscalingv2.HorizontalPodAutoscalerSpec) { w.Phase = rules.Settling },
		outcome: rules.Held, stored: 5,
		reason: "asked for 7, kept 5: 5 pods serve 5 replicas just after a rollout, and memory is at 52% of a target of 85%",
	}, {
		name: "Observe only reports", write: midRollout(1, 2, 2),
		metrics: []measured{{memory85, each(2, 70)}},
		adjust: func(w *rules.Write, _ *autoscalingv2.HorizontalPodAutoscalerSpec) {
			w.Mode = scalebridgev1.RolloutGuardObserve
		},
		outcome: rules.WouldHold, stored: 2,
		reason: "asked for 2, would have kept 1: 2 pods serve 1 replica during a rollout, and memory is at 70% of a target of 85%",
	}, {
		name: "minReplicas needs no metric", write: midRollout(5, 10, 8),
		metrics: []measured{{memory85, down}},
		adjust:  func(_ *rules.Write, s *autoscalingv2.HorizontalPodAutoscalerSpec) { s.MinReplicas = new(int32(8)) },
		outcome: rules.Justified, stored: 8,
		reason: "asked for 8, granted 8: 10 pods serve 5 replicas during a rollout, and the HPA's minReplicas is 8",
	}, {
		name: "one unreadable metric lets the write through", write: midRollout(5, 10, 7),
		metrics: []measured{{memory85, each(10, 52)}, {externalMetric(value(1)), down}},
		outcome: rules.Unchecked, stored: 7,
		reason: "asked for 7, granted 7 unchecked during a rollout: queue is unknown: no answer",
	}, {
		name: "the HPA's own tolerance applies", write: midRollout(20, 40, 42),
		metrics: []measured{{memory85, each(40, 89)}},
		adjust: func(_ *rules.Write, s *autoscalingv2.HorizontalPodAutoscalerSpec) {
			s.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: &autoscalingv2.HPAScalingRules{Tolerance: new(resource.MustParse("0.02"))}}
		},
		outcome: rules.Held, stored: 21,
		reason: "asked for 42, granted 21: 40 pods serve 20 replicas during a rollout, and memory is at 89% of a target of 85%, which needs 21",
	}, {
		name: "a surge pod is not copied into the count", write: midRollout(10, 11, 11),
		metrics: []measured{{externalMetric(averageValue(10)), total(100)}},
		outcome: rules.Held, stored: 10,
		reason: "asked for 11, kept 10: 11 pods serve 10 replicas during a rollout, and queue is at 9090m of a target of 10",
	}, {
		name: "a reading is not multiplied again before the new pods report", write: midRollout(12, 12, 24),
		metrics: []measured{{memory85, each(10, 102)}},
		outcome: rules.Held, stored: 12,
		reason: "asked for 24, kept 12: 12 pods serve 12 replicas during a rollout, and memory is at 102% of a target of 85%",
	}} {
		t.Run(tc.name, func(t *testing.T) {
			e := evidence(tc.metrics...)
			if tc.adjust != nil {
				tc.adjust(&tc.write, &e.HPA.Spec)
			}
			d := rules.Decide(tc.write, e)
			if d.Outcome != tc.outcome || d.Replicas != tc.stored || d.Reason != tc.reason {
				t.Errorf("got outcome %d, %d replicas:\n%s\nwant outcome %d, %d replicas:\n%s", d.Outcome, d.Replicas, d.Reason, tc.outcome, tc.stored, tc.reason)
			}
			if d.Summary == "" || !strings.HasPrefix(d.Reason, d.Summary) {
				t.Errorf("the reason does not begin with the summary %q", d.Summary)
			}
		})
	}
}

// Spread over the extra pods, a real rise can lie within the HPA's tolerance. The HPA's own count
// for CPU is then the present one, and a guard that went by it would starve the workload.
func TestLoadThatTheExtraPodsHideFromTheHPAIsGranted(t *testing.T) {
	w := canary(10, 5, 13)
	for _, pod := range w.Pods[10:] {
		shape(pod, starting, 100)
	}
	cpu := each(15, 0)
	maps.Copy(cpu.Pods, each(10, 70).Pods)
	e := evidence(measured{cpu50, cpu}, measured{memory85, each(15, 70)})
	if p := rules.Propose(w.Workload, e)[0]; p.HPA != 10 || p.Needed != 14 {
		t.Errorf("%s: the HPA's count is %d and the need %d, want 10 and 14", p, p.HPA, p.Needed)
	}
	if d := rules.Decide(w, e); d.Replicas != 13 {
		t.Errorf("stored %d, want 13 (%s)", d.Replicas, d.Reason)
	}
}

func TestWithoutAnHPATheWriteGoesThrough(t *testing.T) {
	for _, hpas := range [][]hpametrics.Evidence{nil, {evidence()}} {
		if d := rules.Decide(midRollout(5, 10, 7), hpas...); d.Outcome != rules.Unchecked || d.Replicas != 7 {
			t.Errorf("with %d HPAs without metrics: %+v", len(hpas), d)
		}
	}
}

func TestTheNeedierOfTwoHPAsDecides(t *testing.T) {
	d := rules.Decide(midRollout(10, 20, 20), evidence(measured{memory85, each(20, 60)}), evidence(measured{externalMetric(averageValue(10)), total(140)}))
	if d.Replicas != 14 {
		t.Errorf("stored %d, want 14 (%s)", d.Replicas, d.Reason)
	}
}

func TestRequestsAreCountedAsTheHPACountsThem(t *testing.T) {
	sidecar := container("proxy")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	memory := func(q string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(q)}
	}
	for _, tc := range []struct {
		name   string
		metric autoscalingv2.MetricSpec
		adjust func(*corev1.PodSpec)
		want   string
	}{
		{"a sidecar counts", memory85, func(s *corev1.PodSpec) { s.InitContainers = []corev1.Container{sidecar} }, "memory is at 30%"},
		{"an init container does not", memory85, func(s *corev1.PodSpec) { s.InitContainers = []corev1.Container{container("init")} }, "memory is at 60%"},
		{"one container alone", containerMetric(corev1.ResourceMemory, utilization(85)),
			func(s *corev1.PodSpec) { s.InitContainers = []corev1.Container{sidecar} }, "memory of container app is at 60%"},
		{"the pod's own request wins", memory85, func(s *corev1.PodSpec) {
			s.Resources, s.Overhead = &corev1.ResourceRequirements{Requests: memory("500")}, memory("100")
		}, "memory is at 10%"},
		{"no request", memory85, func(s *corev1.PodSpec) { s.Containers[0].Resources.Requests = nil },
			"memory is unknown: container app of pod web-0 has no request for memory"},
		{"a request of zero", memory85, func(s *corev1.PodSpec) { s.Containers[0].Resources.Requests = memory("0") },
			"memory is unknown: the pods' requests for memory are all zero"},
		{"no such container", containerMetric(corev1.ResourceMemory, utilization(85)), func(s *corev1.PodSpec) { s.Containers[0].Name = "other" },
			"memory of container app is unknown: pod web-0 has no container app"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := midRollout(1, 1, 2).Workload
			tc.adjust(&w.Pods[0].Spec)
			if got := rules.Propose(w, evidence(measured{tc.metric, each(1, 60)}))[0].String(); !strings.HasPrefix(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestTerabytesOfMemoryDoNotOverflow(t *testing.T) {
	w := midRollout(500, 1000, 700)
	for _, pod := range w.Pods {
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("1Ti")
	}
	average := resourceMetric(corev1.ResourceMemory, autoscalingv2.MetricTarget{AverageValue: new(resource.MustParse("1Ti"))})
	proposals := rules.Propose(w.Workload, evidence(measured{memory85, each(1000, 1<<39)}, measured{average, each(1000, 1<<39)}))
	if got, want := fmt.Sprint(proposals), "[memory is at 50% of a target of 85% memory is at 512Gi of a target of 1Ti]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
