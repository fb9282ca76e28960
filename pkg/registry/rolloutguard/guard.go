// Package rolloutguard applies the rollout guard to the scale subresource of every kind. It
// gathers the pods, the HPAs and their metrics, leaves the decision to the pure rules, and
// makes the result known.
package rolloutguard

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/autoscalers"
	"scalebridge.dev/scalebridge/pkg/controller/guarding"
	"scalebridge.dev/scalebridge/pkg/events"
	"scalebridge.dev/scalebridge/pkg/hpametrics"
	"scalebridge.dev/scalebridge/pkg/pods"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// Guard is the [scale.Guard] of a running server.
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
	Status *guarding.Controller
}

var _ scale.Guard = &Guard{}

// StatusReplicas hides a rollout's extra pods from the HPA.
func (g *Guard) StatusReplicas(state *scale.State) int32 {
	if state.StatusReplicas <= state.Replicas {
		// Nearly every poll ends here, without a look at the pods.
		return state.StatusReplicas
	}
	selected, err := g.Pods.Select(state.Object.Namespace, state.Selector)
	rolling := isRolling(state, selected)
	if window := state.Rollout.Window; err != nil && window != nil {
		rolling = rolling || window.InProgress
	}
	return guard.ReportedReplicas(g.modeOf(state), rolling, state.Replicas, state.StatusReplicas)
}

// Review judges an autoscaler's write.
func (g *Guard) Review(ctx context.Context, state *scale.State, requested int32) scale.Verdict {
	mode := g.modeOf(state)
	if mode == scalebridgev1.RolloutGuardDisabled {
		return scale.Verdict{Replicas: requested}
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()

	selected := g.selectPods(ctx, state)
	write := guard.Write{
		Workload:     guard.Workload{Replicas: state.Replicas, Observed: state.StatusReplicas, Pods: selected},
		Requested:    requested,
		ByAutoscaler: true,
		Mode:         mode,
		Phase:        guard.PhaseAt(time.Now(), isRolling(state, selected), (*scalebridgev1.RolloutWindow)(state.Rollout.Window), g.Window),
	}
	if write.Phase == guard.Steady {
		return scale.Verdict{Replicas: requested}
	}
	decision := g.decide(ctx, state, write)
	verdict := scale.Verdict{Replicas: decision.Replicas, Commit: func(context.Context) { g.report(state, write, decision) }}
	if _, notable := eventReasons[decision.Outcome]; notable {
		verdict.Message = decision.Reason
	}
	return verdict
}

func (g *Guard) decide(ctx context.Context, state *scale.State, write guard.Write) guard.Decision {
	if !write.Guarded() {
		return guard.Decide(write)
	}
	evidence := g.findAutoscalers(ctx, state)
	// A raised minReplicas justifies a write by itself, and should not wait for a slow metrics API.
	if decision := guard.Decide(write, evidence...); decision.Outcome == guard.Justified {
		return decision
	}
	g.readMetrics(ctx, state, evidence)
	return guard.Decide(write, evidence...)
}

func (g *Guard) modeOf(state *scale.State) scalebridgev1.RolloutGuardMode {
	return cmp.Or(scalebridgev1.RolloutGuardMode(state.Rollout.Mode), g.DefaultMode)
}

func isRolling(state *scale.State, selected []*corev1.Pod) bool {
	if len(state.Rollout.RevisionLabels) > 0 {
		return guard.InRollout(selected, state.Rollout.RevisionLabels)
	}
	// Surging comes from a status, which the pods, and so the HPA, can be ahead of.
	return state.Rollout.Surging || guard.HasExtraPods(selected, state.Replicas)
}
