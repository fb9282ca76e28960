package guarding

import (
	"cmp"
	"context"
	"time"

	"k8s.io/client-go/kubernetes"

	"scalebridge.dev/scalebridge/internal/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/autoscalers"
	"scalebridge.dev/scalebridge/pkg/events"
	"scalebridge.dev/scalebridge/pkg/hpametrics"
	"scalebridge.dev/scalebridge/pkg/pods"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// Guard judges the writes of autoscalers.
type Guard struct {
	// DefaultMode is the mode of objects that name none.
	DefaultMode scalebridgev1.RolloutGuardMode
	// Window is how long the guard outlasts a rollout.
	Window time.Duration
	// Timeout is how long a write waits for evidence before it goes through without. An HPA has few
	// workers for all its targets, and load that is real must not wait for a broken metrics API.
	Timeout time.Duration

	Host        kubernetes.Interface
	Pods        *pods.Cache
	Autoscalers *autoscalers.Index
	Metrics     *hpametrics.Reader

	Events *events.Reporter
	Status *Controller
}

// Verdict is the guard's answer to one write.
type Verdict struct {
	// Replicas is the count that the guard grants.
	Replicas int32
	// Message gives the arithmetic, if Replicas is not what was asked for. It is for a Warning header.
	Message string
	// Commit, if set, is to be called once the write has succeeded, unless it was a dry run.
	Commit func(ctx context.Context)
}

// StatusReplicas hides a rollout's extra pods from the HPA.
func (g *Guard) StatusReplicas(s *subject.Subject) int32 {
	if s.StatusReplicas <= s.Replicas {
		// Nearly every poll ends here, without a look at the pods.
		return s.StatusReplicas
	}
	selected, err := g.Pods.Select(s.Object.Namespace, s.Selector)
	rolling := s.Workload(selected).Shape() != guard.Regular
	if window := s.Rollout.Window; err != nil && window != nil {
		rolling = rolling || window.InProgress
	}
	return guard.ReportedReplicas(g.modeOf(s), rolling, s.Replicas, s.StatusReplicas)
}

// Review judges an autoscaler's write. It has no side effects.
func (g *Guard) Review(ctx context.Context, s *subject.Subject, requested int32) Verdict {
	mode := g.modeOf(s)
	if mode == scalebridgev1.RolloutGuardDisabled {
		return Verdict{Replicas: requested}
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()

	workload := s.Workload(g.selectPods(ctx, s))
	write := guard.Write{
		Workload:     workload,
		Requested:    requested,
		ByAutoscaler: true,
		Mode:         mode,
		Phase:        guard.PhaseAt(time.Now(), workload.Shape() != guard.Regular, statusOf(s).window, g.Window),
	}
	if write.Phase == guard.Steady {
		return Verdict{Replicas: requested}
	}
	decision := g.decide(ctx, s, write)
	verdict := Verdict{Replicas: decision.Replicas, Commit: func(context.Context) { g.report(s, write, decision) }}
	if _, notable := eventReasons[decision.Outcome]; notable {
		verdict.Message = decision.Reason
	}
	return verdict
}

func (g *Guard) decide(ctx context.Context, s *subject.Subject, write guard.Write) guard.Decision {
	if !write.Guarded() {
		return guard.Decide(write)
	}
	evidence := g.findAutoscalers(ctx, s)
	// A raised minReplicas justifies a write by itself, and should not wait for a slow metrics API.
	if decision := guard.Decide(write, evidence...); decision.Outcome == guard.Justified {
		return decision
	}
	g.readMetrics(ctx, s, evidence)
	return guard.Decide(write, evidence...)
}

func (g *Guard) modeOf(s *subject.Subject) scalebridgev1.RolloutGuardMode {
	return cmp.Or(scalebridgev1.RolloutGuardMode(s.Rollout.Mode), g.DefaultMode)
}
