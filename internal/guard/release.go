package guard

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// FieldManager is the name under which the guard writes.
const FieldManager = "scalebridge-guard"

const (
	// patience is how long writes are held for metrics that do not come. One unchecked step would stay
	// for a whole canary, but load that is real must not wait for a broken metrics API.
	patience = 30 * time.Second
	// retryDelay follows a read that has failed.
	retryDelay = 2 * time.Second
	// debtPeriod is the time between two looks at a debt. No API tells the HPA's own period, which
	// is 15 seconds unless it was shortened.
	debtPeriod = 5 * time.Second
)

// settle finishes a write that was deferred at the count stored. check is the one that is still under way, if one is.
func (g *Guard) settle(ctx context.Context, s *subject.Subject, write rules.Write, stored int32, check func() rules.Decision) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	decision := rules.Decision{Outcome: rules.Deferred}
	if check != nil {
		decision = check()
	}
	for decision.Outcome == rules.Deferred {
		select {
		case <-waiting.Done():
			g.Status.answers.lacked(s.Object.UID)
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
	if isBetween(decision.Replicas, stored, write.Requested) {
		g.release(ctx, s, stored, decision.Replicas, "the metrics that it had waited for have come")
	}
}

func isBetween(n, a, b int32) bool { return min(a, b) <= n && n <= max(a, b) }

// checkDebt grants what has come to be needed of a count that was held. The HPA may never ask
// again: idle pods can put the mean on target, and it has charged the held write to its scaleUp policies.
func (r *reconciler) checkDebt(ctx context.Context, s *subject.Subject) {
	if _, recently := r.checked.Get(s.Object.UID); recently || r.scale == nil || !r.guard.owes(s, s.Replicas) {
		return
	}
	r.checked.Set(s.Object.UID, nil, patience)
	go func() {
		defer r.checked.Set(s.Object.UID, nil, debtPeriod-recheck/2)
		check := func(write attempt) rules.Decision { return r.guard.check(ctx, s, write.Write) }
		if due := r.guard.debtDue(s, r.guard.selectPods(ctx, s), check); due.Replicas > s.Replicas {
			r.guard.release(ctx, s, s.Replicas, due.Replicas, "the HPA had "+due.Reason)
		}
	}()
}

// owes reports whether more than a count has been held in a window that is still open.
func (g *Guard) owes(s *subject.Subject, count int32) bool {
	window := statusOf(s).window
	return window != nil && window.HeldReplicas > count && rules.PhaseAt(time.Now(), false, window, g.Window) != rules.Steady &&
		s.Selector != nil && g.modeOf(s) == scalebridgev1.RolloutGuardEnabled
}

// debtDue decides the highest held write once more. What cannot be checked is not due.
func (g *Guard) debtDue(s *subject.Subject, selected []*corev1.Pod, decide func(attempt) rules.Decision) rules.Decision {
	write := g.writeOf(s, selected, s.Rollout.Window.HeldReplicas)
	write.Patient = true
	if decision := decide(write); decision.Outcome != rules.Unchecked && decision.Outcome != rules.Exempt {
		return decision
	}
	return rules.Decision{}
}

// debtDueAtOnce goes by the metrics that were last read.
func (g *Guard) debtDueAtOnce(s *subject.Subject) int32 {
	selected, _ := g.Pods.Peek(s.Object.Namespace, s.Selector) // The metrics come with their pods.
	return g.debtDue(s, selected, func(write attempt) rules.Decision {
		decision, _ := g.fromMemory(s, write)
		return decision
	}).Replicas
}

// release changes a count, unless someone else has done so since it was from.
func (g *Guard) release(ctx context.Context, s *subject.Subject, from, to int32, why string) {
	kind := g.Status.reconcilerOf(s.Target())
	if from == to || kind == nil || kind.scale == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stored, err := kind.scale(ctx, s, from, to)
	switch {
	case err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err):
		g.Events.Warn(s.Kind, s.Object, "ReleaseFailed", fmt.Sprintf("the rollout guard cannot go from %d to %d, so that waits for the HPA's next write: %v", from, to, err))
	case stored != 0 && stored != from:
		releasedWrites.WithLabelValues(s.Kind.Kind).Inc()
		g.count(s.Target(), outcomeReleased, nil)
		g.Events.Warn(s.Kind, s.Object, "ScaleReleased", fmt.Sprintf("the rollout guard went from %d to %d: %s", from, stored, why))
	}
}

// rescale writes a count if the live Scale is still one that the decision fits. It returns 0 if it has written nothing.
func rescale(ctx context.Context, resource dynamic.NamespaceableResourceInterface, s *subject.Subject, to int32, manager string, fits func(live *subject.Subject) bool) (stored int32, err error) {
	scales := resource.Namespace(s.Object.Namespace)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		scale, err := scaleclient.Get(ctx, scales, s.Object.Name)
		if err != nil || scale.UID != s.Object.UID || !fits(subject.OfScale(s.Kind, scale)) {
			return err
		}
		scale.Spec.Replicas = to
		if scale, err = scaleclient.Update(ctx, scales, scale, metav1.UpdateOptions{FieldManager: manager}); err == nil {
			stored = scale.Spec.Replicas
		}
		return err
	})
	return stored, err
}
