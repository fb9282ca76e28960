package guard

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// metricsTimeout is how long writes are held for metrics that do not come. One unchecked step would stay
	// for a whole canary, but load that is real must not wait for a broken metrics API.
	metricsTimeout = 30 * time.Second
	// retryDelay follows a read that has failed.
	retryDelay = 2 * time.Second
	// debtPause, with the time to the next recheck, makes about 5 seconds between two looks at a debt.
	// No API tells the HPA's own period, which is 15 seconds unless it was shortened.
	debtPause = 4 * time.Second
)

// finishDeferred decides a write that was deferred at the count stored. check is the one that is still under way, if one is.
func (g *Guard) finishDeferred(ctx context.Context, s *subject.Subject, write rules.Write, stored int32, check func() rules.Decision) {
	waiting, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	decision := rules.Decision{Outcome: rules.Deferred}
	if check != nil {
		decision = check()
	}
	for decision.Outcome == rules.Deferred {
		select {
		case <-waiting.Done():
			g.answers.lacked(s.Object.UID)
			return
		case <-time.After(retryDelay):
			decision = g.check(waiting, s, write)
		}
	}
	if decision.Outcome == rules.Unchecked {
		return
	}
	g.report(s, write, decision)
	// What older metrics have granted is not taken back.
	if min(stored, write.Requested) <= decision.Replicas && decision.Replicas <= max(stored, write.Requested) {
		g.release(s, stored, decision.Replicas, "the metrics that it had waited for have come")
	}
}

// checkDebt grants what has come to be needed of a count that was held. The HPA may never ask
// again: idle pods can put the mean on target, and it has charged the held write to its scaleUp policies.
func (g *Guard) checkDebt(ctx context.Context, s *subject.Subject) {
	if _, recently := g.checked.Get(s.Object.UID); recently || !g.owes(s, s.Replicas) {
		return
	}
	g.checked.Set(s.Object.UID, nil, metricsTimeout)
	go func() {
		defer g.checked.Set(s.Object.UID, nil, debtPause)
		due := g.check(ctx, s, g.debtOf(s, g.selectPods(ctx, s)))
		if due.IsDue(s.Replicas) && !g.exempts(ctx, s) {
			g.release(s, s.Replicas, due.Replicas, "the HPA had "+due.Reason)
		}
	}()
}

func (g *Guard) owes(s *subject.Subject, count int32) bool {
	return rules.StateOf(s).Owes(time.Now(), count, g.Window) && s.Selector != nil && g.modeOf(s) == scalebridgev1.RolloutGuardEnabled
}

// debtOf is the highest held write, as if it were made again.
func (g *Guard) debtOf(s *subject.Subject, selected []*corev1.Pod) rules.Write {
	write := g.writeOf(s, selected, s.Rollout.Window.HeldReplicas)
	write.MayDefer = true
	return write
}

// release asks for a change of a count, which is made unless someone else has made one since it was from.
func (g *Guard) release(s *subject.Subject, from, to int32, why string) {
	g.correct(s, from, to, why, g.reportCorrection(s, from, to, "ScaleReleased", why))
}

// raiseUnasked is release for an increase that no HPA has asked for.
func (g *Guard) raiseUnasked(s *subject.Subject, to int32, why string) {
	report := g.reportCorrection(s, s.Replicas, to, "ScaleRaised", why)
	g.correct(s, s.Replicas, to, why, func(stored int32, err error) {
		// Another raise takes looks of its own.
		g.memories.update(s.Target(), func(m *memory) { m.hotSince = time.Time{} })
		report(stored, err)
	})
}

func (g *Guard) reportCorrection(s *subject.Subject, from, to int32, reason, why string) func(int32, error) {
	return func(stored int32, err error) {
		if err != nil {
			g.Events.Warn(s.Kind, s.Object, "ReleaseFailed", fmt.Sprintf("the rollout guard cannot go from %d to %d, so that waits for the HPA's next write: %v", from, to, err))
		} else if stored != from {
			releasedWrites.WithLabelValues(s.Kind.Kind).Inc()
			g.count(s.Target(), outcomeReleased)
			g.recordChange(s, from, stored, pipeline.GuardManager)
			g.Events.Warn(s.Kind, s.Object, reason, fmt.Sprintf("the rollout guard went from %d to %d: %s", from, stored, why))
		}
	}
}

func (g *Guard) correct(s *subject.Subject, from, to int32, why string, done func(int32, error)) {
	if from == to {
		return
	}
	present := *s
	present.Replicas = from
	g.mu.Lock()
	g.due[s.Target()] = &pipeline.Correction{Subject: &present, To: to, Author: pipeline.GuardManager, Why: why, Done: done}
	g.mu.Unlock()
	g.Enqueue(s.Target(), 0)
}
