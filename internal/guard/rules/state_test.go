package rules

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const window = 6 * time.Minute

var start = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func decided(outcome Outcome, summary, metric string) Decision {
	return Decision{Outcome: outcome, Summary: summary, Reason: summary + metric}
}

func holding() State {
	return State{}.AfterWrite(start, Rolling, decided(Held, "asked for 7, kept 5", ", and memory is at 52%"))
}

func TestAHeldWriteRaisesTheConditionAndOpensTheWindow(t *testing.T) {
	s := holding()
	if s.Condition.Status != metav1.ConditionTrue || s.Condition.Message != "asked for 7, kept 5, and memory is at 52%" || !s.Window.InProgress {
		t.Errorf("got %+v and %+v", s.Condition, s.Window)
	}
}

func TestTheConditionIsRewrittenOnlyWhenTheCountsChange(t *testing.T) {
	s, later := holding(), start.Add(time.Minute)
	if s.AfterWrite(later, Rolling, decided(Held, "asked for 7, kept 5", ", and memory is at 53%")) != s {
		t.Error("a metric that wavers caused a write")
	}
	if s.AfterObservation(later, Observation{Mode: scalebridgev1.RolloutGuardEnabled, Shape: Mixed, Asking: true}, window) != s {
		t.Error("an observation that found nothing new caused a write")
	}
	next := s.AfterWrite(later, Rolling, decided(Held, "asked for 9, kept 5", ", and memory is at 70%")).Condition
	if next.Message != "asked for 9, kept 5, and memory is at 70%" || !next.LastTransitionTime.Time.Equal(start) {
		t.Errorf("after a new wish: %+v", next)
	}
}

func TestAnObjectThatWasNeverHeldGetsNoCondition(t *testing.T) {
	s := State{}.AfterWrite(start, Rolling, decided(Justified, "asked for 7, granted 7", ""))
	if s = s.AfterObservation(start, Observation{Mode: scalebridgev1.RolloutGuardEnabled, Shape: Mixed}, window); s.Condition != nil {
		t.Errorf("got %+v", s.Condition)
	}
}

func TestAWriteThatGoesThroughClearsTheCondition(t *testing.T) {
	for _, outcome := range []Outcome{Exempt, Justified, Unchecked} {
		if c := holding().AfterWrite(start, Rolling, decided(outcome, "", "")).Condition; c.Status != metav1.ConditionFalse || c.Reason != reasonNothingHeld {
			t.Errorf("after outcome %d: %+v", outcome, c)
		}
	}
}

func TestAReportLastsAsLongAsItsCause(t *testing.T) {
	const enabled, observe, disabled = scalebridgev1.RolloutGuardEnabled, scalebridgev1.RolloutGuardObserve, scalebridgev1.RolloutGuardDisabled
	observing := State{}.AfterWrite(start, Rolling, decided(WouldHold, "asked for 7, would have kept 5", ""))
	if observing.Condition.Status != metav1.ConditionFalse {
		t.Errorf("Observe holds nothing, but the condition is %s", observing.Condition.Status)
	}
	for _, tc := range []struct {
		name   string
		before State
		after  time.Duration
		seen   Observation
		reason string
	}{
		{"the HPA's status has not caught up", holding(), time.Second, Observation{Mode: enabled, Shape: Mixed}, reasonHeld},
		{"the HPA keeps asking", holding(), time.Hour, Observation{Mode: enabled, Shape: Mixed, Asking: true}, reasonHeld},
		{"the HPA has stopped asking", holding(), HeldLinger, Observation{Mode: enabled, Shape: Mixed}, reasonNothingHeld},
		{"the HPA asks inside the window", holding(), window - time.Second, Observation{Mode: enabled, Asking: true}, reasonHeld},
		{"the window has closed", holding(), window, Observation{Mode: enabled, Asking: true}, reasonNothingHeld},
		{"the guard was disabled", holding(), 0, Observation{Mode: disabled, Shape: Mixed, Asking: true}, reasonNothingHeld},
		{"Observe's report outlasts the write", observing, time.Minute, Observation{Mode: observe}, reasonWouldHold},
		{"but not the window", observing, window, Observation{Mode: observe}, reasonNothingHeld},
		{"nor the mode", observing, 0, Observation{Mode: enabled, Shape: Mixed}, reasonNothingHeld},
	} {
		s := tc.before.AfterObservation(start, tc.seen, window).AfterObservation(start.Add(tc.after), tc.seen, window)
		if s.Condition.Reason != tc.reason {
			t.Errorf("%s: reason %s, want %s", tc.name, s.Condition.Reason, tc.reason)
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
		if got := AsksForAnother(hpa, 5); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}

func TestTheExtraPodsOfADecreaseOpenNoWindow(t *testing.T) {
	surplus := Observation{Mode: scalebridgev1.RolloutGuardEnabled, Shape: Surplus}
	if s := (State{}).AfterWrite(start, Rolling, decided(Exempt, "", "")).AfterObservation(start, surplus, window); s.Window != nil {
		t.Errorf("the window is %+v", s.Window)
	}
	if s := holding().AfterObservation(start, surplus, window); !s.Window.InProgress {
		t.Errorf("extra pods that have misled the HPA are still there, but the window is %+v", s.Window)
	}
}
