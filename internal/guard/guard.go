package guard

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Config is what a Guard needs. All of it is required.
type Config struct {
	// DefaultMode is the mode of the server's own objects that name none.
	DefaultMode scalebridgev1.RolloutGuardMode
	// Window is how long the guard outlasts a rollout.
	Window time.Duration
	// Startup is how long a rollout's pod is young after it turned ready. With 0, none is.
	Startup time.Duration
	// Timeout is how long a write may wait for metrics. An HPA has few workers for all its targets.
	Timeout time.Duration

	Host        kubernetes.Interface
	Metadata    metadata.Interface
	Kinds       *kinds.Resolver
	Namespaces  corelisters.NamespaceLister
	Pods        *pods.Cache
	Autoscalers *autoscalers.Index
	Metrics     MetricsReader
	Scales      ScaleReader
	Users       *events.Users
	Events      *events.Reporter

	// Records holds the state of the workloads that are guarded in place.
	Records Store
	// Enqueue has Settle called for a workload, once delay has passed.
	Enqueue func(target autoscalers.Target, delay time.Duration)
}

// MetricsReader reads all of an HPA's metrics, for the pods that a selector matches.
type MetricsReader interface {
	Read(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, pods labels.Selector) hpametrics.Evidence
}

// ScaleReader reads the Scale of a workload that is guarded in place.
type ScaleReader interface {
	Get(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) (*subject.Subject, error)
}

// Guard judges the writes of autoscalers.
type Guard struct {
	Config
	// stores has those of the server's own kinds.
	stores map[schema.GroupKind]Store
	// interests has the workloads whose state the leader keeps, and followedPods those that have a memory.
	interests, followedPods *pods.Interests
	memories                memories
	// leading is set while this replica holds the Lease.
	leading atomic.Bool

	answers  answers
	calls    *calls
	activity series[activity]
	// saving has the workloads for which activity has a saving.
	saving *utilcache.Expiring
	// exempt has the workloads that were last seen with the annotation, and forbidden the resources whose annotations cannot be read.
	exempt, forbidden *utilcache.Expiring
	// unowned says of the Deployments and StatefulSets that have been asked about whether they lack an owner.
	unowned *utilcache.Expiring
	// recentlyHeld has the UIDs for which this replica has just held a write, and checked those
	// whose debts are being, or have just been, worked out.
	recentlyHeld, checked *utilcache.Expiring

	mu sync.Mutex
	// unsaved has the reviews of each workload that its state does not show yet, oldest first.
	unsaved map[autoscalers.Target][]review
	// due has the latest correction of each workload, until Settle hands it on.
	due map[autoscalers.Target]*pipeline.Correction
}

var _ pipeline.Settler = &Guard{}

// New returns a Guard on informers that have not started yet.
func New(config Config) (*Guard, error) {
	g := &Guard{
		Config: config, stores: map[schema.GroupKind]Store{}, answers: newAnswers(), calls: newCalls(),
		exempt: utilcache.NewExpiring(), forbidden: utilcache.NewExpiring(), recentlyHeld: utilcache.NewExpiring(), checked: utilcache.NewExpiring(),
		saving: utilcache.NewExpiring(), unowned: utilcache.NewExpiring(), memories: memories{byTarget: map[autoscalers.Target]memory{}},
		unsaved: map[autoscalers.Target][]review{}, due: map[autoscalers.Target]*pipeline.Correction{},
	}
	enqueue := func(key cache.ObjectName) { g.Enqueue(autoscalers.TargetAt(key), 0) }
	g.interests, g.followedPods = g.Pods.NewInterests(enqueue), g.Pods.NewInterests(enqueue)
	return g, errors.Join(g.Records.Watch(g.stateChanged), g.Autoscalers.OnUpdate(g.polled),
		g.Autoscalers.OnUpdate(g.noticeMissedCall), g.Autoscalers.OnUpdate(g.recheckExemption))
}

// Serve adds one of the server's own kinds. Call it before the informers start.
func (g *Guard) Serve(kind schema.GroupKind, store Store) error {
	g.stores[kind] = store
	return store.Watch(g.stateChanged)
}

// StatusReplicas hides a rollout's extra pods from the HPA. A group's may be in another cluster.
func (g *Guard) StatusReplicas(ctx context.Context, s *subject.Subject) int32 {
	if s.StatusReplicas <= s.Replicas {
		// Nearly every poll ends here, without a look at the pods.
		return s.StatusReplicas
	}
	selected, err := g.Pods.Select(ctx, s.Object.Namespace, s.Selector)
	groupSurges := s.Rollout.Surging || s.Rollout.Members != nil && rules.HasExtraPods(selected, s.Replicas)
	wasRolling := err != nil && s.Rollout.Window != nil && s.Rollout.Window.InProgress
	rolling := groupSurges || wasRolling || g.workloadOf(s, selected).Shape() == rules.Mixed
	return rules.ReportedReplicas(g.modeOf(s), rolling, s.Replicas, s.StatusReplicas)
}

