package rules

import (
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// The reasons of the Guarding condition. It is True only with the first two.
const (
	reasonHeld         = "IncreaseHeld"
	reasonDecreaseHeld = "DecreaseHeld"
	reasonWouldHold    = "WouldHold"
	reasonNothingHeld  = "NothingHeld"
)

// HeldLinger is how long a held write keeps Guarding True by itself. An HPA's status takes over from
// there, but it is written after the write.
const HeldLinger = 10 * time.Second

// State is what the guard remembers of a workload: status.rollout, and the condition Guarding. The methods
// replace a pointer to change what it points at, so == tells whether there is anything to write.
type State struct {
	Window    *scalebridgev1.RolloutWindow
	Condition *metav1.Condition
}

// StateOf returns the state that a subject came with.
func StateOf(s *subject.Subject) State {
	return State{Window: (*scalebridgev1.RolloutWindow)(s.Rollout.Window), Condition: s.Rollout.Condition}
}

// IsOpen reports whether a rollout is on record, or its window has yet to close.
func (s State) IsOpen(now time.Time, window time.Duration) bool {
	return PhaseAt(now, false, s.Window, window) != Steady
}

// Owes reports whether more than a count has been held in a window that is still open.
func (s State) Owes(now time.Time, count int32, window time.Duration) bool {
	return s.IsOpen(now, window) && s.Window.HeldReplicas > count
}

// WriteOf returns an autoscaler's write to a workload in this state, less its Mode and MayDefer.
func (s State) WriteOf(w Workload, requested int32, window time.Duration) Write {
	stored := ptr.Deref(s.Window, scalebridgev1.RolloutWindow{})
	phase := PhaseAt(w.Time, w.Shape().Inflates(), s.Window, window)
	if phase != Rolling && w.HasYoungPods() {
		phase = Starting
	}
	return Write{
		Workload: w, Requested: requested, ByAutoscaler: true, Phase: phase,
		HeldReplicas: stored.HeldReplicas, KeptReplicas: stored.KeptReplicas,
	}
}

// Observation is what can be seen of a workload between writes.
type Observation struct {
	Mode  scalebridgev1.RolloutGuardMode
	Shape Shape
	// Cold is true while no pod has finished its warm-up.
	Cold bool
	// Asking is true while an autoscaler still wants another count than the object has.
	Asking bool
	// Booked is for how long the HPAs' policies remember a write.
	Booked time.Duration
}

// Observe looks at a workload and its HPAs.
func Observe(w Workload, mode scalebridgev1.RolloutGuardMode, hpas []*autoscalingv2.HorizontalPodAutoscaler) Observation {
	seen := Observation{Mode: mode, Shape: w.Shape(), Cold: w.Cold()}
	for _, hpa := range hpas {
		seen.Asking, seen.Booked = seen.Asking || AsksForAnother(hpa, w.Replicas), max(seen.Booked, behavior.Period(hpa))
	}
	return seen
}

// AsksForAnother reports whether the HPA's last poll wrote another count than the object has, whichever replica of the server held it.
func AsksForAnother(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32) bool {
	return hpa.Status.DesiredReplicas != replicas && autoscalers.Rescaled(hpa)
}

// AfterWrite returns the state that follows the decision of a write in a phase.
func (s State) AfterWrite(now time.Time, phase Phase, d Decision) State {
	// The HPA can replay only what it has asked for, so this is soon enough to open the window.
	if phase == Rolling && d.Outcome != Exempt {
		s.Window = NextWindow(now, true, s.Window)
	}
	// It can replay what young pods have made it ask for, too. So their rollout ends no sooner than that.
	misled := (d.Outcome == Held || d.Outcome == WouldHold) && d.Excess > 0
	if inProgress := s.Window != nil && s.Window.InProgress; phase == Starting && misled && !inProgress {
		s.Window = NextWindow(now, false, NextWindow(now, true, s.Window))
	}
	s = s.changeWindow(func(w *scalebridgev1.RolloutWindow) {
		switch {
		case (d.Outcome == Held || d.Outcome == Deferred) && d.Excess > 0:
			w.HeldReplicas = max(w.HeldReplicas, d.Replicas+d.Excess)
		case d.Outcome == WouldHold && d.Excess > 0, d.Outcome == Justified && w.KeptReplicas > 0:
			w.KeptReplicas = d.Replicas - d.Excess
		}
	})
	switch {
	case d.Outcome == Held && d.Excess < 0:
		return s.saying(now, reasonDecreaseHeld, d.Summary, d.Reason)
	case d.Outcome == Held:
		return s.saying(now, reasonHeld, d.Summary, d.Reason)
	case d.Outcome == WouldHold:
		return s.saying(now, reasonWouldHold, d.Summary, d.Reason)
	case s.holds() && d.Outcome != Deferred:
		return s.cleared(now)
	default:
		return s
	}
}

// Owing returns the state in which a count is held, if there is a window to hold it in.
func (s State) Owing(count int32) State {
	return s.changeWindow(func(w *scalebridgev1.RolloutWindow) { w.HeldReplicas = max(w.HeldReplicas, count) })
}

// AfterObservation moves the window on, and takes back a report whose cause has gone.
func (s State) AfterObservation(now time.Time, seen Observation, window time.Duration) State {
	// Extra or warming pods are no rollout until an autoscaler acts on them, since every change of a count has some.
	rolling := seen.Shape == Mixed || seen.Shape.Inflates() && s.Window != nil && s.Window.InProgress
	wasOpen := s.IsOpen(now, window)
	onTheBooks := s.IsOpen(now, window+seen.Booked)
	s.Window = NextWindow(now, rolling, s.Window)
	s = s.changeWindow(func(w *scalebridgev1.RolloutWindow) {
		if !wasOpen {
			w.KeptReplicas = 0
		}
		if !onTheBooks || !wasOpen && rolling {
			w.HeldReplicas = 0
		}
		if !seen.Cold || !wasOpen {
			w.ColdSince = nil
		} else if w.ColdSince == nil {
			w.ColdSince = new(metav1.NewTime(now))
		}
	})
	if !s.reports() {
		return s
	}
	// What Observe would have done stays on show for the whole window: its writes go through, so
	// the HPA does not repeat them.
	current := seen.Mode == scalebridgev1.RolloutGuardObserve
	if s.holds() {
		fresh := now.Sub(s.Condition.LastTransitionTime.Time) < HeldLinger
		current = seen.Mode == scalebridgev1.RolloutGuardEnabled && (seen.Asking || fresh)
	}
	// It takes no rollout for a decrease to be held.
	if current && (s.hasReason(reasonDecreaseHeld) || PhaseAt(now, rolling, s.Window, window) != Steady) {
		return s
	}
	return s.cleared(now)
}

// changeWindow applies a change to the window, if there is one.
func (s State) changeWindow(change func(*scalebridgev1.RolloutWindow)) State {
	if s.Window != nil {
		next := *s.Window
		if change(&next); next != *s.Window {
			s.Window = &next
		}
	}
	return s
}

// Expires tells whether time alone can change the state.
func (s State) Expires(seen Observation) bool {
	w := ptr.Deref(s.Window, scalebridgev1.RolloutWindow{})
	return s.reports() || w.HeldReplicas > 0 || w.KeptReplicas > 0 || w.ColdSince != nil || w.InProgress && seen.Shape == Warming
}

// reports tells whether the condition says something that will have to be taken back.
func (s State) reports() bool { return s.holds() || s.hasReason(reasonWouldHold) }

func (s State) holds() bool { return s.hasReason(reasonHeld) || s.hasReason(reasonDecreaseHeld) }

func (s State) hasReason(reason string) bool {
	return s.Condition != nil && s.Condition.Reason == reason
}

func (s State) cleared(now time.Time) State {
	const message = "the rollout guard is holding nothing back"
	return s.saying(now, reasonNothingHeld, message, message)
}

// saying sets the condition, unless it already says the same but for the value of a metric.
func (s State) saying(now time.Time, reason, summary, message string) State {
	if s.hasReason(reason) && strings.HasPrefix(s.Condition.Message, summary) {
		return s
	}
	next := &metav1.Condition{
		Type: scalebridgev1.ConditionGuarding, Status: metav1.ConditionFalse,
		Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(now),
	}
	if reason == reasonHeld || reason == reasonDecreaseHeld {
		next.Status = metav1.ConditionTrue
	}
	if s.Condition != nil && s.Condition.Status == next.Status {
		next.LastTransitionTime = s.Condition.LastTransitionTime
	}
	s.Condition = next
	return s
}
