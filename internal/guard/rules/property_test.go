package rules_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

const seeds = 1000

// The states of a pod that shape can make.
type podState = hpa.PodState

const (
	serving, unsampled, pending   = hpa.Serving, hpa.Unsampled, hpa.Pending
	starting, terminating, failed = hpa.Starting, hpa.Terminating, hpa.Failed
	podStates                     = hpa.Failed + 1
)

// scenario is one random state, both as the model and as the package take it.
type scenario struct {
	model    hpa.View
	metrics  []hpa.Metric
	write    rules.Write
	evidence hpametrics.Evidence
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// newScenario draws a guarded write. With calm, there is one healthy pod for each replica.
func newScenario(r *rand.Rand, calm bool) scenario {
	replicas := r.Int32N(25)
	pods := max(0, int(replicas)-2+r.IntN(int(replicas)+4))
	if calm {
		replicas++
		pods = int(replicas)
	}
	s := scenario{write: midRollout(replicas, pods, replicas+1+r.Int32N(40)), evidence: evidence()}
	s.write.Phase = pick(r, rules.Rolling, rules.Settling)
	s.model = hpa.View{Spec: replicas, Status: s.write.Observed, Down: 0.1, Up: 0.1}

	trouble := pick(r, 0, 0.1, 0.5)
	for _, pod := range s.write.Pods {
		state, request := serving, pick[int64](r, 100, 100, 100, 150)
		if !calm && r.Float64() < trouble {
			state = podState(r.IntN(int(podStates)))
		}
		shape(pod, state, request)
		s.model.Pods, s.model.Requests = append(s.model.Pods, state), append(s.model.Requests, request*unit)
	}

	spec := &s.evidence.HPA.Spec
	spec.MinReplicas = new(1 + r.Int32N(replicas+3))
	if r.IntN(2) == 0 {
		down, up := resource.MustParse(pick(r, "0", "0.05", "0.3")), resource.MustParse(pick(r, "0", "0.02", "0.25"))
		spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{
			ScaleDown: &autoscalingv2.HPAScalingRules{Tolerance: &down}, ScaleUp: &autoscalingv2.HPAScalingRules{Tolerance: &up},
		}
		s.model.Down, s.model.Up = down.AsApproximateFloat64(), up.AsApproximateFloat64()
	}
	for range 1 + r.IntN(3) {
		s.addMetric(r)
	}
	return s
}

func shape(pod *corev1.Pod, state podState, request int64) {
	q := *resource.NewQuantity(request, resource.DecimalSI)
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: q, corev1.ResourceMemory: q}
	switch state {
	case pending:
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
	case starting:
		pod.Status.Conditions[0].Status = corev1.ConditionFalse
	case terminating:
		pod.DeletionTimestamp = &metav1.Time{Time: now}
	case failed:
		pod.Status.Phase = corev1.PodFailed
	default:
	}
}

func (s *scenario) addMetric(r *rand.Rand) {
	m := hpa.Metric{Formula: hpa.Formula(r.IntN(4)), Target: 20 + r.Int64N(100)}
	level := float64(m.Target*unit) * pick(r, 1, 2*r.Float64(), 0.8+0.4*r.Float64())
	target := map[hpa.Formula]autoscalingv2.MetricTarget{
		hpa.ByUtilization: utilization(int32(m.Target)), hpa.ByPodAverage: averageValue(m.Target),
		hpa.ByValue: value(m.Target), hpa.ByTotalAverage: averageValue(m.Target),
	}[m.Formula]

	var spec autoscalingv2.MetricSpec
	switch {
	case m.Formula == hpa.ByValue:
		m.Total, spec = int64(level), pick(r, objectMetric, externalMetric)(target)
	case m.Formula == hpa.ByTotalAverage:
		m.Total, spec = int64(level)*int64(max(1, s.model.Status)), pick(r, objectMetric, externalMetric)(target)
	case m.Formula == hpa.ByPodAverage && r.IntN(3) == 0:
		spec = podsMetric(target)
	default:
		name := pick(r, corev1.ResourceCPU, corev1.ResourceMemory)
		m.CPU, m.Memory = name == corev1.ResourceCPU, name == corev1.ResourceMemory
		spec = pick(r, resourceMetric, containerMetric)(name, target)
	}
	reading, spread := hpametrics.Reading{Pods: map[string]int64{}, Value: m.Total}, pick(r, 0, 0.5)
	for i, pod := range s.write.Pods {
		m.Usage = append(m.Usage, int64(level*(1+spread*(r.Float64()-0.5))))
		if s.model.Pods[i] != unsampled {
			reading.Pods[pod.Name] = m.Usage[i]
		}
	}
	s.metrics = append(s.metrics, m)
	s.evidence.HPA.Spec.Metrics = append(s.evidence.HPA.Spec.Metrics, spec)
	s.evidence.Readings = append(s.evidence.Readings, reading)
}

func forEachSeed(check func(seed uint64, r *rand.Rand)) {
	for seed := range uint64(seeds) {
		check(seed, rand.New(rand.NewPCG(seed, 0)))
	}
}

