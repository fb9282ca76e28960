package guard

import (
	"context"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// forbiddenLifetime spares the host's audit log a refusal at every poll of an HPA.
	forbiddenLifetime = 30 * time.Second
	// exemptLifetime only lets the workloads that have gone be forgotten.
	exemptLifetime = 24 * time.Hour
)

// exempts reports whether the workload's own annotation turns the guard off, and remembers if so. A
// Scale has no annotations, so this takes a request, which the webhook never waits for.
func (p *InPlace) exempts(ctx context.Context, s *subject.Subject) bool {
	ctx, cancel := context.WithTimeout(ctx, p.Guard.Timeout)
	defer cancel()
	kind, err := p.Kinds.Resolve(ctx, s.Kind)
	key := [...]string{kind.Resource.String(), s.Object.Namespace}
	if _, forbidden := p.forbidden.Get(key); err != nil || forbidden {
		return false
	}
	workload, err := p.Metadata.Resource(kind.Resource).Namespace(s.Object.Namespace).Get(ctx, s.Object.Name, metav1.GetOptions{})
	switch {
	case err == nil && workload.Annotations[scalebridgev1.GuardLabel] == scalebridgev1.LabelDisabled:
		p.exempt.Set(s.Target(), s, exemptLifetime)
	case apierrors.IsForbidden(err):
		p.forbidden.Set(key, nil, forbiddenLifetime)
		fallthrough
	case err == nil, apierrors.IsNotFound(err):
		p.exempt.Delete(s.Target())
	}
	return p.knownExempt(s)
}

func (p *InPlace) knownExempt(s *subject.Subject) bool {
	_, exempt := p.exempt.Get(s.Target())
	return exempt
}

// recheckExemption notices, as the HPA polls, that an exemption has ended, before a write passes on the strength of it.
func (p *InPlace) recheckExemption(_, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if s, exempt := p.exempt.Get(p.Guard.Autoscalers.TargetOf(hpa)); exempt {
		p.exempts(context.Background(), s.(*subject.Subject))
	}
}
