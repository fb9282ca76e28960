package guarding

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"scalebridge.dev/scalebridge/internal/subject"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// eventReasons lists the outcomes that leave an Event and a Warning header.
var eventReasons = map[guard.Outcome]string{
	guard.Held:      "ScaleGuarded",
	guard.WouldHold: "GuardWouldHold",
	guard.Unchecked: "GuardSkipped",
}

var (
	heldWrites = newCounter("held_writes_total",
		"Writes of an autoscaler that the rollout guard held back in whole or in part or, in Observe mode, would have.", "kind", "mode")
	heldReplicas = newCounter("held_replicas_total",
		"Replicas that held writes asked for beyond what the rollout guard granted. An HPA asks again at every poll.", "kind", "mode")
	skippedWrites = newCounter("skipped_writes_total",
		"Increases that went through unchecked because the rollout guard could not find the HPA or read a metric in time.", "kind")
)

func newCounter(name, help string, labels ...string) *metrics.CounterVec {
	return metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: "scalebridge", Subsystem: "guard", Name: name, Help: help, StabilityLevel: metrics.ALPHA,
	}, labels)
}

var registration sync.Once

// RegisterMetrics adds the guard's counters to the server's /metrics.
func RegisterMetrics() {
	registration.Do(func() { legacyregistry.MustRegister(heldWrites, heldReplicas, skippedWrites) })
}

// report makes a decision known, once the write has been stored.
func (g *Guard) report(s *subject.Subject, write guard.Write, decision guard.Decision) {
	if decision.Excess > 0 {
		heldWrites.WithLabelValues(s.Kind.Kind, string(write.Mode)).Inc()
		heldReplicas.WithLabelValues(s.Kind.Kind, string(write.Mode)).Add(float64(decision.Excess))
	}
	if decision.Outcome == guard.Unchecked {
		skippedWrites.WithLabelValues(s.Kind.Kind).Inc()
	}
	if reason, ok := eventReasons[decision.Outcome]; ok {
		g.Events.WarnAbout(s.Kind, s.Object, reason, decision.Summary, decision.Reason)
	}
	g.Status.Observe(s.Target(), Review{UID: s.Object.UID, Phase: write.Phase, Decision: decision})
}
