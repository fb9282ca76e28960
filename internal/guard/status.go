package guard

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/guard/rules"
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

// linger is how long a held write keeps Guarding True by itself. An HPA's status takes over from
// there, but it is written after the write.
const linger = 10 * time.Second

// status is the guard's part of an object's status. The methods replace a pointer to change what
// it points at, so == tells whether there is anything to write.
type status struct {
	window    *scalebridgev1.RolloutWindow
	condition *metav1.Condition
}

func statusOf(s *subject.Subject) status {
	return status{window: (*scalebridgev1.RolloutWindow)(s.Rollout.Window), condition: s.Rollout.Condition}
}

// observation is what the holder of the Lease sees of one object.
type observation struct {
	mode  scalebridgev1.RolloutGuardMode
	shape rules.Shape
	// cold is true while no pod has finished its warm-up.
	cold bool
	// asking is true while an autoscaler still wants another count than the object has.
	asking bool
	// booked is for how long the HPAs' scaleDown policies remember a write.
	booked time.Duration
}

func (s status) afterReview(now time.Time, review Review) status {
	d := review.Decision
	// The HPA can replay only what it has asked for, so this is soon enough to open the window.
	if review.Phase == rules.Rolling && d.Outcome != rules.Exempt {
		s.window = rules.NextWindow(now, true, s.window)
	}
	s = s.changeWindow(func(w *scalebridgev1.RolloutWindow) {
		switch {
		case (d.Outcome == rules.Held || d.Outcome == rules.Deferred) && d.Excess > 0:
			w.HeldReplicas = max(w.HeldReplicas, d.Replicas+d.Excess)
		case d.Outcome == rules.WouldHold && d.Excess > 0, d.Outcome == rules.Justified && w.KeptReplicas > 0:
			w.KeptReplicas = d.Replicas - d.Excess
		}
	})
	switch {
	case d.Outcome == rules.Held && d.Excess < 0:
		return s.saying(now, reasonDecreaseHeld, d.Summary, d.Reason)
	case d.Outcome == rules.Held:
		return s.saying(now, reasonHeld, d.Summary, d.Reason)
	case d.Outcome == rules.WouldHold:
		return s.saying(now, reasonWouldHold, d.Summary, d.Reason)
	case s.holds() && d.Outcome != rules.Deferred:
		return s.cleared(now)
	default:
		return s
	}
}

func (s status) afterObservation(now time.Time, seen observation, window time.Duration) status {
	// Extra or warming pods are no rollout until an autoscaler acts on them, since every change of a count has some.
	rolling := seen.shape == rules.Mixed || seen.shape.Inflates() && s.window != nil && s.window.InProgress
	wasOpen := rules.PhaseAt(now, false, s.window, window) != rules.Steady
	onTheBooks := rules.PhaseAt(now, false, s.window, window+seen.booked) != rules.Steady
	s.window = rules.NextWindow(now, rolling, s.window)
	s = s.changeWindow(func(w *scalebridgev1.RolloutWindow) {
		if !wasOpen {
			w.KeptReplicas = 0
		}
		if !onTheBooks || !wasOpen && rolling {
			w.HeldReplicas = 0
		}
		if !seen.cold || !wasOpen {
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
	current := seen.mode == scalebridgev1.RolloutGuardObserve
	if s.holds() {
		fresh := now.Sub(s.condition.LastTransitionTime.Time) < linger
		current = seen.mode == scalebridgev1.RolloutGuardEnabled && (seen.asking || fresh)
	}
	// It takes no rollout for a decrease to be held.
	if current && (s.hasReason(reasonDecreaseHeld) || rules.PhaseAt(now, rolling, s.window, window) != rules.Steady) {
		return s
	}
	return s.cleared(now)
}

// changeWindow applies a change to the window, if there is one.
func (s status) changeWindow(change func(*scalebridgev1.RolloutWindow)) status {
	if s.window != nil {
		next := *s.window
		if change(&next); next != *s.window {
			s.window = &next
		}
	}
	return s
}

// expires tells whether time alone can change the status.
func (s status) expires(seen observation) bool {
	w := ptr.Deref(s.window, scalebridgev1.RolloutWindow{})
	return s.reports() || w.HeldReplicas > 0 || w.KeptReplicas > 0 || w.ColdSince != nil || w.InProgress && seen.shape == rules.Warming
}

// reports tells whether the condition says something that will have to be taken back.
func (s status) reports() bool { return s.holds() || s.hasReason(reasonWouldHold) }

func (s status) holds() bool { return s.hasReason(reasonHeld) || s.hasReason(reasonDecreaseHeld) }

func (s status) hasReason(reason string) bool {
	return s.condition != nil && s.condition.Reason == reason
}

func (s status) cleared(now time.Time) status {
	const message = "the rollout guard is holding nothing back"
	return s.saying(now, reasonNothingHeld, message, message)
}

// saying sets the condition, unless it already says the same but for the value of a metric.
func (s status) saying(now time.Time, reason, summary, message string) status {
	if s.hasReason(reason) && strings.HasPrefix(s.condition.Message, summary) {
		return s
	}
	next := &metav1.Condition{
		Type: scalebridgev1.ConditionGuarding, Status: metav1.ConditionFalse,
		Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(now),
	}
	if reason == reasonHeld || reason == reasonDecreaseHeld {
		next.Status = metav1.ConditionTrue
	}
	if s.condition != nil && s.condition.Status == next.Status {
		next.LastTransitionTime = s.condition.LastTransitionTime
	}
	s.condition = next
	return s
}
