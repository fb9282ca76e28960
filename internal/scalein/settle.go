package scalein

import (
	"context"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scalein/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// recheckPeriod is how often a decrease is looked at, in the caches alone. Nothing announces a timeout, or the end of a policy's period.
	recheckPeriod  = time.Second
	requestTimeout = 5 * time.Second
	// listTimeout is how long a decrease is held for want of the pods.
	listTimeout = 30 * time.Second
	// requestLifetime is how long a request that is not repeated here is remembered, and with it how long it has waited.
	requestLifetime = 5 * time.Minute
	// kedaSilence is longer than KEDA's polling interval, and shorter than its cooldown, unless those were changed.
	kedaSilence = 3 * time.Minute
	// unwritableLifetime spares the next decrease the wait for a write that the server cannot make.
	unwritableLifetime = 10 * time.Minute
)

// decrease is the progress of one workload towards the count that its autoscaler wants.
type decrease struct {
	request
	knowledge
	// since is when the decrease was first asked for. It is zero while none is.
	since time.Time
	// confirmed is set unless the live count is to be read.
	confirmed bool
	// unreadable is set if the server has no right to the workload's Scale.
	unreadable bool
	// failed is when a write of the count last did.
	failed  time.Time
	samples samples
	// round is nil between two of them.
	round *round
	// spared and overdue are the pods that have been reported so.
	spared, overdue sets.Set[types.UID]
	told            notice
}

// renew goes on with a later request.
func (d *decrease) renew(r request) {
	if d.Subject != nil {
		// Another replica may have finished the last decrease.
		sameDecrease := r.byKEDA == d.byKEDA && r.Object.UID == d.Object.UID && d.to < r.from && r.Replicas <= d.Replicas
		if !sameDecrease {
			d.since = time.Time{}
		}
	}
	if d.request, d.confirmed = r, false; d.since.IsZero() {
		d.since, d.spared, d.overdue, d.told, d.samples.awaited = r.at, sets.New[types.UID](), sets.New[types.UID](), notice{}, time.Time{}
	}
}

// wanted returns the count that the autoscaler wants now. That is the present one, unless it still asks for less.
func (d *decrease) wanted(hpas []*autoscalingv2.HorizontalPodAutoscaler) int32 {
	wanted := d.Replicas
	if d.byKEDA && time.Since(d.at) < kedaSilence {
		wanted = d.to
	}
	for _, hpa := range hpas {
		switch {
		case d.byKEDA || !autoscalers.WantsFewer(hpa):
		case autoscalers.Rescaled(hpa):
			wanted = min(wanted, max(d.to, hpa.Status.DesiredReplicas))
		default:
			wanted = min(wanted, d.to)
		}
	}
	return min(wanted, d.Replicas)
}

// Settle implements pipeline.Settler.
func (s *Step) Settle(ctx context.Context, target autoscalers.Target) (*pipeline.Correction, error) {
	d, news := s.decreases.takeUp(target)
	if d == nil {
		return nil, nil
	}
	s.Enqueue(target, recheckPeriod)
	defer s.decreases.with(target, func(e *entry) { e.known = d.knowledge })
	hpas := s.Autoscalers.For(target)
	// KEDA's 0 has to wait for the HPA's decrease in any case.
	if r := news.request; r != nil && (!r.byKEDA || d.Subject == nil || d.byKEDA || d.wanted(hpas) == d.Replicas) {
		d.renew(*r)
	}
	if s.modeOf(d.Subject, hpas) != scalebridgev1.LabelEnabled {
		s.endRound(d)
		s.decreases.forget(target)
		return nil, nil
	}
	if !d.confirmed {
		if err := s.confirm(ctx, d); err != nil {
			return nil, err
		}
	}

	wanted := d.wanted(hpas)
	// The status of an HPA comes after its write.
	if wanted == d.Replicas && time.Since(d.at) > autoscalers.StatusDelay {
		d.since = time.Time{}
	}
	if d.waiting, d.waited = false, 0; !d.since.IsZero() {
		d.waited = time.Since(d.since)
	}
	selected, err := s.Pods.Select(ctx, target.Namespace, d.Selector)
	if err != nil {
		if wanted < d.Replicas && d.waited > listTimeout {
			return s.letThrough(d, wanted, err), nil
		}
		return nil, err
	}
	if !d.exempt {
		s.reportLosses(d, s.decreases.removed(target, news.seen, selected))
	}

	if d.round != nil {
		if correction := s.follow(ctx, d, hpas[0], selected, wanted); d.round != nil {
			return correction, nil
		}
	}
	if wanted < d.Replicas && (d.byKEDA || !news.superseded) {
		return s.advance(ctx, d, hpas[0], selected, wanted), nil
	}
	// A StatefulSet takes its time, and meanwhile a pod that it is to remove can turn busy.
	isOver := wanted == d.Replicas && d.since.IsZero() && pods.CountLive(selected) <= d.Replicas
	if isOver || time.Since(d.at) > requestLifetime {
		s.decreases.forget(target)
	}
	return nil, nil
}

