package guard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// sweepPeriod is how soon a namespace's new label or annotation is noticed where no HPA changes.
	sweepPeriod = 5 * time.Second
	// A Scale is read again after scalePause if it could not be read or selects no pod, and after refusalPause if the right is lacking and nobody asks for raises.
	scalePause, refusalPause = 10 * time.Second, 10 * time.Minute
)

// memory is what one replica of the server remembers of a workload that it follows. It is lost with
// the process, and the guard then decides as if the rollout had just begun.
type memory struct {
	// scale is that of a workload in place, as it was last read or written. It was last asked for at scaleAsked, and perhaps refused.
	scale      *subject.Subject
	scaleAsked time.Time
	refused    bool

	startup rules.Startup
	// rise is the count of an increase that the HPA's rate limit cut short, at risenAt.
	rise    int32
	risenAt time.Time
	// hotSince is since when each look has found a revision above target.
	hotSince time.Time
	lookDue  time.Time
}

// memories has a memory for each workload that is followed.
type memories struct {
	mu       sync.Mutex
	byTarget map[autoscalers.Target]memory
}

func (ms *memories) get(target autoscalers.Target) (m memory, followed bool) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m, followed = ms.byTarget[target]
	return m, followed
}

func (ms *memories) update(target autoscalers.Target, change func(*memory)) memory {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.byTarget[target]
	change(&m)
	ms.byTarget[target] = m
	return m
}

func (ms *memories) forget(target autoscalers.Target) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	delete(ms.byTarget, target)
}

func (ms *memories) targets() []autoscalers.Target {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return slices.Collect(maps.Keys(ms.byTarget))
}

// recall returns the memory of a workload, unless the subject, which a request may have made up, has other pods.
func (g *Guard) recall(s *subject.Subject) (m memory, followed bool) {
	m, followed = g.memories.get(s.Target())
	if !followed || !subject.IsOwn(s.Kind.GroupKind()) && !selectsAlike(m.scale, s) {
		return memory{}, false
	}
	return m, true
}

func selectsAlike(a, b *subject.Subject) bool {
	return a != nil && a.Selector != nil && b.Selector != nil && a.Selector.String() == b.Selector.String()
}

// Run finds the workloads to follow until ctx ends. Every replica does, since any may have to answer a write from memory.
func (g *Guard) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) {
		for _, target := range slices.Concat(g.Autoscalers.Targets(), g.memories.targets()) {
			_, followed := g.memories.get(target)
			if worth := g.worthFollowing(target, nil); worth != followed || worth && g.mayRaise(target, nil) {
				g.Enqueue(target, 0)
			}
		}
	}, sweepPeriod)
}

func (g *Guard) polled(_, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if target := g.Autoscalers.TargetOf(hpa); g.worthFollowing(target, nil) {
		g.Enqueue(target, 0)
	}
}

// worthFollowing reports whether the guard may have to know more of a workload than its writes tell. annotations are its own, if known.
func (g *Guard) worthFollowing(target autoscalers.Target, annotations map[string]string) bool {
	hpas := g.Autoscalers.For(target)
	if len(hpas) == 0 || !subject.IsOwn(target.GroupKind) && g.modeInPlace(target) == scalebridgev1.RolloutGuardDisabled {
		return false
	}
	m, _ := g.memories.get(target)
	return g.Startup > 0 && slices.ContainsFunc(hpas, rules.ScalesOnCPU) || m.rise > 0 || g.mayRaise(target, annotations)
}

// follow keeps up with a workload's pods and its HPA's status, and reads the metrics while a rollout gives it a reason to.
func (g *Guard) follow(ctx context.Context, target autoscalers.Target) {
	s, worth := g.followed(ctx, target)
	if !worth {
		g.memories.forget(target)
	}
	if s == nil || s.Selector == nil {
		g.followedPods.Set(target.QueueKey(), nil)
		return
	}
	g.followedPods.Set(target.QueueKey(), s.Selector)
	selected, err := g.Pods.Select(pods.NoWait(ctx), target.Namespace, s.Selector)
	if err != nil {
		g.Enqueue(target, recheckPeriod)
		return
	}
	w := g.workloadOf(s, selected)
	w.UnownedRunners = g.findUnownedRunners(ctx, s, w)
	m := g.memories.update(target, func(m *memory) {
		m.startup.Period = g.Startup
		m.startup = m.startup.AfterPods(w, g.Window).AfterPolls(w, g.Autoscalers.For(target))
	})
	w.Startup = m.startup
	mayRaise := g.raises(s) && w.Shape() == rules.Mixed
	switch wait := time.Until(m.lookDue); {
	case !w.HasYoungPods() && m.rise == 0 && !mayRaise, g.knownExempt(s):
		g.memories.update(target, func(m *memory) { m.hotSince = time.Time{} })
	case wait > 0:
		g.Enqueue(target, wait)
	default:
		g.memories.update(target, func(m *memory) { m.lookDue = time.Now().Add(metricsTimeout) })
		go func() {
			pause := g.look(ctx, s, w)
			g.memories.update(target, func(m *memory) { m.lookDue = time.Now().Add(pause) })
			g.Enqueue(target, pause)
		}()
	}
}

