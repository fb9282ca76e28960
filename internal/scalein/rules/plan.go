package rules

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// Workload is one whose count an autoscaler wants to lower.
type Workload struct {
	*subject.Subject
	// Pods are all that its selector matches.
	Pods []*corev1.Pod
	// Evidence has the readings for a [Query], or none.
	Evidence hpametrics.Evidence
	// Waited is for how long the decrease has been asked for.
	Waited time.Duration
}

// Plan is how much of a decrease can be made now.
type Plan struct {
	// To is the lowest count that costs no busy pod.
	To int32
	// NeedsMarks is set if that takes marks, or they would choose better than the controller.
	NeedsMarks bool
	// Spared are the busy pods, and Awaited those of them for which the rest of the decrease waits.
	Spared, Awaited []*corev1.Pod
	// Overdue are the busy pods for which the decrease would wait, had it not waited for long enough.
	Overdue []*corev1.Pod
}

// Plan returns how far the count can fall towards wanted, once the Victims are marked.
func (w Workload) Plan(wanted int32) Plan { return w.plan(wanted, true) }

// AsMarked is Plan for the deletion costs that the pods have now.
func (w Workload) AsMarked(wanted int32) Plan { return w.plan(wanted, false) }

func (w Workload) plan(wanted int32, marking bool) Plan {
	asked := max(int(w.Replicas-wanted), 0)
	var plan Plan
	granted, steerable := asked, false
	for _, s := range w.sets() {
		room := s.room(w.Replicas, marking)
		granted, steerable = min(granted, room), steerable || s.order == byCost
		plan.Spared = appendPods(plan.Spared, s.pods, isBusy)
		if room < asked {
			plan.Awaited = appendPods(plan.Awaited, s.inTheWay(w.Replicas, asked), isBusy)
		}
		if s.withoutTimeouts().room(w.Replicas, marking) < min(room, asked) {
			plan.Overdue = appendPods(plan.Overdue, s.inTheWay(w.Replicas, asked), func(c candidate) bool { return c.overdue })
		}
	}
	plan.To = w.Replicas - int32(granted)
	// At 0 there is nothing to choose.
	plan.NeedsMarks = marking && steerable && granted > 0 && plan.To > 0
	return plan
}

func (s *set) withoutTimeouts() *set {
	patient := *s
	patient.pods = slices.Clone(s.pods)
	for i, c := range patient.pods {
		patient.pods[i].busy = c.busy || c.overdue
	}
	return &patient
}

func appendPods(to []*corev1.Pod, from []candidate, include func(candidate) bool) []*corev1.Pod {
	for _, c := range from {
		if include(c) {
			to = append(to, c.Pod)
		}
	}
	return to
}