func TestTheArithmeticIsTheHPAs(t *testing.T) {
	forEachSeed(func(seed uint64, r *rand.Rand) {
		s := newScenario(r, false)
		for i, p := range rules.Propose(s.write.Workload, s.evidence) {
			want, ok := s.model.Propose(s.metrics[i])
			if p.HPA != want || (p.Err == nil) != ok || (ok && p.Shared != (!s.metrics[i].Memory && s.metrics[i].Formula != hpa.ByValue)) {
				t.Fatalf("seed %d: got %#v, but the model gives %d, %t for %+v", seed, p, want, ok, s.metrics[i])
			}
		}
	})
}

func TestTheGuardNeverMovesAgainstTheHPANorBeyondIt(t *testing.T) {
	outcomes := map[rules.Outcome]int{}
	forEachSeed(func(seed uint64, r *rand.Rand) {
		s := newScenario(r, false)
		s.write.Requested, s.write.MayDefer = r.Int32N(s.write.Requested+1), r.IntN(2) == 0
		d := rules.Decide(s.write, s.evidence)
		outcomes[d.Outcome]++
		if asked, granted, _ := rules.ParseSummary(d.Reason); d.Outcome == rules.Held && (asked != s.write.Requested || granted != d.Replicas) {
			t.Fatalf("seed %d: %q reads as %d and %d", seed, d.Reason, asked, granted)
		}
		if d.Replicas < min(s.write.Replicas, s.write.Requested) || d.Replicas > max(s.write.Replicas, s.write.Requested) || d.Replicas+d.Excess != s.write.Requested {
			t.Fatalf("seed %d: %d replicas, asked for %d: %+v", seed, s.write.Replicas, s.write.Requested, d)
		}
	})
	for _, outcome := range []rules.Outcome{rules.Held, rules.Justified, rules.Unchecked, rules.Deferred} {
		if outcomes[outcome] < seeds/500 {
			t.Errorf("the scenarios hardly reach outcome %d: %v", outcome, outcomes)
		}
	}
}

func TestTheGuardChangesNothingThatIsNotItsBusiness(t *testing.T) {
	for name, exempt := range map[string]func(*scenario, *rand.Rand){
		"outside a rollout and its window": func(s *scenario, _ *rand.Rand) { s.write.Phase = rules.Steady },
		"a person's write":                 func(s *scenario, _ *rand.Rand) { s.write.ByAutoscaler = false },
		"a count of 0":                     func(s *scenario, _ *rand.Rand) { s.write.Replicas = 0 },
		"a write below the HPA's minimum":  func(s *scenario, _ *rand.Rand) { s.write.Requested = 0 },
		"Disabled":                         func(s *scenario, _ *rand.Rand) { s.write.Mode = scalebridgev1.RolloutGuardDisabled },
		"Observe":                          func(s *scenario, _ *rand.Rand) { s.write.Mode = scalebridgev1.RolloutGuardObserve },
		"an unreadable metric": func(s *scenario, r *rand.Rand) {
			s.evidence.Readings[r.IntN(len(s.metrics))].Err = errors.New("no answer")
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachSeed(func(seed uint64, r *rand.Rand) {
				s := newScenario(r, false)
				exempt(&s, r)
				if d := rules.Decide(s.write, s.evidence); d.Replicas != s.write.Requested || d.Outcome == rules.Held {
					t.Fatalf("seed %d: asked for %d: %+v", seed, s.write.Requested, d)
				}
			})
		})
	}
}

func TestWithEveryPodAboveItsTargetTheGuardGrantsWhatTheHPAComputes(t *testing.T) {
	forEachSeed(func(seed uint64, r *rand.Rand) {
		s := newScenario(r, false)
		for _, pod := range s.write.Pods {
			pod.Labels = map[string]string{"pod-template-hash": pick(r, "old", "new")}
		}
		needed := *s.evidence.HPA.Spec.MinReplicas
		for _, m := range s.metrics {
			if count, ok := s.model.Propose(m); ok && !m.Memory && m.Formula <= hpa.ByPodAverage && slices.Min(m.Usage) > (m.Target+1)*unit*3/2 {
				needed = max(needed, count)
			}
		}
		if d := rules.Decide(s.write, s.evidence); d.Replicas < min(needed, s.write.Requested) {
			t.Fatalf("seed %d: the load needs %d: %+v", seed, needed, d)
		}
	})
}

func TestWithoutExtraPodsTheGuardGrantsExactlyWhatTheHPAComputes(t *testing.T) {
	forEachSeed(func(seed uint64, r *rand.Rand) {
		s := newScenario(r, true)
		want := max(s.write.Replicas, *s.evidence.HPA.Spec.MinReplicas)
		for _, m := range s.metrics {
			count, _ := s.model.Propose(m)
			want = max(want, count)
		}
		if d := rules.Decide(s.write, s.evidence); d.Replicas != min(want, s.write.Requested) {
			t.Fatalf("seed %d: the HPA computes %d: %+v", seed, want, d)
		}
	})
}
