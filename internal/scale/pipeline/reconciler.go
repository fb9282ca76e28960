package pipeline

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

const (
	workers = 4
	// correctionTimeout leaves room for the slowest admission webhooks of others.
	correctionTimeout = 30 * time.Second
)

// The authors of corrections. To one of the server's own kinds each writes as that field manager, by
// which the handler knows a write that has passed the steps already.
const (
	GuardManager   = "scalebridge-guard"
	HoldManager    = "scalebridge-hold"
	ScaleInManager = "scalebridge-scale-in"
)

// ReasonOfCorrection returns what a history says of an author's corrections. It is empty for any other user.
func ReasonOfCorrection(author string) scalebridge.ScaleReason {
	switch author {
	case GuardManager, ScaleInManager:
		return scalebridge.ScaleReasonReleased
	case HoldManager:
		return scalebridge.ScaleReasonHeld
	}
	return ""
}

// A Settler is a Step that can leave something open, such as an increase that may come to be needed.
type Settler interface {
	Step
	// Settle brings what the step knows of a workload up to date, and returns the correction that is
	// due, if one is. It may return that beside an error, after which it is called again.
	Settle(ctx context.Context, target autoscalers.Target) (*Correction, error)
}

// Correction is a change of a count that a step asks for by itself. It passes all the others.
type Correction struct {
	// Subject has the count and the selector that the correction rests on. If either has changed, nothing is written.
	*subject.Subject
	To int32
	// Floor is as in a Decision.
	Floor int32
	// Author stands in place of a user. It is one of the managers above.
	Author string
	// Why is for the log.
	Why string
	// Done is told the count that the workload was given, or why the write failed. It is not called if nothing was written.
	Done func(stored int32, err error)
}

// A Rescaler writes a count, unless the live workload is no longer as the subject says.
type Rescaler interface {
	Rescale(ctx context.Context, s *subject.Subject, to int32, author string) (stored int32, written bool, err error)
}

// Reconciler settles what is open for a workload. It runs on every replica of the server, since any
// of them may have answered a write. Its steps are made with its queue, so they are named only in Run.
type Reconciler struct {
	loop     *loop.Loop
	pipeline Pipeline
	rescaler Rescaler
}

// NewReconciler returns a Reconciler that collects workloads until it is run.
func NewReconciler(rescaler Rescaler) *Reconciler {
	r := &Reconciler{rescaler: rescaler}
	r.loop = loop.New("pipeline", workers, r.sync)
	return r
}

// Enqueue has each Settler look at a workload, once delay has passed.
func (r *Reconciler) Enqueue(target autoscalers.Target, delay time.Duration) {
	r.loop.AddAfter(target.QueueKey(), delay)
}

// Run works until ctx ends.
func (r *Reconciler) Run(ctx context.Context, p Pipeline) {
	defer r.loop.ShutDown()
	r.pipeline = p
	r.loop.Run(ctx)
}

func (r *Reconciler) sync(ctx context.Context, key cache.ObjectName) error {
	var errs []error
	for i, step := range r.pipeline.Steps {
		if settler, ok := step.(Settler); ok {
			correction, err := settler.Settle(ctx, autoscalers.TargetAt(key))
			if errs = append(errs, err); correction != nil {
				r.correct(ctx, r.pipeline.without(i), correction)
			}
		}
	}
	return errors.Join(errs...)
}

func (r *Reconciler) correct(ctx context.Context, others Pipeline, c *Correction) {
	ctx, cancel := context.WithTimeout(ctx, correctionTimeout)
	defer cancel()
	decision := others.Decide(ctx, Write{Subject: c.Subject, User: c.Author, Requested: c.To, Floor: c.Floor})
	stored, written, err := c.Replicas, false, error(nil)
	if decision.Replicas != c.Replicas {
		stored, written, err = r.rescaler.Rescale(ctx, c.Subject, decision.Replicas, c.Author)
		klog.FromContext(ctx).V(2).Info("Settled a count", "kind", c.Kind.Kind, "workload", klog.KObj(c.Object), "user", c.Author,
			"replicas", c.Replicas, "granted", decision.Replicas, "reason", c.Why, "written", written, "err", err)
	}
	if decision.Commit != nil && (written || decision.Replicas == c.Replicas) {
		decision.Commit(ctx, stored)
	}
	if written || err != nil && ctx.Err() == nil {
		c.Done(stored, err)
	}
}
