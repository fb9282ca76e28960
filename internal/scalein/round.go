package scalein

import (
	"context"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scalein/rules"
)

const (
	// markDelay is how much later than the server's the controller manager's cache may show a mark.
	markDelay = 2 * time.Second
	// writeDeadline leaves a controller some time to act on the count before the marks expire.
	writeDeadline = markLifetime - 10*time.Second
)

// round is one pass from marking pods to their removal.
type round struct {
	from, to int32
	// started is the time in its marks.
	started time.Time
	// marked are its victims as they were before, and live the number of pods then.
	marked []*corev1.Pod
	live   int32
	// shown is when the cache had all the marks, and carriedOut when it lacked as many pods as the count had lost.
	shown, carriedOut time.Time
}

// startRound marks the victims for a count. Where none need be, it asks for the count at once.
func (s *Step) startRound(ctx context.Context, d *decrease, hpa *autoscalingv2.HorizontalPodAutoscaler, selected []*corev1.Pod, to, wanted int32) *pipeline.Correction {
	if d.workload(selected).Plan(to).NeedsMarks || slices.ContainsFunc(selected, rules.HasThreshold) {
		selected = s.measure(ctx, d, hpa, selected, recheckPeriod)
	}
	workload := d.workload(selected)
	plan := workload.Plan(to)
	victims := workload.Victims(plan.To, s.ZoneOf)
	switch {
	case plan.To >= d.Replicas:
		return nil
	case !plan.NeedsMarks:
		return s.correction(d, plan.To, func(from int32) { s.reportApplied(d, from, rules.PodsOf(victims), plan) })
	}

	r := &round{from: d.Replicas, to: plan.To, started: time.Now(), live: pods.CountLive(selected)}
	victims = slices.DeleteFunc(victims, func(victim rules.Victim) bool { return victim.Cost == nil })
	marked, err := s.Marks.Set(ctx, victims, r.started)
	if err != nil {
		s.Marks.TakeBack(d.Object.Namespace, r.started)
		return s.letThrough(d, wanted, err)
	}
	if len(marked) == 0 {
		return nil
	}
	// A pod that has changed meanwhile is left for the next round.
	r.marked, r.to = marked, r.to+int32(len(victims)-len(marked))
	d.round, d.marking = r, true
	s.Enqueue(d.Target(), 0)
	return nil
}

// follow takes a round further, or ends it. It returns the count once that is due.
func (s *Step) follow(ctx context.Context, d *decrease, hpa *autoscalingv2.HorizontalPodAutoscaler, selected []*corev1.Pod, wanted int32) *pipeline.Correction {
	r := d.round
	to := max(r.to, wanted)
	switch age := time.Since(r.started); {
	case d.Replicas < r.from:
		if r.isSpent(selected, r.from-d.Replicas) || age > markLifetime {
			s.endRound(d)
		}
		return nil
	case d.Replicas > r.from || to >= d.Replicas || age > writeDeadline:
		s.endRound(d)
		return nil
	case r.shown.IsZero() && !r.isShown(selected):
		return nil
	case r.shown.IsZero():
		r.shown = time.Now()
	}
	if wait := markDelay - time.Since(r.shown); wait > 0 {
		s.Enqueue(d.Target(), wait)
		return nil
	}
	d.marking = false

	if slices.ContainsFunc(selected, rules.HasThreshold) {
		selected = s.measure(ctx, d, hpa, selected, recheckPeriod)
	}
	// A victim may have found work. The costs are graded, so those before it can still go.
	plan := d.workload(selected).AsMarked(to)
	if plan.To >= d.Replicas {
		s.endRound(d)
		return nil
	}
	if !d.mayWrite() {
		// The marks stay for the autoscaler's next write.
		return nil
	}
	return s.correction(d, plan.To, func(from int32) { s.reportApplied(d, from, r.victims(from-d.Replicas), plan) })
}

// isShown reports whether the cache has each of the marked pods in a later state, if at all.
func (r *round) isShown(selected []*corev1.Pod) bool {
	before := map[*corev1.Pod]bool{}
	for _, pod := range r.marked {
		before[pod] = true
	}
	return !slices.ContainsFunc(selected, func(pod *corev1.Pod) bool { return before[pod] })
}

// isSpent reports whether a decrease that was written has no more use for the marks.
func (r *round) isSpent(selected []*corev1.Pod, decrease int32) bool {
	if r.carriedOut.IsZero() && pods.CountLive(selected) <= r.live-decrease {
		r.carriedOut = time.Now()
	}
	// A Deployment scales its ReplicaSets one after the other.
	settled := !r.carriedOut.IsZero() && time.Since(r.carriedOut) >= markDelay
	return settled || !slices.ContainsFunc(selected, isMarked)
}

// victims returns the marked pods that a decrease takes. Of several controllers' pods, that is only known afterwards.
func (r *round) victims(decrease int32) []*corev1.Pod {
	if len(r.marked) > int(r.from-r.to) {
		return r.marked
	}
	return r.marked[:min(int(decrease), len(r.marked))]
}

func (s *Step) endRound(d *decrease) {
	if d.round != nil {
		s.Marks.TakeBack(d.Object.Namespace, d.round.started)
	}
	d.round, d.marking = nil, false
}