// Decide implements pipeline.Step.
func (g *Guard) Decide(ctx context.Context, write pipeline.Write, requested int32) pipeline.Decision {
	switch {
	case autoscalers.IsKEDA(write.User), write.IsCorrection():
		return pipeline.Decision{Replicas: requested}
	case !subject.IsOwn(write.Kind.GroupKind()):
		return g.decideInPlace(ctx, write, requested)
	case g.modeOf(write.Subject) == scalebridgev1.RolloutGuardDisabled:
		return pipeline.Decision{Replicas: requested}
	}
	return g.decide(ctx, write.Subject, requested, write.AtOnce)
}

// decide holds what it cannot justify in time, and settles that when the metrics have come.
func (g *Guard) decide(ctx context.Context, s *subject.Subject, requested int32, atOnce bool) pipeline.Decision {
	waiting, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	if atOnce {
		cancel()
	}
	write := g.writeOf(s, g.selectPods(waiting, s), requested)
	g.warnOfBadWarmups(s, write.Pods)
	// Without an HPA, only a rollout is worth the remark that nothing could be checked.
	unscaled := g.Autoscalers.HasSynced() && len(g.Autoscalers.For(s.Target())) == 0
	if unscaled && write.Shape() != rules.Mixed && !rules.StateOf(s).IsOpen(write.Time, g.Window) {
		return pipeline.Decision{Replicas: requested}
	}

	decision := g.fromMemory(s, write)
	granted := decision.Outcome == rules.Justified || decision.Outcome == rules.Exempt
	switch atRest := write.Phase == rules.Steady && s.Rollout.Condition == nil && write.HeldReplicas == 0; {
	case !write.Guarded() && atRest:
		return pipeline.Decision{Replicas: requested}
	case !write.Guarded(), granted && atOnce:
		return g.answer(s, write, decision, nil)
	}

	// The read outlasts the request. A write that is lost to a conflict is never committed, and its retry should find the metrics there.
	var fresh rules.Decision
	done := make(chan struct{})
	start := sync.OnceFunc(func() {
		go func() { fresh = g.check(context.WithoutCancel(ctx), s, write); close(done) }()
	})
	check := func() rules.Decision { start(); <-done; return fresh }
	if !atOnce || g.answers.mayReadAhead(s.Target()) {
		start()
	}
	select {
	case <-done:
		return g.answer(s, write, check(), nil)
	case <-waiting.Done():
		return g.answer(s, write, decision.Provisional(), check)
	}
}

// fromMemory decides a write without a request.
func (g *Guard) fromMemory(s *subject.Subject, write rules.Write) rules.Decision {
	hpas := g.Autoscalers.For(s.Target())
	if write.Guarded() && write.MayDefer {
		if last, known := g.answers.last(s, hpas); known {
			if decision := last.decide(write); decision.Answered() {
				return decision
			}
		}
	}
	return rules.Decide(write, evidenceOf(hpas)...)
}

// answer takes, for a deferred write, the check that is still under way, if one is.
func (g *Guard) answer(s *subject.Subject, write rules.Write, decision rules.Decision, check func() rules.Decision) pipeline.Decision {
	answer := pipeline.Decision{Replicas: decision.Replicas, Commit: func(ctx context.Context, stored int32) {
		g.report(s, write, decision)
		if stored < decision.Replicas && decision.Replicas > write.Replicas {
			// A later step has cut the increase, which the HPA has booked as made.
			g.publish(review{subject: s, debt: decision.Replicas})
		}
		if decision.Outcome == rules.Deferred {
			go g.finishDeferred(context.WithoutCancel(ctx), s, write, stored, check)
		}
	}}
	if decision.Outcome != rules.Justified && decision.Reason != "" {
		answer.Warnings = []string{decision.Reason}
	}
	if decision.Replicas != write.Requested {
		answer.Reason = scalebridge.ScaleReasonGuarded
	} else if decision.Outcome == rules.Unchecked && write.Mode == scalebridgev1.RolloutGuardEnabled {
		answer.Reason = scalebridge.ScaleReasonUnchecked
	}
	return answer
}

func (g *Guard) writeOf(s *subject.Subject, selected []*corev1.Pod, requested int32) rules.Write {
	write := rules.StateOf(s).WriteOf(g.withMemory(s, g.workloadOf(s, selected)), requested, g.Window)
	write.Mode, write.MayDefer = g.modeOf(s), !g.answers.overdue(s.Object.UID)
	return write
}

func (g *Guard) modeOf(s *subject.Subject) scalebridgev1.RolloutGuardMode {
	if !subject.IsOwn(s.Kind.GroupKind()) {
		return g.modeInPlace(s.Target())
	}
	return cmp.Or(scalebridgev1.RolloutGuardMode(s.Rollout.Mode), g.DefaultMode)
}
