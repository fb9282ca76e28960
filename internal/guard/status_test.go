package guard

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const window = 6 * time.Minute

var start = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func reviewed(outcome rules.Outcome, summary, metric string) Review {
	return Review{Phase: rules.Rolling, Decision: rules.Decision{Outcome: outcome, Summary: summary, Reason: summary + metric}}
}

func holding() status {
	return status{}.afterReview(start, reviewed(rules.Held, "asked for 7, kept 5", ", and memory is at 52%"))
}

func TestAHeldWriteRaisesTheConditionAndOpensTheWindow(t *testing.T) {
	s := holding()
	if s.condition.Status != metav1.ConditionTrue || s.condition.Message != "asked for 7, kept 5, and memory is at 52%" || !s.window.InProgress {
		t.Errorf("got %+v and %+v", s.condition, s.window)
	}
}

func TestTheConditionIsRewrittenOnlyWhenTheCountsChange(t *testing.T) {
	s, later := holding(), start.Add(time.Minute)
	if s.afterReview(later, reviewed(rules.Held, "asked for 7, kept 5", ", and memory is at 53%")) != s {
		t.Error("a metric that wavers caused a write")
	}
	if s.afterObservation(later, observation{mode: scalebridgev1.RolloutGuardEnabled, shape: rules.Mixed, asking: true}, window) != s {
		t.Error("an observation that found nothing new caused a write")
	}
	next := s.afterReview(later, reviewed(rules.Held, "asked for 9, kept 5", ", and memory is at 70%")).condition
	if next.Message != "asked for 9, kept 5, and memory is at 70%" || !next.LastTransitionTime.Time.Equal(start) {
		t.Errorf("after a new wish: %+v", next)
	}
}

func TestAnObjectThatWasNeverHeldGetsNoCondition(t *testing.T) {
	s := status{}.afterReview(start, reviewed(rules.Justified, "asked for 7, granted 7", ""))
	if s = s.afterObservation(start, observation{mode: scalebridgev1.RolloutGuardEnabled, shape: rules.Mixed}, window); s.condition != nil {
		t.Errorf("got %+v", s.condition)
	}
}

func TestAWriteThatGoesThroughClearsTheCondition(t *testing.T) {
	for _, outcome := range []rules.Outcome{rules.Exempt, rules.Justified, rules.Unchecked} {
		if c := holding().afterReview(start, reviewed(outcome, "", "")).condition; c.Status != metav1.ConditionFalse || c.Reason != reasonNothingHeld {
			t.Errorf("after outcome %d: %+v", outcome, c)
		}
	}
}

func TestAReportLastsAsLongAsItsCause(t *testing.T) {
	const enabled, observe, disabled = scalebridgev1.RolloutGuardEnabled, scalebridgev1.RolloutGuardObserve, scalebridgev1.RolloutGuardDisabled
	observing := status{}.afterReview(start, reviewed(rules.WouldHold, "asked for 7, would have kept 5", ""))
	if observing.condition.Status != metav1.ConditionFalse {
		t.Errorf("Observe holds nothing, but the condition is %s", observing.condition.Status)
	}
	for _, tc := range []struct {
		name   string
		before status
		after  time.Duration
		seen   observation
		reason string
	}{
		{"the HPA's status has not caught up", holding(), time.Second, observation{mode: enabled, shape: rules.Mixed}, reasonHeld},
		{"the HPA keeps asking", holding(), time.Hour, observation{mode: enabled, shape: rules.Mixed, asking: true}, reasonHeld},
		{"the HPA has stopped asking", holding(), linger, observation{mode: enabled, shape: rules.Mixed}, reasonNothingHeld},
		{"the HPA asks inside the window", holding(), window - time.Second, observation{mode: enabled, asking: true}, reasonHeld},
		{"the window has closed", holding(), window, observation{mode: enabled, asking: true}, reasonNothingHeld},
		{"the guard was disabled", holding(), 0, observation{mode: disabled, shape: rules.Mixed, asking: true}, reasonNothingHeld},
		{"Observe's report outlasts the write", observing, time.Minute, observation{mode: observe}, reasonWouldHold},
		{"but not the window", observing, window, observation{mode: observe}, reasonNothingHeld},
		{"nor the mode", observing, 0, observation{mode: enabled, shape: rules.Mixed}, reasonNothingHeld},
	} {
		s := tc.before.afterObservation(start, tc.seen, window).afterObservation(start.Add(tc.after), tc.seen, window)
		if s.condition.Reason != tc.reason {
			t.Errorf("%s: reason %s, want %s", tc.name, s.condition.Reason, tc.reason)
		}
	}
}

func TestAnHPAWhoseLastPollWroteNothingIsNotAsking(t *testing.T) {
	for _, tc := range []struct {
		desired int32
		reason  string
		want    bool
	}{{7, "SucceededRescale", true}, {5, "SucceededRescale", false}, {7, "SucceededGetScale", false}} {
		hpa := &autoscalingv2.HorizontalPodAutoscaler{Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			DesiredReplicas: tc.desired,
			Conditions:      []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale, Reason: tc.reason}},
		}}
		if got := asksForAnother(hpa, 5); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}

func TestTheExtraPodsOfADecreaseOpenNoWindow(t *testing.T) {
	surplus := observation{mode: scalebridgev1.RolloutGuardEnabled, shape: rules.Surplus}
	if s := (status{}).afterReview(start, reviewed(rules.Exempt, "", "")).afterObservation(start, surplus, window); s.window != nil {
		t.Errorf("the window is %+v", s.window)
	}
	if s := holding().afterObservation(start, surplus, window); !s.window.InProgress {
		t.Errorf("extra pods that have misled the HPA are still there, but the window is %+v", s.window)
	}
}
