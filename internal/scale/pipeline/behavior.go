package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// EventGuarded is the reason of the Event that a held write leaves.
const EventGuarded = "ScaleGuarded"

// Behavior is the Step that holds the server to the policies of a workload's HPAs. It binds whatever an HPA
// has not checked itself: a correction, a count beyond the one that was asked for, and a change that it checked against wrong books.
type Behavior struct {
	Autoscalers *autoscalers.Index
	Users       *events.Users
	Events      *events.Reporter
	Ledger      *behavior.Ledger
	// Recall adds its history to a workload that came without.
	Recall func(*subject.Subject)
}

// Decide implements Step.
func (b Behavior) Decide(_ context.Context, write Write, replicas int32) Decision {
	hpas, now := b.Autoscalers.For(write.Target()), time.Now()
	decision := b.limit(write, replicas, hpas)
	if write.User != ScaleInManager {
		return decision
	}
	return decision.then(Decision{Replicas: decision.Replicas, Commit: func(_ context.Context, stored int32) {
		for _, hpa := range hpas {
			b.Ledger.Release(hpa, behavior.Change{Time: now, From: write.Replicas, To: stored})
		}
	}})
}

// Lowest returns how far the policies will let a correction lower a workload's count at some time.
func (b Behavior) Lowest(workload *subject.Subject, at time.Time) int32 {
	s := *workload
	b.Recall(&s)
	return b.lowest(&s, b.Autoscalers.For(s.Target()), at)
}

func (b Behavior) lowest(s *subject.Subject, hpas []*autoscalingv2.HorizontalPodAutoscaler, at time.Time) int32 {
	lowest := s.Replicas
	for _, hpa := range hpas {
		lowest = min(lowest, behavior.LowestAllowed(hpa, s.Replicas, b.changes(s, hpa), at), hpa.Spec.MaxReplicas)
	}
	return lowest
}

func (b Behavior) limit(write Write, replicas int32, hpas []*autoscalingv2.HorizontalPodAutoscaler) Decision {
	toFloor := write.Replicas < replicas && replicas <= write.Floor
	if replicas == write.Replicas || write.Replicas == 0 || toFloor || len(hpas) == 0 || autoscalers.IsKEDA(write.User) {
		return Decision{Replicas: replicas}
	}
	s := *write.Subject
	b.Recall(&s)
	asked := b.Users.IsAutoscaler(write.User) && replicas <= max(write.Replicas, write.Requested)
	misled := slices.ContainsFunc(hpas, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		// The ledger is lost with the process. The workload's history and a floor are not.
		interfered := write.Floor > 0 || interferedSince(&s, time.Now().Add(-behavior.Period(hpa)))
		return replicas > write.Replicas && interfered || slices.ContainsFunc(b.Ledger.Rescales(hpa, write.Replicas), func(r behavior.Rescale) bool { return r.Held })
	})
	if asked && !misled {
		return Decision{Replicas: replicas}
	}

	// Of several HPAs, any could have made the change. None lets a policy keep a count outside its own bounds.
	lowest, highest := b.lowest(&s, hpas, time.Now()), max(write.Replicas, write.Floor)
	for _, hpa := range hpas {
		highest = max(highest, behavior.HighestAllowed(hpa, write.Replicas, b.changes(&s, hpa), time.Now()), ptr.Deref(hpa.Spec.MinReplicas, 1))
	}
	allowed, why := min(max(replicas, lowest), highest), "scaleUp policies allow no more"
	if allowed == replicas {
		return Decision{Replicas: replicas}
	}
	if allowed > replicas {
		why = "scaleDown policies allow no fewer"
	}
	message := ClampedMessage(write.Replicas, replicas, allowed, fmt.Sprintf("the HPA's %s than %d", why, allowed))
	return Decision{
		Replicas: allowed, Reason: scalebridge.ScaleReasonGuarded, Warnings: []string{message},
		Commit: func(context.Context, int32) { b.Events.Warn(write.Kind, write.Object, EventGuarded, message) },
	}
}

// changes returns those of a workload's history, and those of the ledger that it lacks. In place, there is a history only around a rollout.
func (b Behavior) changes(s *subject.Subject, hpa *autoscalingv2.HorizontalPodAutoscaler) []behavior.Change {
	changes := Changes(s.History, b.Users)
	recorded := slices.Clone(changes)
	for _, rescale := range b.Ledger.Rescales(hpa, s.Replicas) {
		// Both times are cut to the second, and the HPA's is taken after its write.
		isRecorded := slices.ContainsFunc(recorded, func(change behavior.Change) bool {
			return !change.Time.Before(rescale.Time.Add(-time.Second)) && !change.Time.After(rescale.Seen) && change.From == rescale.From
		})
		if !isRecorded {
			changes = append(changes, rescale.Change)
		}
	}
	return changes
}

// interferedSince reports whether the server has held a write, or made one itself, since some time.
func interferedSince(s *subject.Subject, since time.Time) bool {
	if guarding := s.Rollout.Condition; guarding != nil && (guarding.Status == metav1.ConditionTrue || guarding.LastTransitionTime.After(since)) {
		return true
	}
	return slices.ContainsFunc(s.History, func(change scalebridge.ScaleChange) bool { return isCorrection(change) && change.Time.After(since) })
}

func isCorrection(change scalebridge.ScaleChange) bool { return ReasonOfCorrection(change.User) != "" }

// Changes returns the entries of a history that count against an HPA's policies.
func Changes(history []scalebridge.ScaleChange, users *events.Users) (changes []behavior.Change) {
	for _, change := range history {
		byHPA := users.IsAutoscaler(change.User) && !autoscalers.IsKEDA(change.User)
		if change.User == HoldManager || !byHPA && !isCorrection(change) {
			continue
		}
		if change.Reason == scalebridge.ScaleReasonHeld {
			// What a floor has added is exempt.
			change.To = min(change.To, max(change.From, change.Requested))
		}
		changes = append(changes, behavior.Change{Time: change.Time.Time, From: change.From, To: change.To})
	}
	return changes
}
