package guard

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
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
	rolling := s.Workload(selected).Shape() == rules.Mixed ||
		s.Rollout.Surging || s.Rollout.Members != nil && rules.HasExtraPods(selected, s.Replicas)
	if window := s.Rollout.Window; err != nil && window != nil {
		rolling = rolling || window.InProgress
	}
	return rules.ReportedReplicas(g.modeOf(s), rolling, s.Replicas, s.StatusReplicas)
}

// Review judges an autoscaler's write, and waits up to Timeout for the metrics. It has no side effects.
func (g *Guard) Review(ctx context.Context, s *subject.Subject, requested int32) Verdict {
	if g.modeOf(s) == scalebridgev1.RolloutGuardDisabled {
		return Verdict{Replicas: requested}
	}
	waiting, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	write := g.writeOf(s, g.selectPods(waiting, s), requested)
	decision, concerned := g.fromMemory(s, write)
	if !concerned {
		return Verdict{Replicas: requested}
	}
	if !write.Guarded() {
		return g.verdict(s, write.Write, decision, nil)
	}
	check, done := g.checkOnce(ctx, s, write.Write), make(chan struct{})
	go func() { check(); close(done) }()
	select {
	case <-done:
		return g.verdict(s, write.Write, check(), nil)
	case <-waiting.Done():
		return g.verdict(s, write.Write, provisional(write.Write, decision), check)
	}
}

// ReviewAtOnce is Review for a write that must not wait: kube-apiserver checks a resourceVersion after
// admission, so in a rollout any time spent here turns into conflicts. What memory does not justify is
// held, and settled when the metrics have come.
func (g *Guard) ReviewAtOnce(ctx context.Context, s *subject.Subject, requested int32) Verdict {
	selected, _ := g.Pods.Peek(s.Object.Namespace, s.Selector) // Without pods, the Scale's own counts tell of a surge.
	write := g.writeOf(s, selected, requested)
	decision, concerned := g.fromMemory(s, write)
	if !concerned {
		return Verdict{Replicas: requested}
	}
	if !write.Guarded() || decision.Outcome == rules.Justified || decision.Outcome == rules.Exempt {
		return g.verdict(s, write.Write, decision, nil)
	}
	check := g.checkOnce(ctx, s, write.Write)
	// A write that is lost to a conflict is never committed, and its retry should find the metrics there.
	if g.Status.answers.mayReadAhead(s.Target()) {
		go check()
	}
	return g.verdict(s, write.Write, provisional(write.Write, decision), check)
}

// fromMemory decides a write without a request. concerned is false if there is nothing to hold or to report.
func (g *Guard) fromMemory(s *subject.Subject, write attempt) (decision rules.Decision, concerned bool) {
	if g.Events != nil {
		g.warnOfBadWarmups(s, write.Pods)
	}
	hpas := g.Autoscalers.For(s.Target())
	// Without an HPA, only a rollout is worth the remark that nothing could be checked.
	if len(hpas) == 0 && g.Autoscalers.HasSynced() && write.Shape() != rules.Mixed && !write.windowIsOpen {
		return decision, false
	}
	if write.Guarded() && write.Patient {
		if last, known := g.Status.answers.last(s, hpas); known {
			if decision = last.decide(write.Write); answered(decision) {
				return decision, true
			}
		}
	}
	decision = rules.Decide(write.Write, evidenceOf(hpas)...)
	atRest := write.Phase == rules.Steady && s.Rollout.Condition == nil && write.HeldReplicas == 0
	return decision, write.Guarded() || decision.Outcome != rules.Exempt || !atRest
}

// provisional keeps the count of a decision from memory, and leaves the last word to the read that is under way.
func provisional(write rules.Write, decision rules.Decision) rules.Decision {
	switch decision.Outcome {
	case rules.Held:
		decision.Outcome = rules.Deferred
	case rules.WouldHold:
		decision = rules.Decision{Outcome: rules.Deferred, Replicas: write.Requested}
	default:
	}
	return decision
}

// verdict takes, for a deferred write, the check that is still under way, if one is.
func (g *Guard) verdict(s *subject.Subject, write rules.Write, decision rules.Decision, check func() rules.Decision) Verdict {
	verdict := Verdict{Replicas: decision.Replicas, Unchecked: decision.Outcome == rules.Unchecked && write.Mode == scalebridgev1.RolloutGuardEnabled}
	if decision.Outcome != rules.Justified {
		verdict.Message = decision.Reason
	}
	verdict.Commit = func(ctx context.Context) {
		g.report(s, write, decision)
		if decision.Outcome == rules.Deferred {
			go g.settle(context.WithoutCancel(ctx), s, write, decision.Replicas, check)
		}
	}
	return verdict
}

// attempt is a write, with what the guard remembers of its subject.
type attempt struct {
	rules.Write
	windowIsOpen bool
}

func (g *Guard) writeOf(s *subject.Subject, selected []*corev1.Pod, requested int32) attempt {
	workload, stored := g.workloadOf(s, selected), statusOf(s).window
	window := ptr.Deref(stored, scalebridgev1.RolloutWindow{})
	return attempt{
		Write: rules.Write{
			Workload: workload, Requested: requested, ByAutoscaler: true, Mode: g.modeOf(s),
			Phase:        rules.PhaseAt(workload.Time, workload.Shape().Inflates(), stored, g.Window),
			HeldReplicas: window.HeldReplicas, KeptReplicas: window.KeptReplicas,
			Patient: g.Status != nil && !g.Status.answers.overdue(s.Object.UID),
		},
		windowIsOpen: rules.PhaseAt(workload.Time, false, stored, g.Window) != rules.Steady,
	}
}

func (g *Guard) modeOf(s *subject.Subject) scalebridgev1.RolloutGuardMode {
	return cmp.Or(scalebridgev1.RolloutGuardMode(s.Rollout.Mode), g.DefaultMode)
}
