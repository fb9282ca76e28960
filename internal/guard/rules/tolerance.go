package rules

import (
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// defaultTolerance is the default of the controller manager's flag, which no API reveals.
const defaultTolerance = 0.1

// longestRise is for how long after a large increase small ones can be its sequel.
const longestRise = 10 * time.Minute

// tolerance is how far a ratio may lie below and above 1 before the HPA acts on it.
type tolerance struct{ down, up float64 }

func toleranceOf(hpa *autoscalingv2.HorizontalPodAutoscaler) tolerance {
	of := func(rules *autoscalingv2.HPAScalingRules) float64 {
		if rules == nil || rules.Tolerance == nil {
			return defaultTolerance
		}
		return rules.Tolerance.AsApproximateFloat64()
	}
	if b := hpa.Spec.Behavior; b != nil {
		return tolerance{down: of(b.ScaleDown), up: of(b.ScaleUp)}
	}
	return tolerance{down: defaultTolerance, up: defaultTolerance}
}

func (t tolerance) covers(ratio float64) bool {
	return ratio >= 1-t.down && ratio <= 1+t.up
}

// toCarry returns the count for a load that is given in pods at their target. It is the present
// count unless that falls short by more than the tolerance.
//
// The tolerance is there to ignore noise, so a load that is known to rise gets none. Otherwise each
// step of a rise would wait until the pods were overloaded again, and the last would never come.
func (c calculator) toCarry(m metric, load float64) int32 {
	if c.rising(m, load) {
		return max(c.Replicas, roundUp(load-floatError))
	}
	if load <= float64(c.Replicas)*(1+c.tolerance.up) {
		return c.Replicas
	}
	return roundUp(load)
}

// rising reports whether a metric's load is known to rise. Small steps alone never show that, or a
// metric that does not fall as pods are added would climb for ever.
func (c calculator) rising(m metric, load float64) bool {
	switch {
	case m.resource == corev1.ResourceMemory:
		return false
	case m.perPod && m.resource != corev1.ResourceCPU:
		// A Pods metric may be the same at any count, so it gets only the step that follows at once.
		last, raised := c.justRaised()
		return raised && last.To > roundUp(float64(last.From)*(1+c.tolerance.up))
	case c.loadAtRest > 0 && load > c.loadAtRest*(1+c.tolerance.up):
		return true
	}
	for _, change := range c.Changes {
		if change.From == 0 || change.To < change.From || c.Time.Sub(change.Time) > longestRise {
			return false
		}
		if float64(change.To) > float64(change.From)*(1+c.tolerance.up)+floatError {
			return true
		}
	}
	return false
}
