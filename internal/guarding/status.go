package guarding

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// The reasons of the Guarding condition. It is True only with the first.
const (
	reasonHeld        = "IncreaseHeld"
	reasonWouldHold   = "WouldHold"
	reasonNothingHeld = "NothingHeld"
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
	shape guard.Shape
	// asking is true while an autoscaler still wants more than the object has.
	asking bool
}

func (s status) afterReview(now time.Time, review Review) status {
	// This covers a rollout that came and went while no replica held the Lease: the HPA can
	// replay only what it has asked for before.
	if review.Phase == guard.Rolling && review.Decision.Outcome != guard.Exempt {
		s.window = guard.NextWindow(now, true, s.window)
	}
	switch d := review.Decision; {
	case d.Outcome == guard.Held:
		return s.saying(now, reasonHeld, d.Summary, d.Reason)
	case d.Outcome == guard.WouldHold:
		return s.saying(now, reasonWouldHold, d.Summary, d.Reason)
	case s.hasReason(reasonHeld):
		return s.cleared(now)
	default:
		return s
	}
}

func (s status) afterObservation(now time.Time, seen observation, window time.Duration) status {
	// Extra pods alone are no rollout until an autoscaler acts on them, since every decrease has some.
	rolling := seen.shape == guard.Mixed || seen.shape == guard.Surplus && s.window != nil && s.window.InProgress
	s.window = guard.NextWindow(now, rolling, s.window)
	if !s.reports() {
		return s
	}
	// What Observe would have done stays on show for the whole window: its writes go through, so
	// the HPA does not repeat them.
	current := seen.mode == scalebridgev1.RolloutGuardObserve
	if s.hasReason(reasonHeld) {
		fresh := now.Sub(s.condition.LastTransitionTime.Time) < linger
		current = seen.mode == scalebridgev1.RolloutGuardEnabled && (seen.asking || fresh)
	}
	if current && guard.PhaseAt(now, rolling, s.window, window) != guard.Steady {
		return s
	}
	return s.cleared(now)
}

// reports tells whether the condition says something that will have to be taken back.
func (s status) reports() bool { return s.hasReason(reasonHeld) || s.hasReason(reasonWouldHold) }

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
	if reason == reasonHeld {
		next.Status = metav1.ConditionTrue
	}
	if s.condition != nil && s.condition.Status == next.Status {
		next.LastTransitionTime = s.condition.LastTransitionTime
	}
	s.condition = next
	return s
}
