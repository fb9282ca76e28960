package guarding

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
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
		g.release(ctx, s, stored, decision.Replicas, "the metrics that it had waited for have come")
	}
}

// checkDebt grants what has come to be needed of a count that was held. The HPA may never ask
// again: idle pods can put the mean on target, and it has charged the held write to its scaleUp policies.
func (r *reconciler) checkDebt(ctx context.Context, s *subject.Subject) {
	g, window := r.guard, s.Rollout.Window
	if window == nil || window.HeldReplicas <= s.Replicas || s.Selector == nil || r.Scales == nil || g.modeOf(s) != scalebridgev1.RolloutGuardEnabled {
		return
	}
	if _, recently := r.checked.Get(s.Object.UID); recently {
		return
	}
	write := g.writeOf(s, g.selectPods(ctx, s), window.HeldReplicas)
	if write.Patient = true; !write.windowIsOpen {
		return
	}
	r.checked.Set(s.Object.UID, nil, patience)
	go func() {
		defer r.checked.Set(s.Object.UID, nil, debtPeriod-recheck/2)
		if decision := g.check(ctx, s, write.Write); decision.Outcome != guard.Unchecked && decision.Outcome != guard.Exempt {
			g.release(ctx, s, s.Replicas, decision.Replicas, "the HPA had "+decision.Reason)
		}
	}()
}

// release changes a count, unless someone else has done so since it was from.
func (g *Guard) release(ctx context.Context, s *subject.Subject, from, to int32, why string) {
	kind := g.Status.reconcilerOf(s.Target())
	if from == to || kind == nil || kind.Scales == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stored := from
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		resource, err := kind.Scales(ctx, s)
		if err != nil {
			return err
		}
		scales := resource.Namespace(s.Object.Namespace)
		scale, err := scaleclient.Get(ctx, scales, s.Object.Name)
		if err != nil || scale.UID != s.Object.UID || scale.Spec.Replicas != from {
			return err
		}
		scale.Spec.Replicas = to
		if scale, err = scaleclient.Update(ctx, scales, scale, updateOptions); err == nil {
			stored = scale.Spec.Replicas
		}
		return err
	})
	switch {
	case err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err):
		utilruntime.HandleErrorWithContext(ctx, err, "The rollout guard cannot release a count", "object", s.Target().ObjectName)
		g.Events.Warn(s.Kind, s.Object, "ReleaseFailed", fmt.Sprintf("the rollout guard cannot go from %d to %d, so that waits for the HPA's next write: %v", from, to, err))
	case stored != from:
		releasedWrites.WithLabelValues(s.Kind.Kind).Inc()
		g.Events.Warn(s.Kind, s.Object, "ScaleReleased", fmt.Sprintf("the rollout guard went from %d to %d: %s", from, stored, why))
	}
}
