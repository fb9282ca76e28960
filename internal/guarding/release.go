package guarding

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"scalebridge.dev/scalebridge/internal/scaleclient"
	"scalebridge.dev/scalebridge/internal/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// FieldManager is the name under which the guard writes.
const FieldManager = "scalebridge-guard"

const (
	// patience is how long writes are held for metrics that do not come. One unchecked step would stay
	// for a whole canary, but load that is real must not wait for a broken metrics API.
	patience = 30 * time.Second
	// retryDelay follows a read that has failed.
	retryDelay = 2 * time.Second
	// overdueLifetime outlasts the time between two polls of an HPA.
	overdueLifetime = 2 * time.Minute
	// debtPeriod is the time between two looks at a debt. No API tells the HPA's own period, which
	// is 15 seconds unless it was shortened.
	debtPeriod = 5 * time.Second
)

// answers remembers for which objects metrics have just come, and for which they are overdue.
type answers struct{ byUID *utilcache.Expiring }

func (a answers) came(uid types.UID) { a.byUID.Set(uid, false, patience) }

// lacked notes that a wait has ended in nothing. Another read may have had more luck meanwhile.
func (a answers) lacked(uid types.UID) {
	if overdue, known := a.byUID.Get(uid); !known || overdue.(bool) {
		a.byUID.Set(uid, true, overdueLifetime)
	}
}

func (a answers) overdue(uid types.UID) bool {
	overdue, known := a.byUID.Get(uid)
	return known && overdue.(bool)
}

// question identifies a write, which an HPA repeats until it is granted.
type question struct {
	uid                 types.UID
	replicas, requested int32
}

// cameLate keeps a decision that its write could not wait for. Where the server may not scale the
// workload itself, only a repetition of the write can carry it out.
func (a answers) cameLate(uid types.UID, write guard.Write, decision guard.Decision) {
	a.byUID.Set(question{uid, write.Replicas, write.Requested}, decision, patience)
}

func (a answers) late(uid types.UID, write guard.Write) (guard.Decision, bool) {
	found, _ := a.byUID.Get(question{uid, write.Replicas, write.Requested})
	decision, known := found.(guard.Decision)
	return decision, known
}

// settle finishes a write that was deferred at the count stored. late is the read that is still under way, if one is.
func (g *Guard) settle(ctx context.Context, s *subject.Subject, write guard.Write, stored int32, late <-chan guard.Decision) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	decision := guard.Decision{Outcome: guard.Deferred}
	if late != nil {
		decision = <-late
	}
	for decision.Outcome == guard.Deferred {
		select {
		case <-waiting.Done():
			g.Status.answers.lacked(s.Object.UID)
			return
		case <-time.After(retryDelay):
			decision = g.check(waiting, s, write)
		}
	}
	if decision.Outcome != guard.Unchecked {
		g.report(s, write, decision)
		if !g.release(ctx, s, stored, decision.Replicas, "the metrics that it had waited for have come") {
			g.Status.answers.cameLate(s.Object.UID, write, decision)
		}
	}
}

// checkDebt grants what has come to be needed of a count that was held. The HPA may never ask
// again: idle pods can put the mean on target, and it has charged the held write to its scaleUp policies.
func (r *reconciler) checkDebt(ctx context.Context, s *subject.Subject) {
	if _, recently := r.checked.Get(s.Object.UID); recently || r.scale == nil || !r.guard.owes(s, s.Replicas) {
		return
	}
	r.checked.Set(s.Object.UID, nil, patience)
	go func() {
		defer r.checked.Set(s.Object.UID, nil, debtPeriod-recheck/2)
		if due := r.guard.debtDue(ctx, s); due.Replicas > s.Replicas {
			r.guard.release(ctx, s, s.Replicas, due.Replicas, "the HPA had "+due.Reason)
		}
	}()
}

// owes reports whether more than a count has been held in a window that is still open.
func (g *Guard) owes(s *subject.Subject, count int32) bool {
	window := statusOf(s).window
	return window != nil && window.HeldReplicas > count && guard.PhaseAt(time.Now(), false, window, g.Window) != guard.Steady &&
		s.Selector != nil && g.modeOf(s) == scalebridgev1.RolloutGuardEnabled
}

// debtDue decides the highest held write once more. What cannot be checked is not due.
func (g *Guard) debtDue(ctx context.Context, s *subject.Subject) guard.Decision {
	write := g.writeOf(s, g.selectPods(ctx, s), s.Rollout.Window.HeldReplicas)
	write.Patient = true
	if decision := g.check(ctx, s, write.Write); decision.Outcome != guard.Unchecked && decision.Outcome != guard.Exempt {
		return decision
	}
	return guard.Decision{}
}

// release changes a count, unless someone else has done so since it was from. It is false if the write fails.
func (g *Guard) release(ctx context.Context, s *subject.Subject, from, to int32, why string) bool {
	kind := g.Status.reconcilerOf(s.Target())
	if from == to || kind == nil || kind.scale == nil {
		return true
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
	return err == nil
}

// rescale writes a count if the live Scale is still one that the decision fits. It returns 0 if it has written nothing.
func rescale(ctx context.Context, resource dynamic.NamespaceableResourceInterface, s *subject.Subject, to int32, fits func(live *subject.Subject) bool) (stored int32, err error) {
	scales := resource.Namespace(s.Object.Namespace)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		scale, err := scaleclient.Get(ctx, scales, s.Object.Name)
		if err != nil || scale.UID != s.Object.UID || !fits(subject.OfScale(s.Kind, scale)) {
			return err
		}
		scale.Spec.Replicas = to
		if scale, err = scaleclient.Update(ctx, scales, scale, updateOptions); err == nil {
			stored = scale.Spec.Replicas
		}
		return err
	})
	return stored, err
}
