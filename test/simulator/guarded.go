package simulator

import (
	"slices"
	"strconv"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

// The server's default window, its time between two looks at a debt, and the length of its history.
const (
	guardWindow   = 6 * time.Minute
	debtPeriod    = 5
	historyLength = 10
)

func at(seconds int) time.Time { return time.Unix(1_800_000_000+int64(seconds), 0) }

// server stands in for internal/guard: it has its clock and its pods, and leaves every
// decision, and the window and the debt, to package rules. Its metrics are the HPA's, and are never slow.
type server struct {
	*world
	autoscaler *autoscalingv2.HorizontalPodAutoscaler
	state      rules.State
	changes    []behavior.Change

	// objects are the pods in their API form, by id. shape is that of workload.
	objects  map[int]*corev1.Pod
	workload rules.Workload
	shape    rules.Shape
}

func newServer(w *world) *server {
	return &server{world: w, autoscaler: w.Autoscaler(), objects: map[int]*corev1.Pod{}}
}

// look brings the workload up to date. Most steps change nothing, and need no new Shape.
func (s *server) look() {
	pods := make([]*corev1.Pod, len(s.pods))
	for i, p := range s.pods {
		pods[i] = s.objectOf(p)
	}
	last := s.workload
	s.workload = rules.Workload{
		Replicas: s.count, Observed: s.observed(), Pods: pods, RevisionLabels: revisionLabels, Time: at(s.now), Changes: s.changes,
	}
	if last.Replicas != s.count || !slices.Equal(last.Pods, pods) {
		s.shape = s.workload.Shape()
	}
}

var (
	revisionLabels = []string{"pod-template-hash"}
	podLabels      = [...]map[string]string{old: {"pod-template-hash": "old"}, updated: {"pod-template-hash": "new"}}
	containers     = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(request, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(request, resource.DecimalSI),
	}}}}
)

// objectOf returns the same pointer for as long as the pod does not change.
func (s *server) objectOf(p *pod) *corev1.Pod {
	phase, ready, since := corev1.PodRunning, corev1.ConditionTrue, p.ready
	if p.ready > s.now {
		ready, since = corev1.ConditionFalse, min(p.running, s.now)
	}
	if p.running > s.now {
		phase = corev1.PodPending
	}
	if o := s.objects[p.id]; o != nil && o.Status.Phase == phase && o.Status.Conditions[0].Status == ready && (o.DeletionTimestamp == nil) == p.live() {
		return o
	}
	o := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(p.id), Labels: podLabels[p.revision], CreationTimestamp: metav1.NewTime(at(p.created))},
		Spec:       corev1.PodSpec{Containers: containers},
		Status: corev1.PodStatus{Phase: phase, StartTime: new(metav1.NewTime(at(min(p.running, s.now)))), Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(at(since))},
		}},
	}
	if !p.live() {
		o.DeletionTimestamp = new(metav1.NewTime(at(p.deleted)))
	}
	s.objects[p.id] = o
	return o
}

func (s *server) statusReplicas() int32 {
	return rules.ReportedReplicas(scalebridgev1.RolloutGuardEnabled, s.shape == rules.Mixed, s.count, s.observed())
}

func (s *server) evidence() hpametrics.Evidence {
	e := hpametrics.Evidence{HPA: s.autoscaler, Time: at(s.now)}
	for i, m := range s.Metrics {
		r := hpametrics.Reading{Value: s.external[i]}
		if m.Source < ExternalValue {
			r.Pods = make(map[string]int64, len(s.pods))
		}
		if m.Source == CPU {
			r.Starts = make(map[string]time.Time, len(s.pods))
		}
		for j, p := range s.pods {
			if name := s.workload.Pods[j].Name; p.sample != nil && r.Pods != nil {
				if r.Pods[name] = p.sample[i]; r.Starts != nil {
					r.Starts[name] = at(s.scraped - s.Scrape)
				}
			}
		}
		e.Readings = append(e.Readings, r)
	}
	return e
}

func (s *server) decide(requested int32) (rules.Decision, rules.Phase) {
	w := s.state.WriteOf(s.workload, requested, guardWindow)
	w.Mode, w.MayDefer = scalebridgev1.RolloutGuardEnabled, true
	return rules.Decide(w, s.evidence()), w.Phase
}

// review handles a write of the HPA, which then reports which metrics it could read.
func (s *server) review(requested int32, v hpa.View, metrics []hpa.Metric) {
	if requested != s.count {
		d, phase := s.decide(requested)
		s.state = s.state.AfterWrite(at(s.now), phase, d)
		s.store(d.Replicas)
	}
	s.autoscaler.Status.CurrentMetrics = make([]autoscalingv2.MetricStatus, len(metrics))
	for i, m := range metrics {
		if _, ok := v.Propose(m); ok {
			s.autoscaler.Status.CurrentMetrics[i].Type = s.autoscaler.Spec.Metrics[i].Type
		}
	}
}

func (s *server) store(count int32) {
	if count != s.count {
		s.changes = slices.Insert(s.changes[:min(len(s.changes), historyLength-1)], 0, behavior.Change{Time: at(s.now), From: s.count, To: count})
		s.count = count
	}
}

// observe moves the window on, and pays what has come to be needed of the debt.
func (s *server) observe() {
	seen := rules.Observation{Mode: scalebridgev1.RolloutGuardEnabled, Shape: s.shape, Booked: behavior.ScaleDownPeriod(s.autoscaler)}
	s.state = s.state.AfterObservation(at(s.now), seen, guardWindow)
	if s.now%debtPeriod == 0 && s.state.Owes(at(s.now), s.count, guardWindow) {
		if d, _ := s.decide(s.state.Window.HeldReplicas); d.IsDue(s.count) {
			s.store(d.Replicas)
		}
	}
}
