package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	startupPeriod = 3 * time.Minute
	guardWindow   = 6 * time.Minute
	samplePeriod  = 15 * time.Second
)

// A story is a workload of 5 replicas that has been at its CPU target of 50%, and what happens to it.
type story struct {
	rules.Workload
	t *testing.T
}

func newStory(t *testing.T, period time.Duration) *story {
	return storyOf(t, period, midRollout(5, 5, 0).Workload)
}

func storyOf(t *testing.T, period time.Duration, w rules.Workload) *story {
	s := &story{t: t, Workload: w}
	polled := evidence(measured{spec: cpu50}).HPA
	polled.Status.CurrentReplicas, polled.Status.CurrentMetrics = w.Replicas, []autoscalingv2.MetricStatus{{Resource: &autoscalingv2.ResourceMetricStatus{
		Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageValue: resource.NewQuantity(50, resource.DecimalSI)},
	}}}
	s.Startup = rules.Startup{Period: period}.AfterPods(s.Workload, guardWindow).AfterPolls(w, []*autoscalingv2.HorizontalPodAutoscaler{polled})
	return s
}

// start leaves the first pods, and adds ready ones of the second revision.
func (s *story) start(keep, add int) *story {
	s.Pods = s.Pods[:keep]
	for i, pod := range readyPods(add) {
		at := metav1.NewTime(s.Time)
		pod.Name, pod.UID, pod.Labels = fmt.Sprint("web-", keep+i), "new", map[string]string{"pod-template-hash": "new"}
		pod.CreationTimestamp, pod.Status.StartTime, pod.Status.Conditions[0].LastTransitionTime = at, &at, at
		s.Pods = append(s.Pods, pod)
	}
	s.Observed, s.Startup = int32(len(s.Pods)), s.Startup.AfterPods(s.Workload, guardWindow)
	return s
}

// look lets a sample's period pass, and checks what becomes of a write.
func (s *story) look(r hpametrics.Reading, requested, want int32) rules.Decision {
	s.t.Helper()
	r.Starts, r.Window = map[string]time.Time{}, samplePeriod
	for name := range r.Pods {
		r.Starts[name] = s.Time
	}
	s.Time = s.Time.Add(samplePeriod)
	e := evidence(measured{cpu50, r})
	e.Time = s.Time
	s.Startup = s.Startup.AfterPods(s.Workload, guardWindow).AfterLook(s.Workload, e)
	write := rules.State{}.WriteOf(s.Workload, requested, guardWindow)
	write.Mode = scalebridgev1.RolloutGuardEnabled
	d := rules.Decide(write, e)
	if d.Replicas != want {
		s.t.Errorf("after %s, a write of %d stored %d, want %d (%s)", s.Time.Sub(now), requested, d.Replicas, want, d.Reason)
	}
	return d
}

func TestStartupCPURaisesNothingAlthoughNoOldPodIsLeft(t *testing.T) {
	s := newStory(t, startupPeriod).start(0, 5)
	if d := s.look(each(5, 150), 10, 5); !strings.HasSuffix(d.Reason, "with the start-up of 5 young pods") {
		t.Errorf("the reason is %q", d.Reason)
	}
	s.look(each(5, 140), 10, 5)
	// The load doubles, and the pods for that start as hot.
	s.look(each(5, 190), 19, 10)
	s.Replicas = 10
	s.start(5, 5).look(each(10, 140), 20, 10)
}

func TestLoadThatOldPodsShowPassesBesideYoungOnes(t *testing.T) {
	s := newStory(t, startupPeriod).start(3, 2)
	s.look(split(3, 50, 2, 150), 9, 5)
	s.look(split(3, 80, 2, 180), 12, 8)
}

func TestARiseThatComesWithNewPodsWaitsNoLongerThanTheirYouth(t *testing.T) {
	s := newStory(t, startupPeriod).start(0, 5)
	for range startupPeriod / samplePeriod {
		s.look(each(5, 100), 10, 5)
	}
	s.look(each(5, 100), 10, 10)
}

func TestAFirstTotalThatLacksSomePodsIsNotTrusted(t *testing.T) {
	s := &story{t: t, Workload: midRollout(5, 5, 0).Workload}
	s.Startup = rules.Startup{Period: startupPeriod}.AfterPods(s.Workload, guardWindow)
	// The old pods are idle, and all the load is on the new ones, which have no samples yet.
	s.start(5, 5).look(each(5, 1), 5, 5)
	s.look(split(5, 1, 5, 80), 8, 8)
}

func TestPodsThatStartQuietlyAreTrustedAtOnce(t *testing.T) {
	s := newStory(t, startupPeriod).start(0, 4)
	s.look(each(4, 65), 5, 5)
	s.start(4, 1).look(each(5, 52), 5, 5)
	if s.HasYoungPods() {
		t.Error("the pods are still young")
	}
	s.look(each(5, 100), 10, 10)
}

func TestALoadThatHasRisenSinceTheRolloutBeganGetsNoTolerance(t *testing.T) {
	s := newStory(t, startupPeriod).start(5, 2)
	s.look(split(5, 54, 2, 150), 9, 5)

	// The same load, after a person has added a replica, is below target. One that is 30% higher is not.
	s = newStory(t, startupPeriod)
	s.Replicas, s.Pods = 6, readyPods(6)
	s.start(6, 2).look(split(6, 42, 2, 150), 9, 6)
	s.look(split(6, 54, 2, 150), 9, 7)
}

func TestTheLoadBeforeARolloutIsThatOfAllPodsOfEachReplica(t *testing.T) {
	w := midRollout(5, 10, 0).Workload
	w.Observed, w.PodsPerReplica = 5, 2
	storyOf(t, startupPeriod, w).start(10, 2).look(split(10, 54, 2, 150), 9, 5)
}

// Pods like the new one would have to be 13. But that it has half of the load is only an estimate: pods without a sample may have a part.
func TestWhatTheTotalLeavesToYoungPodsNeedsNoMoreThanTheTotal(t *testing.T) {
	s := newStory(t, startupPeriod).start(5, 1)
	if d := s.look(split(5, 25, 1, 150), 10, 5); !strings.HasSuffix(d.Reason, "with the start-up of 1 young pod") {
		t.Errorf("the reason is %q", d.Reason)
	}
}

func TestWhatIsTakenOffYoungPodsAllowsNoDecrease(t *testing.T) {
	s := newStory(t, startupPeriod).start(5, 5)
	// The old pods are idle, so the load may all be on the new ones, or gone.
	s.look(split(5, 20, 5, 150), 2, 5)
}

func TestNoPodIsYoung(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T) *story{
		"with a period of 0": func(t *testing.T) *story { return newStory(t, 0).start(0, 5) },
		"with a warm-up of 0": func(t *testing.T) *story {
			s := newStory(t, startupPeriod)
			if err := s.SetWarmup(map[string]string{scalebridgev1.WarmupAnnotation: "0s"}); err != nil {
				t.Fatal(err)
			}
			return s.start(0, 5)
		},
		"in a workload that wakes with a new revision": func(t *testing.T) *story {
			s := newStory(t, startupPeriod)
			s.Replicas = 0
			s.start(0, 0).Replicas = 5
			return s.start(0, 5)
		},
	} {
		t.Run(name, func(t *testing.T) { prepare(t).look(each(5, 150), 10, 10) })
	}
}