// followed reports whether a workload is worth following, and returns it if it is known.
func (g *Guard) followed(ctx context.Context, target autoscalers.Target) (s *subject.Subject, worth bool) {
	if store, own := g.stores[target.GroupKind]; own {
		s, _ = store.Load(ctx, target, nil) // The next sweep tries again.
		if s == nil || g.modeOf(s) == scalebridgev1.RolloutGuardDisabled || !g.worthFollowing(target, s.Object.Annotations) {
			return nil, false
		}
		return s, true
	}
	if subject.IsOwn(target.GroupKind) || !g.worthFollowing(target, nil) {
		return nil, false
	}
	m, _ := g.memories.get(target)
	pause := scalePause
	if m.refused && !g.mayRaise(target, nil) {
		pause = refusalPause
	}
	if time.Since(m.scaleAsked) >= pause && !g.selectsAnyPod(ctx, m.scale) {
		m = g.readScale(ctx, target)
	}
	if m.scale == nil {
		g.Enqueue(target, time.Until(m.scaleAsked.Add(pause)))
		return nil, true
	}
	s = new(*m.scale)
	g.Records.Recall(s)
	setPolledCount(s, g.Autoscalers.For(target))
	return s, true
}

// selectsAnyPod is false once an operator has moved a Scale's selector on to another revision.
func (g *Guard) selectsAnyPod(ctx context.Context, s *subject.Subject) bool {
	if s == nil || s.Selector == nil {
		return false
	}
	selected, err := g.Pods.Select(pods.NoWait(ctx), s.Object.Namespace, s.Selector)
	asleep := !slices.ContainsFunc(g.Autoscalers.For(s.Target()), func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool { return hpa.Status.CurrentReplicas > 0 })
	return err != nil || asleep || slices.ContainsFunc(selected, pods.Live)
}

// readScale asks for the Scale of a workload in place. Without the right to it, its selector comes with the first write that is examined.
func (g *Guard) readScale(ctx context.Context, target autoscalers.Target) memory {
	ctx, cancel := context.WithTimeout(ctx, scalePause)
	defer cancel()
	var scale *subject.Subject
	var err error
	if hpas := g.Autoscalers.For(target); len(hpas) > 0 {
		kind := schema.FromAPIVersionAndKind(hpas[0].Spec.ScaleTargetRef.APIVersion, target.Kind)
		if scale, err = g.Scales.Get(ctx, kind, target.ObjectName); err != nil {
			klog.FromContext(ctx).V(2).Info("The rollout guard cannot read a Scale", "kind", target.Kind, "workload", target.ObjectName, "err", err)
		}
		if apierrors.IsForbidden(err) && g.mayRaise(target, nil) {
			g.Events.Warn(kind, &metav1.ObjectMeta{Namespace: target.Namespace, Name: target.Name}, "ReleaseFailed", "the rollout guard cannot raise the count unasked: "+err.Error())
		}
	}
	return g.memories.update(target, func(m *memory) {
		m.scale, m.scaleAsked, m.refused = cmp.Or(scale, m.scale), time.Now(), apierrors.IsForbidden(err)
	})
}

// remember keeps what a write that has been stored tells of its workload.
func (g *Guard) remember(s *subject.Subject, decision rules.Decision) {
	if _, followed := g.memories.get(s.Target()); !followed && decision.Rise == 0 {
		return
	}
	g.memories.update(s.Target(), func(m *memory) {
		if !subject.IsOwn(s.Kind.GroupKind()) {
			m.scale = s
		}
		if decision.Rise > m.rise {
			m.rise, m.risenAt = decision.Rise, time.Now()
		}
	})
}
