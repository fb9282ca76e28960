package guard

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// eventReasons lists the outcomes that leave an Event.
var eventReasons = map[rules.Outcome]string{
	rules.Held:      pipeline.EventGuarded,
	rules.WouldHold: "GuardWouldHold",
	rules.Unchecked: "GuardSkipped",
}

var (
	heldWrites = newCounter("held_writes_total",
		"Writes of an autoscaler that the rollout guard held back in whole or in part or, in Observe mode, would have.", "kind", "mode")
	heldReplicas = newCounter("held_replicas_total",
		"Replicas that held writes asked for above or below what the rollout guard granted. An HPA asks again at every poll.", "kind", "mode")
	skippedWrites = newCounter("skipped_writes_total",
		"Writes that went through unchecked because the rollout guard found no HPA, or had no answer from a metrics API for 30 seconds.", "kind")
	releasedWrites = newCounter("released_writes_total", "Changes that the rollout guard made itself: of those that it had held back, or unasked.", "kind")
)

func newCounter(name, help string, labels ...string) *metrics.CounterVec {
	return metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: "scalebridge", Subsystem: "guard", Name: name, Help: help, StabilityLevel: metrics.ALPHA,
	}, labels)
}

// RegisterMetrics adds the guard's metrics to the server's /metrics.
func (g *Guard) RegisterMetrics() error {
	legacyregistry.MustRegister(heldWrites, heldReplicas, skippedWrites, releasedWrites)
	return legacyregistry.CustomRegister(&collector{guard: g})
}

// report makes a decision known, once the write has been stored.
func (g *Guard) report(s *subject.Subject, write rules.Write, decision rules.Decision) {
	g.remember(s, decision)
	if outcome, examined := outcomeLabels[decision.Outcome]; examined {
		g.count(s.Target(), outcome)
	}
	if decision.Outcome == rules.Held || decision.Outcome == rules.WouldHold {
		heldWrites.WithLabelValues(s.Kind.Kind, string(write.Mode)).Inc()
		heldReplicas.WithLabelValues(s.Kind.Kind, string(write.Mode)).Add(math.Abs(float64(decision.Excess)))
	}
	if decision.Outcome == rules.Unchecked {
		skippedWrites.WithLabelValues(s.Kind.Kind).Inc()
		if !write.MayDefer {
			g.answers.lacked(s.Object.UID)
		}
	}
	if reason, ok := eventReasons[decision.Outcome]; ok {
		g.Events.WarnAbout(s.Kind, s.Object, reason, decision.Summary, decision.Reason)
	}
	g.publish(review{subject: s, phase: write.Phase, decision: decision})
}

func (g *Guard) warnOfBadWarmups(s *subject.Subject, selected []*corev1.Pod) {
	if _, err := rules.ParseWarmup(g.namespaceAnnotations(s.Object.Namespace)); err != nil {
		g.Events.Warn(s.Kind, s.Object, "InvalidWarmup", "on the namespace, "+err.Error())
	}
	for _, pod := range selected {
		if _, err := rules.ParseWarmup(pod.Annotations); err != nil {
			g.Events.Warn(s.Kind, s.Object, "InvalidWarmup", "on its pods, "+err.Error())
		}
	}
}
