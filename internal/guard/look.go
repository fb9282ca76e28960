package guard

import (
	"context"
	"time"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Between two looks passes a third of the period that a sample covers, within these limits.
const shortestPause, longestPause = time.Second, 5 * time.Second

// look reads a workload's metrics although no write asks for it, acts on them, and returns when to look again.
func (g *Guard) look(ctx context.Context, s *subject.Subject, w rules.Workload) (pause time.Duration) {
	reading, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	read := g.read(reading, s, w, evidenceOf(g.Autoscalers.For(s.Target())))

	m, _ := g.memories.get(s.Target())
	if m.rise > 0 || g.raises(s) {
		// The count that an HPA reports is as old as its last poll.
		if !subject.IsOwn(s.Kind.GroupKind()) {
			if live := g.readScale(reading, s.Target()).scale; selectsAlike(live, s) {
				s = new(*live)
				g.Records.Recall(s)
			}
		}
		if !g.finishRise(ctx, s, m, read) {
			g.raise(ctx, s, read)
		}
	}

	pause = longestPause
	for _, e := range read.evidence {
		for _, r := range e.Readings {
			if r.Window > 0 {
				pause = min(pause, max(r.Window/3, shortestPause))
			}
		}
	}
	return pause
}

// finishRise grants the rest of an increase that the HPA's rate limit cut short, and reports whether any was due. The
// HPA may not ask for it: the first part brings extra pods of its own, which put the mean on target.
func (g *Guard) finishRise(ctx context.Context, s *subject.Subject, m memory, read snapshot) bool {
	if m.rise == 0 {
		return false
	}
	write := g.writeOf(s, read.pods, m.rise)
	write.MayDefer = true
	var stabilization, policies time.Duration
	for _, e := range read.evidence {
		stabilization, policies = max(stabilization, behavior.ScaleUpWindow(e.HPA)), max(policies, behavior.Period(e.HPA))
	}
	age := time.Since(m.risenAt)
	if s.Replicas >= m.rise || write.Phase != rules.Rolling || age > g.Window+stabilization+policies {
		g.memories.update(s.Target(), func(m *memory) { m.rise = 0 })
		return false
	}
	// The HPA has the first turn.
	if age < max(stabilization, debtPause) || write.Mode != scalebridgev1.RolloutGuardEnabled {
		return false
	}
	due := read.decide(write)
	if !due.IsDue(s.Replicas) || g.exempts(ctx, s) {
		return false
	}
	g.release(s, s.Replicas, due.Replicas, "the HPA's rate limit had cut an increase short, and extra pods hide the rest")
	return true
}

// raise adds the replicas that a revision above target needs, once at least two looks in a row agree.
func (g *Guard) raise(ctx context.Context, s *subject.Subject, read snapshot) {
	if !g.raises(s) {
		return
	}
	raise := rules.RaiseOf(g.withMemory(s, g.workloadOf(s, read.pods)), read.evidence...)
	var hotSince time.Time
	g.memories.update(s.Target(), func(m *memory) {
		if hotSince = m.hotSince; raise.Replicas <= s.Replicas {
			m.hotSince = time.Time{}
		} else if hotSince.IsZero() {
			m.hotSince = time.Now()
		}
	})
	if raise.Replicas > s.Replicas && !hotSince.IsZero() && time.Since(hotSince) >= raise.Confirm && !g.exempts(ctx, s) {
		g.raiseUnasked(s, raise.Replicas, raise.Reason)
	}
}

// raises reports whether it is for this replica to raise a workload unasked.
func (g *Guard) raises(s *subject.Subject) bool {
	var own map[string]string
	if subject.IsOwn(s.Kind.GroupKind()) {
		own = s.Object.Annotations
	}
	return g.leading.Load() && g.modeOf(s) == scalebridgev1.RolloutGuardEnabled && g.mayRaise(s.Target(), own)
}

func (g *Guard) mayRaise(target autoscalers.Target, own map[string]string) bool {
	annotations := []map[string]string{own}
	for _, hpa := range g.Autoscalers.For(target) {
		annotations = append(annotations, hpa.Annotations)
	}
	return rules.MayRaise(append(annotations, g.namespaceAnnotations(target.Namespace))...)
}
