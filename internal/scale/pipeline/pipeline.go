// Package pipeline is the one way that an autoscaler's write takes, whether it comes to the server's
// own /scale or through the [Webhook]: each [Step] in turn, and then scaleDown and the bounds. What
// a step leaves open, the [Reconciler] settles.
package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// EventClamped is the reason of the Event that a clamped write leaves.
const EventClamped = "ScaleClamped"

// Write is an autoscaler's attempt to change the count of a workload.
type Write struct {
	*subject.Subject
	User      string
	Requested int32
	// AtOnce forbids a step to wait. kube-apiserver checks a write's resourceVersion after admission,
	// so in a rollout any time spent in a webhook turns into conflicts.
	AtOnce bool
	// Floor is the highest that the steps so far have set.
	Floor int32
}

// IsCorrection reports whether the write is one that a step has asked for by itself.
func (w Write) IsCorrection() bool { return ReasonOfCorrection(w.User) != "" }

// A Step is one feature's say in a write.
type Step interface {
	// Decide is given the count so far. It changes nothing, since the write may yet fail, or be a dry run.
	Decide(ctx context.Context, write Write, replicas int32) Decision
}

// Decision is what a step, or all of them, make of a write.
type Decision struct {
	// Replicas is the count to go on with.
	Replicas int32
	// Floor is a count to which an increase may go whatever the HPA's policies allow.
	Floor int32
	// Reason is for the history. It is empty if there is nothing to remark.
	Reason scalebridge.ScaleReason
	// Warnings tell the writer why Replicas is not what was asked for.
	Warnings []string
	// Commit, if set, is called with the count that was stored, once the write has succeeded.
	Commit func(ctx context.Context, stored int32)
	// Report, if set, takes its place for a write of KEDA's in place, which nothing confirms. It may tell and remember, but write no count and no pod.
	Report func(ctx context.Context, stored int32)
}

// Pipeline is the steps, in their order.
type Pipeline struct {
	Steps  []Step
	Events *events.Reporter
}

// Decide takes a write through every step. The result has a Reason, and a Commit unless no step cares.
func (p Pipeline) Decide(ctx context.Context, write Write) Decision {
	all := Decision{Replicas: write.Requested, Reason: scalebridge.ScaleReasonRequested}
	if write.Requested == write.Replicas {
		return all
	}
	for _, step := range p.Steps {
		all = all.then(step.Decide(ctx, write, all.Replicas))
		write.Floor = max(write.Floor, all.Floor)
	}
	all = all.then(p.bound(write, all.Replicas))
	klog.FromContext(ctx).V(2).Info("Decided a write", "kind", write.Kind.Kind, "workload", klog.KObj(write.Object), "user", write.User,
		"replicas", write.Replicas, "requested", write.Requested, "granted", all.Replicas, "reason", all.Reason, "explanation", all.Warnings)
	return all
}

func (p Pipeline) without(step int) Pipeline {
	p.Steps = slices.Concat(p.Steps[:step], p.Steps[step+1:])
	return p
}

func (d Decision) then(next Decision) Decision {
	next.Reason, next.Warnings = cmp.Or(next.Reason, d.Reason), append(d.Warnings, next.Warnings...)
	next.Commit, next.Report = both(d.Commit, next.Commit), both(d.Report, next.Report)
	return next
}

func both(first, second func(context.Context, int32)) func(context.Context, int32) {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(ctx context.Context, stored int32) { first(ctx, stored); second(ctx, stored) }
}

// bound has the last word. It clamps and does not refuse, because Argo CD marks an HPA whose write fails as Degraded.
func (p Pipeline) bound(write Write, replicas int32) Decision {
	replicas = write.Limits.RoundUp(replicas)
	fitted, why := write.Limits.Fit(write.Replicas, replicas)
	if fitted == replicas {
		return Decision{Replicas: replicas}
	}
	message := ClampedMessage(write.Replicas, write.Requested, fitted, why)
	return Decision{
		Replicas: fitted, Reason: scalebridge.ScaleReasonClamped, Warnings: []string{message},
		Commit: func(context.Context, int32) { p.Events.Warn(write.Kind, write.Object, EventClamped, message) },
	}
}

// ClampedMessage says that a limit has changed a write.
func ClampedMessage(present, requested, stored int32, why string) string {
	verb := "stored"
	if stored == present {
		verb = "kept"
	}
	return fmt.Sprintf("asked for %d, %s %d: %s", requested, verb, stored, why)
}
