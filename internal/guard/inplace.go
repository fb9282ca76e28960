package guard

import (
	"context"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// forbiddenLifetime spares the host's audit log a refusal at every poll of an HPA.
	forbiddenLifetime = 30 * time.Second
	// exemptLifetime only lets the workloads that have gone be forgotten.
	exemptLifetime = 24 * time.Hour
)

func (g *Guard) decideInPlace(ctx context.Context, write pipeline.Write, requested int32) pipeline.Decision {
	s := new(*write.Subject)
	if g.modeOf(s) == scalebridgev1.RolloutGuardDisabled || g.knownExempt(s) {
		return pipeline.Decision{Replicas: requested}
	}
	g.Records.Recall(s)
	decision := g.decide(ctx, s, requested, write.AtOnce)
	commit := decision.Commit
	if commit == nil {
		return decision
	}
	if decision.Replicas >= max(s.Replicas, requested) && g.owes(s, decision.Replicas) {
		// Where the server has no right to the workload, this is its only chance to pay a debt.
		selected, _ := g.Pods.Select(pods.NoWait(ctx), s.Object.Namespace, s.Selector) // Remembered metrics come with their pods.
		if due := g.fromMemory(s, g.debtOf(s, selected)); due.IsDue(decision.Replicas) {
			decision.Replicas = due.Replicas
		}
	}
	decision.Commit = func(ctx context.Context, stored int32) {
		if g.exempts(ctx, s) {
			// That is news, so the write may have been held. If this fails, the HPA's next one goes through.
			g.correct(s, stored, requested, "the workload is exempt", func(int32, error) {})
			return
		}
		commit(ctx, stored)
		g.recordChange(s, s.Replicas, stored, write.User)
	}
	return decision
}

func (g *Guard) modeInPlace(target autoscalers.Target) scalebridgev1.RolloutGuardMode {
	switch optin.Guard.ForScaled(g.Namespaces, g.Autoscalers.For(target)) {
	case scalebridgev1.LabelEnabled:
		return scalebridgev1.RolloutGuardEnabled
	case scalebridgev1.LabelObserve:
		return scalebridgev1.RolloutGuardObserve
	default:
		return scalebridgev1.RolloutGuardDisabled
	}
}

// recordChange notes a change of a count in place, if the workload has a record by then. The server's own kinds keep their own history.
func (g *Guard) recordChange(s *subject.Subject, from, to int32, user string) {
	if to == from || subject.IsOwn(s.Kind.GroupKind()) {
		return
	}
	change := &scalebridge.ScaleChange{Time: metav1.Now().Rfc3339Copy(), User: user, From: from, To: to, Requested: to, Reason: scalebridge.ScaleReasonRequested}
	if user == pipeline.GuardManager {
		change.Reason = scalebridge.ScaleReasonReleased
	}
	g.publish(review{subject: s, change: change})
}

// exempts reports whether the workload's own annotation turns the guard off, and remembers if so. A
// Scale has no annotations, so this takes a request, which the webhook never waits for.
func (g *Guard) exempts(ctx context.Context, s *subject.Subject) bool {
	if subject.IsOwn(s.Kind.GroupKind()) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	kind, err := g.Kinds.Resolve(ctx, s.Kind)
	key := [...]string{kind.Resource.String(), s.Object.Namespace}
	if _, forbidden := g.forbidden.Get(key); err != nil || forbidden {
		return false
	}
	workload, err := g.Metadata.Resource(kind.Resource).Namespace(s.Object.Namespace).Get(ctx, s.Object.Name, metav1.GetOptions{})
	switch {
	case err == nil && optin.Guard.Exempts(workload):
		g.exempt.Set(s.Target(), s, exemptLifetime)
	case apierrors.IsForbidden(err):
		g.forbidden.Set(key, nil, forbiddenLifetime)
		fallthrough
	case err == nil, apierrors.IsNotFound(err):
		g.exempt.Delete(s.Target())
	}
	return g.knownExempt(s)
}

func (g *Guard) knownExempt(s *subject.Subject) bool {
	_, exempt := g.exempt.Get(s.Target())
	return exempt
}

// recheckExemption notices, as the HPA polls, that an exemption has ended, before a write passes on the strength of it.
func (g *Guard) recheckExemption(_, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if s, exempt := g.exempt.Get(g.Autoscalers.TargetOf(hpa)); exempt {
		g.exempts(context.Background(), s.(*subject.Subject))
	}
}

// setPolledCount gives a workload in place the count of its HPA's last poll. Reading that takes no right on the workload.
func setPolledCount(s *subject.Subject, hpas []*autoscalingv2.HorizontalPodAutoscaler) {
	for _, hpa := range hpas {
		// Before its first poll, an HPA has no count.
		if hpa.Status.CurrentReplicas > 0 || len(hpa.Status.Conditions) > 0 {
			s.Replicas, s.StatusReplicas = hpa.Status.CurrentReplicas, hpa.Status.CurrentReplicas
		}
	}
}