func (d *decrease) mayWrite() bool {
	return !d.byKEDA && !d.unreadable && time.Since(d.failed) > writeDeadline
}

// confirm holds a request against the live workload. In place, its count and its selector were only claimed.
func (s *Step) confirm(ctx context.Context, d *decrease) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target, own := d.Target(), subject.IsOwn(d.Kind.GroupKind())
	live, err := s.Workloads.Get(ctx, d.Kind, target.ObjectName)
	switch d.unreadable = apierrors.IsForbidden(err); {
	case d.unreadable:
		s.cannotWrite(d, err)
	case apierrors.IsNotFound(err):
		d.to = d.Replicas
	case err != nil:
		if time.Since(d.at) > requestLifetime {
			s.decreases.forget(target)
		}
		return fmt.Errorf("reading the Scale for a decrease: %w", err)
	case live.Object.UID != d.Object.UID || live.Selector == nil || live.Selector.String() != d.Selector.String():
		d.to = d.Replicas
	default:
		if live.Replicas > d.from {
			// Whoever has raised the count has overruled the request.
			d.to = live.Replicas
		}
		if live.Replicas != d.Replicas {
			d.Subject, d.from = withReplicas(d.Subject, live.Replicas), live.Replicas
		}
		if !own && d.round == nil {
			// Without the right to read it, an annotation there cannot count.
			object, err := s.Workloads.Metadata(ctx, d.Kind, target.ObjectName)
			d.exempt = err == nil && optin.ScaleIn.Exempts(object)
		}
	}
	d.confirmed = true
	return nil
}

// advance says what a decrease waits for, and starts a round if some of it can be made.
func (s *Step) advance(ctx context.Context, d *decrease, hpa *autoscalingv2.HorizontalPodAutoscaler, selected []*corev1.Pod, wanted int32) *pipeline.Correction {
	if d.exempt {
		return s.letThrough(d, wanted, nil)
	}
	byMetric := slices.ContainsFunc(selected, rules.HasThreshold)
	if byMetric {
		selected = s.measure(ctx, d, hpa, selected, d.samples.period())
	}
	plan := d.workload(selected).Plan(wanted)
	if d.unreadable {
		plan = d.workload(selected).AsMarked(wanted)
	}
	s.reportPlan(d, selected, wanted, plan)

	due := time.Now()
	if plan.NeedsMarks {
		due = due.Add(markDelay)
	}
	to := max(plan.To, s.Policies.Lowest(d.Subject, due))
	switch {
	case to >= d.Replicas || !d.mayWrite():
		d.samples.awaited = time.Time{}
		return nil
	case slices.ContainsFunc(selected, isMarked):
		return nil
	case byMetric:
		if to = d.samples.due(d.workload(selected), to, s.ZoneOf); to >= d.Replicas {
			return nil
		}
	}
	// Another replica's round may have ended just now. After an error, the next Settle reads the count again.
	before := d.Replicas
	if d.confirmed = false; s.confirm(ctx, d) != nil || d.Replicas != before || d.to >= before {
		return nil
	}
	return s.startRound(ctx, d, hpa, selected, to, wanted)
}

func (d *decrease) workload(selected []*corev1.Pod) rules.Workload {
	return rules.Workload{Subject: d.Subject, Pods: selected, Evidence: d.evidence, Waited: d.waited}
}

// letThrough writes a decrease as the autoscaler asked for it: because the workload is exempt, or for a cause that leaves no better way.
func (s *Step) letThrough(d *decrease, wanted int32, cause error) *pipeline.Correction {
	if !d.mayWrite() || s.Policies.Lowest(d.Subject, time.Now()) >= d.Replicas {
		return nil
	}
	return s.correction(d, wanted, func(from int32) { s.reportUnprotected(d, from, cause) })
}

// correction asks for a count. report is called once the decrease has the one that was stored.
func (s *Step) correction(d *decrease, to int32, report func(from int32)) *pipeline.Correction {
	from := d.Replicas
	// If nothing is written, the likeliest cause is that the count has changed.
	d.confirmed = false
	return &pipeline.Correction{
		Subject: d.Subject, To: to, Author: pipeline.ScaleInManager, Why: "safe scale-in had held the decrease",
		Done: func(stored int32, err error) {
			if err != nil {
				s.cannotWrite(d, err)
				d.failed = time.Now()
				return
			}
			s.unwritable.Delete(d.Target())
			d.Subject, d.from, d.confirmed = withReplicas(d.Subject, stored), stored, true
			if stored < from {
				report(from)
			}
		},
	}
}

func (s *Step) cannotWrite(d *decrease, err error) {
	s.unwritable.Set(d.Target(), nil, unwritableLifetime)
	s.Events.Warn(d.Kind, d.Object, EventFailed, "safe scale-in cannot write the count, so the autoscaler's next write lowers it, as far as no busy pod can go: "+err.Error())
}
