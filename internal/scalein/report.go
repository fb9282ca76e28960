package scalein

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scalein/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// The reasons of Events, beside rules.EventWaiting.
const (
	EventApplied           = "ScaleInApplied"
	EventObserved          = "ScaleInObserved"
	EventTimedOut          = "ScaleInTimedOut"
	EventUnprotected       = "ScaleInUnprotected"
	EventFailed            = "ScaleInFailed"
	EventBusyPodRemoved    = "BusyPodRemoved"
	EventInvalidAnnotation = "BusyPodAnnotationInvalid"
)

var (
	sparedPods = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "scalebridge_scale_in_spared_pods_total",
		Help: "Busy pods that a decrease has spared or, where the label only observes, would have. Each counts once for a decrease.",
	}, []string{"mode"})
	timeouts = metrics.NewCounter(&metrics.CounterOpts{
		Name: "scalebridge_scale_in_timeouts_total", Help: "Times that a decrease has stopped waiting for busy pods, because their busy-timeout had passed.",
	})
	removedBusyPods = metrics.NewCounter(&metrics.CounterOpts{
		Name: "scalebridge_scale_in_busy_pods_removed_total", Help: "Pods that were deleted while busy, during a decrease or the wait for one.",
	})
	unprotected = metrics.NewCounter(&metrics.CounterOpts{
		Name: "scalebridge_scale_in_unprotected_decreases_total", Help: "Decreases that went through as on a stock cluster, because the pods could not be listed or marked.",
	})
)

// RegisterMetrics adds the step's metrics to the server's /metrics.
func (s *Step) RegisterMetrics() {
	legacyregistry.MustRegister(sparedPods, timeouts, removedBusyPods, unprotected)
	legacyregistry.RawMustRegister(metrics.NewGaugeFunc(&metrics.GaugeOpts{
		Name: "scalebridge_scale_in_waiting_decreases", Help: "Workloads whose decrease is waiting for busy pods.", StabilityLevel: metrics.ALPHA,
	}, func() float64 { return float64(s.decreases.countWaiting()) }))
	// The zeros let Prometheus see the first pod as an increase.
	sparedPods.WithLabelValues(scalebridgev1.LabelEnabled)
	sparedPods.WithLabelValues(scalebridgev1.LabelObserve)
}

// notice is the last Event that told of a wait.
type notice struct {
	wanted, kept int32
	at           time.Time
}

// reportPlan tells what holds a decrease up, and what no longer does.
func (s *Step) reportPlan(d *decrease, selected []*corev1.Pod, wanted int32, plan rules.Plan) {
	workload := d.workload(selected)
	s.reportMistakes(workload)
	if overdue := notYetIn(d.overdue, plan.Overdue); len(overdue) > 0 {
		timeouts.Inc()
		s.Events.Warn(d.Kind, d.Object, EventTimedOut, fmt.Sprintf("the decrease to %d has waited %s, which is the %s of the busy pods %s, and spares them no longer",
			wanted, d.waited.Truncate(time.Second), scalebridgev1.BusyTimeoutAnnotation, rules.Names(overdue)))
	}
	// A round that is about to start has its own Event.
	if d.waiting = len(plan.Awaited) > 0; !d.waiting || plan.To < d.Replicas && d.mayWrite() {
		return
	}
	d.countSpared(plan)
	if d.told.wanted != wanted || d.told.kept != d.Replicas || time.Since(d.told.at) > rules.RepeatAfter {
		s.Events.Note(d.Kind, d.Object, rules.EventWaiting, pipeline.ClampedMessage(d.from, wanted, d.Replicas, rules.Waiting(plan.Awaited, d.evidence, d.since)))
		d.told, d.from = notice{wanted, d.Replicas, time.Now()}, d.Replicas
	}
}

func (s *Step) reportMistakes(workload rules.Workload) {
	// A template's mistake is in every pod.
	told := sets.New[string]()
	for _, pod := range workload.Pods {
		for _, mistake := range rules.DeclarationOf(pod).Mistakes {
			if !told.Has(mistake) && told.Len() < 3 {
				s.Events.WarnAbout(workload.Kind, workload.Object, EventInvalidAnnotation, mistake, fmt.Sprintf("on pod %s, %s", pod.Name, mistake))
			}
			told.Insert(mistake)
		}
	}
}

func (d *decrease) countSpared(plan rules.Plan) {
	sparedPods.WithLabelValues(scalebridgev1.LabelEnabled).Add(float64(len(notYetIn(d.spared, plan.Spared))))
}

// notYetIn adds pods to a set, and returns those that it lacked.
func notYetIn(set sets.Set[types.UID], pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		defer set.Insert(pod.UID)
		return set.Has(pod.UID)
	})
}

func (s *Step) reportApplied(d *decrease, from int32, victims []*corev1.Pod, plan rules.Plan) {
	d.countSpared(plan)
	s.Events.Note(d.Kind, d.Object, EventApplied, fmt.Sprintf("safe scale-in went from %d to %d%s", from, d.Replicas, choice(from-d.Replicas, victims, plan.Spared)))
}

// choice completes a sentence about a decrease.
func choice(decrease int32, victims, spared []*corev1.Pod) (text string) {
	switch {
	case len(victims) > int(decrease):
		text = ", taking from among " + rules.Names(victims)
	case len(victims) > 0:
		text = ", taking " + rules.Names(victims)
	}
	if len(spared) > 0 {
		text += ", and sparing the busy pods " + rules.Names(spared)
	}
	return text
}

// reportUnprotected takes no cause for a workload that is exempt.
func (s *Step) reportUnprotected(d *decrease, from int32, cause error) {
	message := fmt.Sprintf("safe scale-in went from %d to %d without choosing the pods: ", from, d.Replicas)
	if cause == nil {
		s.Events.Note(d.Kind, d.Object, EventApplied, message+"the workload is exempt")
		return
	}
	unprotected.Inc()
	s.Events.Warn(d.Kind, d.Object, EventUnprotected, message+cause.Error())
}

func (s *Step) reportLosses(d *decrease, removed []*corev1.Pod) {
	lost := slices.DeleteFunc(removed, func(pod *corev1.Pod) bool { return rules.ActivityOf(pod, d.evidence) != rules.Working })
	if len(lost) > 0 {
		removedBusyPods.Add(float64(len(lost)))
		s.Events.Warn(d.Kind, d.Object, EventBusyPodRemoved, "these pods were deleted while they were busy: "+rules.Names(lost))
	}
}

func (s *Step) reportObserved(workload rules.Workload, wanted int32) {
	s.reportMistakes(workload)
	plan := workload.Plan(wanted)
	sparedPods.WithLabelValues(scalebridgev1.LabelObserve).Add(float64(len(plan.Spared)))
	victims := rules.PodsOf(workload.Victims(plan.To, s.ZoneOf))
	s.Events.Note(workload.Kind, workload.Object, EventObserved, fmt.Sprintf("asked for %d, and safe scale-in would have left %d of %d%s",
		wanted, plan.To, workload.Replicas, choice(workload.Replicas-plan.To, victims, plan.Spared)))
}
