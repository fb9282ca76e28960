package hold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hold/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

const (
	// The webhook is looked for every registrationPoll, and after registrationTimeout the status says that it is missing.
	registrationPoll    = 200 * time.Millisecond
	registrationTimeout = 10 * time.Second
)

// Settle implements pipeline.Settler. A raise comes before the status, so that a hold which is active has its count.
func (h *Holds) Settle(ctx context.Context, target autoscalers.Target) (*pipeline.Correction, error) {
	holds := slices.DeleteFunc(h.on(target), rules.IsSpent)
	if leading := h.leading.Load(); !leading || len(holds) == 0 {
		if h.forget(target); !leading || len(h.following(target)) == 0 {
			h.counts.forget(target)
		}
		return nil, nil
	}
	f := rules.Facts{HPAs: binding(h.Autoscalers.For(target))}
	seen := h.sight(ctx, target, holds[0].Spec.TargetRef, target)
	f.Target, f.ReadySince = seen.Count, readySince(seen.pods)
	if !seen.Missing && h.awaitsWebhook(ctx, target, &f) {
		return nil, nil
	}
	f.Now, f.Scaling = time.Now(), rules.ScalingOf(f.HPAs, h.DefaultWindow)

	followed, floor, highest := make([]rules.Count, len(holds)), int32(0), holds[0]
	for i, hold := range holds {
		if of := hold.Spec.MinReplicasOf; of != nil {
			followed[i] = h.sight(ctx, h.named(hold, &of.WorkloadReference), &of.WorkloadReference, target).Count
		}
		f.Followed = followed[i]
		if own := rules.FloorOf(hold, f); own > floor {
			floor, highest = own, hold
		}
	}
	// Where the HPA's writes pass unseen, its next would undo the raise.
	if seen.scale != nil && seen.Replicas < floor && !f.Unsent {
		r := h.updateRaises(target, func(r raises) raises { return r.below(floor, f.Now) })
		if !f.Now.Before(r.next) {
			return h.raise(seen.scale, highest, floor), nil
		}
		f.Ceiling, f.RaiseErr = r.ceiling, r.err
		if h.enqueue(target, r.next.Sub(f.Now)); r.missed > 0 && r.missed <= maxMissed {
			return nil, nil
		}
	}

	var errs []error
	for i, hold := range holds {
		f.Followed = followed[i]
		errs = append(errs, h.updateStatus(ctx, hold, f, seen.scale))
	}
	return nil, errors.Join(errs...)
}

func (h *Holds) settleNamespace(ctx context.Context, name cache.ObjectName) error {
	target := wholeNamespace(name.Namespace)
	holds := slices.DeleteFunc(h.on(target), rules.IsSpent)
	if len(holds) == 0 {
		h.forget(target)
		return nil
	}
	f := rules.Facts{HPAs: binding(h.hpasIn(name.Namespace))}
	if h.awaitsWebhook(ctx, target, &f) {
		return nil
	}
	f.Now, f.Scaling = time.Now(), rules.ScalingOf(f.HPAs, h.DefaultWindow)
	var errs []error
	for _, hold := range holds {
		errs = append(errs, h.updateStatus(ctx, hold, f, nil))
	}
	return errors.Join(errs...)
}

func (h *Holds) hpasIn(namespace string) []*autoscalingv2.HorizontalPodAutoscaler {
	hpas, _ := h.HPAs.Lister().HorizontalPodAutoscalers(namespace).List(labels.Everything()) // A cache cannot fail.
	return hpas
}

// sight looks at a workload for the holds on a target, which is settled again when that expires.
func (h *Holds) sight(ctx context.Context, workload autoscalers.Target, ref *policyv1.WorkloadReference, target autoscalers.Target) sighting {
	seesPods := len(h.following(workload)) > 0 || slices.ContainsFunc(h.on(workload), watchesPods)
	seen := h.counts.get(ctx, workload, rules.KindOf(ref).Version, seesPods)
	if !seen.expires.IsZero() {
		h.enqueue(target, time.Until(seen.expires))
	}
	return seen
}

func readySince(selected []*corev1.Pod) (since time.Time) {
	for _, pod := range selected {
		if turned := pods.Condition(pod, corev1.PodReady).LastTransitionTime.Time; pods.Ready(pod) && (since.IsZero() || turned.Before(since)) {
			since = turned
		}
	}
	return since
}

// awaitsWebhook sets Unsent, and reports whether it is too early to tell anyone so.
func (h *Holds) awaitsWebhook(ctx context.Context, target autoscalers.Target, f *rules.Facts) bool {
	f.Unsent = slices.ContainsFunc(f.HPAs, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		// One HPA whose kind does not exist must not keep a namespace's hold from being active.
		if target.Name == "" && !signsOf([]*autoscalingv2.HorizontalPodAutoscaler{hpa}, nil).polled {
			return false
		}
		ref := hpa.Spec.ScaleTargetRef
		return !h.IsSent(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), cache.NewObjectName(hpa.Namespace, ref.Name))
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	if !f.Unsent {
		delete(h.unsentSince, target)
		return false
	}
	if h.unsentSince[target].IsZero() {
		h.unsentSince[target] = time.Now()
	}
	if time.Since(h.unsentSince[target]) < registrationTimeout {
		h.enqueue(target, registrationPoll)
		return true
	}
	h.enqueue(target, registrationTimeout)
	return false
}

func (h *Holds) updateRaises(target autoscalers.Target, change func(raises) raises) raises {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.raises[target] = change(h.raises[target])
	return h.raises[target]
}

func (h *Holds) forget(target autoscalers.Target) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.raises, target)
	delete(h.unsentSince, target)
}

func (h *Holds) raise(s *subject.Subject, hold *policyv1.ScaleHold, floor int32) *pipeline.Correction {
	target, why := s.Target(), rules.Say(hold, rules.Describe(policyv1.Limits{MinReplicas: floor}))
	h.updateRaises(target, func(r raises) raises { r.next, r.missed = time.Now().Add(retryPause), r.missed+1; return r })
	// If nothing is written, the count is no longer the one that was read.
	last := h.counts.take(target)
	h.enqueue(target, 0)
	return &pipeline.Correction{Subject: s, To: floor, Floor: floor, Author: pipeline.HoldManager, Why: why, Done: func(stored int32, err error) {
		h.updateRaises(target, func(r raises) raises { return r.after(stored, err, time.Now()) })
		if err != nil {
			writes.WithLabelValues(s.Kind.Kind, outcomeFailed).Inc()
			return
		}
		if h.counts.stored(target, last, *s, stored); stored > s.Replicas {
			writes.WithLabelValues(s.Kind.Kind, outcomeRaised).Inc()
			h.Events.Note(s.Kind, s.Object, rules.EventRaised, fmt.Sprintf("the count went from %d to %d: %s", s.Replicas, stored, why))
		}
	}}
}

func (h *Holds) updateStatus(ctx context.Context, hold *policyv1.ScaleHold, f rules.Facts, scale *subject.Subject) error {
	status, changes := rules.StatusOf(hold, f)
	if !changes.IsZero() {
		h.enqueue(h.targetOf(hold), time.Until(changes))
	}
	if equality.Semantic.DeepEqual(status, hold.Status) {
		return nil
	}
	next := *hold
	next.Status = status
	updated, err := h.Host.PolicyV1().ScaleHolds(hold.Namespace).UpdateStatus(ctx, &next, metav1.UpdateOptions{FieldManager: pipeline.HoldManager})
	if err == nil {
		h.reportStatus(hold, updated, scale)
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("writing the status of ScaleHold %s: %w", hold.Name, err)
	}
	return nil
}
