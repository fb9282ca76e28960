package guarding

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/utils/ptr"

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
	// Timeout is how long a write waits for evidence. An HPA has few workers for all its targets.
	Timeout time.Duration

	Host        kubernetes.Interface
	Pods        *pods.Cache
	Autoscalers *autoscalers.Index
	Metrics     *hpametrics.Reader
	// Namespaces and Users are optional.
	Namespaces corelisters.NamespaceLister
	Users      *Users

	Events *events.Reporter
	Status *Controller

	// counted is a pointer because a released Guard can be compared.
	counted atomic.Pointer[series[activity]]
}

// Verdict is the guard's answer to one write.
type Verdict struct {
	// Replicas is the count that the guard grants.
	Replicas int32
	// Message gives the arithmetic, if Replicas is not what was asked for. It is for a Warning header.
	Message string
	// Unchecked is set if the write goes through for want of evidence.
	Unchecked bool
	// Commit, if set, is to be called once the write has succeeded, unless it was a dry run.
	Commit func(ctx context.Context)
}

// StatusReplicas hides a rollout's extra pods from the HPA. A group's may be in another cluster.
func (g *Guard) StatusReplicas(s *subject.Subject) int32 {
	if s.StatusReplicas <= s.Replicas {
		// Nearly every poll ends here, without a look at the pods.
		return s.StatusReplicas
	}
	selected, err := g.Pods.Select(s.Object.Namespace, s.Selector)
	rolling := s.Workload(selected).Shape() == guard.Mixed ||
		s.Rollout.Surging || s.Rollout.Members != nil && guard.HasExtraPods(selected, s.Replicas)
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
	waiting, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	write := g.writeOf(s, g.selectPods(waiting, s), requested)
	if g.Events != nil {
		g.warnOfBadWarmups(s, write.Pods)
	}
	cached := evidenceOf(g.Autoscalers.For(s.Target()))

	// Without an HPA, only a rollout is worth the remark that nothing could be checked.
	if len(cached) == 0 && g.Autoscalers.HasSynced() && write.Shape() != guard.Mixed && !write.windowIsOpen {
		return Verdict{Replicas: requested}
	}
	// What is known without a metric stands if no answer comes in time.
	decision := guard.Decide(write.Write, cached...)
	var late chan guard.Decision
	if write.Guarded() {
		late = make(chan guard.Decision, 1)
		go func() { late <- g.check(context.WithoutCancel(ctx), s, write.Write) }()
		select {
		case decision = <-late:
			late = nil
		case <-waiting.Done():
		}
	}
	if decision.Outcome == guard.Deferred {
		if earlier, known := g.Status.answers.late(s.Object.UID, write.Write); known {
			decision = earlier
		}
	}
	if decision.Outcome == guard.Exempt && write.Phase == guard.Steady && s.Rollout.Condition == nil && write.HeldReplicas == 0 {
		return Verdict{Replicas: requested}
	}

	verdict := Verdict{Replicas: decision.Replicas, Unchecked: decision.Outcome == guard.Unchecked && mode == scalebridgev1.RolloutGuardEnabled}
	if decision.Outcome != guard.Justified {
		verdict.Message = decision.Reason
	}
	verdict.Commit = func(ctx context.Context) {
		g.report(s, write.Write, decision)
		if decision.Outcome == guard.Deferred {
			go g.settle(context.WithoutCancel(ctx), s, write.Write, decision.Replicas, late)
		}
	}
	return verdict
}

// attempt is a write, with what the guard remembers of its subject.
type attempt struct {
	guard.Write
	windowIsOpen bool
}

func (g *Guard) writeOf(s *subject.Subject, selected []*corev1.Pod, requested int32) attempt {
	workload, stored := g.workloadOf(s, selected), statusOf(s).window
	window := ptr.Deref(stored, scalebridgev1.RolloutWindow{})
	return attempt{
		Write: guard.Write{
			Workload: workload, Requested: requested, ByAutoscaler: true, Mode: g.modeOf(s),
			Phase:        guard.PhaseAt(workload.Time, workload.Shape().Inflates(), stored, g.Window),
			HeldReplicas: window.HeldReplicas, KeptReplicas: window.KeptReplicas,
			Patient: g.Status != nil && !g.Status.answers.overdue(s.Object.UID),
		},
		windowIsOpen: guard.PhaseAt(workload.Time, false, stored, g.Window) != guard.Steady,
	}
}

func (g *Guard) modeOf(s *subject.Subject) scalebridgev1.RolloutGuardMode {
	return cmp.Or(scalebridgev1.RolloutGuardMode(s.Rollout.Mode), g.DefaultMode)
}
