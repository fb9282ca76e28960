package guard

import (
	"cmp"
	"fmt"
	"slices"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Write is an attempt to change a workload's count.
type Write struct {
	Workload
	// Requested is the count that the writer asks for.
	Requested int32
	// ByAutoscaler is false for a person's write.
	ByAutoscaler bool
	// Mode is the object's mode, or the server's where the object names none.
	Mode scalebridgev1.RolloutGuardMode
	// Phase comes from [PhaseAt].
	Phase Phase
}

// Guarded reports whether the guard examines the write. If not, no metric needs to be read.
func (w Write) Guarded() bool {
	return w.ByAutoscaler && w.Requested > w.Replicas && w.Phase != Steady &&
		w.Mode != scalebridgev1.RolloutGuardDisabled
}

// Outcome says what the guard did with a write.
type Outcome int

const (
	// Exempt means that the write is not one that the guard examines.
	Exempt Outcome = iota
	// Justified means that the HPA's metrics or its minReplicas call for the whole increase.
	Justified
	// Held means that some or all of the increase was held back.
	Held
	// WouldHold means that the write went through only because the mode is Observe.
	WouldHold
	// Unchecked means that the write went through because the HPA or a metric was not to be had.
	Unchecked
)

// Decision is the guard's answer to a write.
type Decision struct {
	Outcome Outcome
	// Replicas is the count to store.
	Replicas int32
	// Excess is the part of the increase that was held back or, in Observe mode, would have been.
	Excess int32
	// Reason gives the arithmetic in a sentence. It is empty for an exempt write.
	Reason string
	// Summary is Reason up to the value of a metric, which changes with every reading.
	Summary string
	// Gist is the same.
	//
	// Deprecated: use Summary.
	Gist string
}

// Decide returns the count to store for a write, given the HPAs that point at the workload. An
// increase is granted as far as any one of them justifies it.
func Decide(w Write, hpas ...Evidence) Decision {
	if !w.Guarded() {
		return Decision{Outcome: Exempt, Replicas: w.Requested}
	}
	if len(hpas) == 0 {
		return w.unchecked("no HorizontalPodAutoscaler points at this object")
	}
	var floor int32
	var proposals []Proposal
	for _, e := range hpas {
		floor = max(floor, minReplicasOf(e))
		proposals = append(proposals, Propose(w.Workload, e)...)
	}
	known := slices.DeleteFunc(slices.Clone(proposals), func(p Proposal) bool { return p.Err != nil })
	needed := floor
	for _, p := range known {
		needed = max(needed, p.Needed)
	}
	granted := max(w.Replicas, min(w.Requested, needed))

	// What is known can justify a write, but only knowing everything can refute one.
	if granted < w.Requested {
		if i := slices.IndexFunc(proposals, func(p Proposal) bool { return p.Err != nil }); i >= 0 {
			return w.unchecked(proposals[i].String())
		}
		if len(proposals) == 0 {
			return w.unchecked("the HorizontalPodAutoscaler has no metrics")
		}
	}

	d := Decision{Outcome: Held, Replicas: granted, Excess: w.Requested - granted}
	verb := "granted"
	if granted == w.Replicas {
		verb = "kept"
	}
	switch {
	case d.Excess == 0:
		d.Outcome = Justified
	case w.Mode == scalebridgev1.RolloutGuardObserve:
		d.Outcome, d.Replicas, verb = WouldHold, w.Requested, "would have "+verb
	}
	d.Summary = fmt.Sprintf("asked for %d, %s %d: %s", w.Requested, verb, granted, w.situation())
	d.Gist, d.Reason = d.Summary, d.Summary+", and "+w.cause(granted, floor, known)
	return d
}

func minReplicasOf(e Evidence) int32 {
	if e.HPA.Spec.MinReplicas == nil {
		return 1
	}
	return *e.HPA.Spec.MinReplicas
}

func (w Write) unchecked(why string) Decision {
	reason := fmt.Sprintf("asked for %d, granted %[1]d unchecked %s: %s", w.Requested, w.when(), why)
	return Decision{Outcome: Unchecked, Replicas: w.Requested, Summary: reason, Gist: reason, Reason: reason}
}

func (w Write) when() string {
	if w.Phase == Rolling {
		return "during a rollout"
	}
	return "just after a rollout"
}

func (w Write) situation() string {
	pods, replicas := "pods serve", "replicas"
	live := countPods(w.Pods, isLive)
	if w.Phase == Rolling && live <= int(w.Replicas) {
		// The extra pods may be in another cluster.
		live = max(live, int(w.Observed))
	}
	if live == 1 {
		pods = "pod serves"
	}
	if w.Replicas == 1 {
		replicas = "replica"
	}
	return fmt.Sprintf("%d %s %d %s %s", live, pods, w.Replicas, replicas, w.when())
}

// cause names what explains the granted count: what called for an increase or, where nothing did,
// the metric that misled the HPA.
func (w Write) cause(granted, floor int32, known []Proposal) string {
	if granted > w.Replicas && floor >= granted {
		return fmt.Sprintf("the HPA's minReplicas is %d", floor)
	}
	neediest := slices.MaxFunc(known, func(a, b Proposal) int {
		return cmp.Or(cmp.Compare(a.Needed, b.Needed), cmp.Compare(a.Ratio, b.Ratio))
	})
	if granted > w.Replicas {
		return fmt.Sprintf("%s, which needs %d", neediest, neediest.Needed)
	}
	if loudest := slices.MaxFunc(known, func(a, b Proposal) int { return cmp.Compare(a.HPA, b.HPA) }); loudest.HPA > granted {
		return loudest.String()
	}
	// No metric asks for more now, so the HPA is replaying an earlier recommendation.
	return neediest.String()
}
