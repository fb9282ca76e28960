package guard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// maxUnsaved bounds the memory of a workload whose state cannot be written.
	maxUnsaved = 64
	// recheckPeriod is how often a workload with something to report is looked at again, in the caches
	// alone. Nothing announces that a window or a warm-up is over, or that an autoscaler has fallen silent.
	recheckPeriod = 2 * time.Second
)

// review is what the guard made of one write, during a rollout or its window.
type review struct {
	subject  *subject.Subject
	phase    rules.Phase
	decision rules.Decision
	// change, if set, takes the place of a decision. It is for the history of a workload in place.
	change *scalebridge.ScaleChange
	// debt, if set, does so too. It is a count that the guard granted, and that was not stored.
	debt int32
}

// Lead adds the duties of the Lease's holder until ctx ends. A write can reach any replica of the server, so each saves
// the writes that it has reviewed. Only the leader follows the pods, pays debts and decides that something is over.
func (g *Guard) Lead(ctx context.Context) {
	g.leading.Store(true)
	defer g.leading.Store(false)
	for _, store := range append(slices.Collect(maps.Values(g.stores)), g.Records) {
		for _, target := range store.List() {
			g.Enqueue(target, 0)
		}
	}
	<-ctx.Done()
}

func (g *Guard) stateChanged(target autoscalers.Target) {
	if g.leading.Load() {
		g.Enqueue(target, 0)
	} else {
		g.interests.Set(target.QueueKey(), nil)
	}
}

// publish queues a review to be saved. It does not block.
func (g *Guard) publish(r review) {
	if r.decision.Outcome == rules.Held {
		g.recentlyHeld.Set(r.subject.Object.UID, nil, rules.HeldLinger)
		g.checked.Set(r.subject.Object.UID, nil, debtPause)
	}
	target := r.subject.Target()
	g.mu.Lock()
	if waiting := g.unsaved[target]; len(waiting) < maxUnsaved {
		g.unsaved[target] = append(waiting, r)
	}
	g.mu.Unlock()
	g.Enqueue(target, 0)
}

// Settle implements pipeline.Settler.
func (g *Guard) Settle(ctx context.Context, target autoscalers.Target) (*pipeline.Correction, error) {
	g.follow(ctx, target)
	g.mu.Lock()
	reviews := g.unsaved[target]
	g.mu.Unlock()

	err := g.updateState(ctx, target, reviews)
	// With reviews, a record that another replica has just deleted is made anew, once the cache shows that.
	if apierrors.IsNotFound(err) && len(reviews) == 0 {
		err = nil
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		if g.unsaved[target] = g.unsaved[target][len(reviews):]; len(g.unsaved[target]) == 0 {
			delete(g.unsaved, target)
		}
	}
	defer delete(g.due, target)
	return g.due[target], err
}

func (g *Guard) updateState(ctx context.Context, target autoscalers.Target, reviews []review) error {
	leading, store := g.leading.Load(), cmp.Or(g.stores[target.GroupKind], g.Records)
	var s, reviewed *subject.Subject
	var err error
	if len(reviews) > 0 {
		reviewed = reviews[len(reviews)-1].subject
	}
	if leading || reviewed != nil {
		s, err = store.Load(ctx, target, reviewed)
	}
	if s == nil || !leading {
		g.interests.Set(target.QueueKey(), nil)
	}
	if s == nil {
		g.stopSaving(target)
		return err
	}

	now, state := time.Now(), rules.StateOf(s)
	for _, r := range reviews {
		switch {
		case r.subject.Object.UID != s.Object.UID:
		case r.change != nil:
			s.History = history.Record(s.History, *r.change)
		case r.debt > 0:
			state = state.Owing(r.debt)
		default:
			state = state.AfterWrite(now, r.phase, r.decision)
		}
	}
	inPlace := !subject.IsOwn(target.GroupKind)
	if leading {
		seen, workload, err := g.observe(ctx, s)
		if err != nil {
			return err
		}
		if state = state.AfterObservation(now, seen, g.Window); inPlace && seen.Mode == scalebridgev1.RolloutGuardDisabled {
			state = rules.State{}
		}
		if state.Expires(seen) || inPlace {
			g.Enqueue(target, recheckPeriod)
		}
		g.checkDebt(ctx, s)
		g.countSaving(target, seen.Mode, state.Withheld(seen.Mode, s.Replicas, g.Autoscalers.For(target)), workload)
	}
	return store.Save(ctx, s, state)
}

func (g *Guard) observe(ctx context.Context, s *subject.Subject) (rules.Observation, rules.Workload, error) {
	g.interests.Set(s.Target().QueueKey(), s.Selector)
	var selected []*corev1.Pod
	if s.Selector != nil {
		var err error
		if selected, err = g.Pods.Select(ctx, s.Object.Namespace, s.Selector); err != nil {
			return rules.Observation{}, rules.Workload{}, err
		}
	}
	workload := g.workloadOf(s, selected)
	workload.UnownedRunners = g.findUnownedRunners(ctx, s, workload)
	seen := rules.Observe(workload, g.modeOf(s), g.Autoscalers.For(s.Target()))
	_, held := g.recentlyHeld.Get(s.Object.UID)
	seen.Asking = seen.Asking || held
	return seen, workload, nil
}
