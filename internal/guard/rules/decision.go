package rules

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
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
	// HeldReplicas and KeptReplicas are those of status.rollout.
	HeldReplicas, KeptReplicas int32
	// MayDefer defers a write for which a metric is lacking. Without it, such a write goes through.
	MayDefer bool
}

// Guarded reports whether the guard examines the write. If not, no metric needs to be read.
func (w Write) Guarded() bool {
	// Too few pods can only make the HPA ask for too little. Several for each replica mislead it at all times.
	return w.concernsGuard() && (w.Phase != Steady || w.PodsPerReplica > 1 || w.Requested < w.Replicas && w.Shape() == Short)
}

// concernsGuard is false for a workload that wakes from 0: it has no pods to mislead anyone.
func (w Write) concernsGuard() bool {
	return w.ByAutoscaler && w.Requested != w.Replicas && w.Replicas > 0 && w.Mode != scalebridgev1.RolloutGuardDisabled
}

// Outcome says what the guard did with a write.
type Outcome int

const (
	// Exempt means that the write is not one that the guard examines, or is a decrease that it leaves alone.
	Exempt Outcome = iota
	// Justified means that the HPA's metrics or its minReplicas call for the whole increase.
	Justified
	// Held means that some or all of the change was held back.
	Held
	// WouldHold means that the write went through only because the mode is Observe.
	WouldHold
	// Unchecked means that the write went through because the HPA or a metric was not to be had.
	Unchecked
	// Deferred means that some or all of the change, or in Observe mode its report, waits for a metric.
	Deferred
)

// Decision is the guard's answer to a write.
type Decision struct {
	Outcome Outcome
	// Replicas is the count to store.
	Replicas int32
	// Excess is what was asked for beyond what was granted or, in Observe mode, would have been. It is
	// negative for a decrease.
	Excess int32
	// Rise is the count that the HPA has computed, and the load needs, if that is more than a justified write asked for.
	Rise int32
	// Reason gives the arithmetic in a sentence. It is empty for an exempt write.
	Reason string
	// Summary is Reason up to the value of a metric, which changes with every reading.
	Summary string
}

// Answered reports whether the decision rests on all the metrics that it needs.
func (d Decision) Answered() bool { return d.Outcome != Deferred && d.Outcome != Unchecked }

// IsDue reports whether the decision of a debt calls for more than a count. What cannot be checked is not due.
func (d Decision) IsDue(count int32) bool {
	return d.Outcome != Unchecked && d.Outcome != Exempt && d.Replicas > count
}

// Provisional keeps the count of a decision on old metrics, and leaves the last word to fresh ones.
func (d Decision) Provisional() Decision {
	switch d.Outcome {
	case Held:
		d.Outcome = Deferred
	case WouldHold:
		d = Decision{Outcome: Deferred, Replicas: d.Replicas}
	default:
	}
	return d
}

// findings are what the HPAs of a workload say together.
type findings struct {
	// floor and ceiling are the HPAs' bounds, and policy is the lowest count that their scaleDown policies allow.
	floor, ceiling, policy int32
	known                  []Proposal
	// unknown says why more could be needed than is known.
	unknown string
}

func (w Write) gather(hpas []hpametrics.Evidence) findings {
	f := findings{policy: math.MaxInt32}
	for _, e := range hpas {
		f.floor, f.ceiling = max(f.floor, ptr.Deref(e.HPA.Spec.MinReplicas, 1)), max(f.ceiling, cmp.Or(e.HPA.Spec.MaxReplicas, math.MaxInt32))
		f.policy = min(f.policy, behavior.LowestAllowed(e.HPA, w.Replicas, w.Changes, w.Time))
		if !w.Guarded() {
			continue
		}
		var leftOut string
		for i, p := range Propose(w.Workload, e) {
			switch {
			case p.Err == nil:
				f.known = append(f.known, p)
			case e.FailsToo(i):
				leftOut = cmp.Or(leftOut, p.String())
			default:
				f.unknown = cmp.Or(f.unknown, p.String())
			}
		}
		if len(f.known) == 0 {
			f.unknown = cmp.Or(f.unknown, leftOut, "the HorizontalPodAutoscaler has no metrics")
		}
	}
	return f
}

// Decide returns the count to store for a write, given the HPAs that point at the workload. That is
// the largest need, kept between the present count and the requested one, so the guard never moves
// against the HPA.
func Decide(w Write, hpas ...hpametrics.Evidence) Decision {
	exempt, decrease := Decision{Outcome: Exempt, Replicas: w.Requested}, w.Requested < w.Replicas
	// A held increase is on the HPA's books for longer than the window may last.
	if examined := w.Guarded() || w.concernsGuard() && decrease && w.HeldReplicas > 0; !examined || decrease && len(hpas) == 0 {
		return exempt
	}
	if len(hpas) == 0 {
		return w.unchecked("no HorizontalPodAutoscaler points at this object")
	}
	f := w.gather(hpas)
	if decrease && w.Requested < f.floor {
		// That is not the HPA's wish. KEDA puts a workload to sleep in this way.
		return exempt
	}

	needed := f.floor
	for _, p := range f.known {
		needed = max(needed, p.Needed)
	}
	if decrease && w.HeldReplicas > 0 {
		needed = max(needed, f.policy)
	}
	stored := func(needed int32) int32 {
		return min(max(min(needed, f.ceiling), min(w.Replicas, w.Requested)), max(w.Replicas, w.Requested))
	}
	granted := stored(needed)
	// What is known can justify an increase or refute a decrease, but only knowing everything can do the opposite.
	if f.unknown != "" && granted < max(w.Requested, stored(math.MaxInt32)) {
		return w.undecided(granted, f.unknown)
	}

	observing := w.Mode == scalebridgev1.RolloutGuardObserve
	before := w.Replicas
	if observing && w.KeptReplicas > 0 && w.KeptReplicas < w.Replicas {
		before, granted = w.KeptReplicas, w.hadItGuarded(granted, f)
	}
	d := Decision{Outcome: Held, Replicas: granted, Excess: w.Requested - granted}
	switch {
	case d.Excess == 0 && decrease:
		return exempt
	case d.Excess == 0:
		d.Outcome, d.Rise = Justified, w.rise(f)
	case observing:
		d.Outcome, d.Replicas = WouldHold, w.Requested
	}
	return d.saying(w.summary(d.Outcome, before, granted), ", and "+w.cause(granted, f))
}

// rise returns what a justified write would have asked for but for the HPA's rate limit, or 0. Outside a rollout
// the HPA asks for the rest itself.
func (w Write) rise(f findings) (rise int32) {
	for _, p := range f.known {
		if computed := min(p.HPA, p.Needed, f.ceiling); p.Shared && computed > w.Requested && w.Phase == Rolling {
			rise = max(rise, computed)
		}
	}
	return rise
}

// undecided handles a write that turns on a metric which is lacking. granted is what the others need.
func (w Write) undecided(granted int32, why string) Decision {
	switch {
	case !w.MayDefer:
		return w.unchecked(why)
	case w.Mode == scalebridgev1.RolloutGuardObserve:
		return Decision{Outcome: Deferred, Replicas: w.Requested}
	}
	granted = max(granted, w.Replicas)
	d := Decision{Outcome: Deferred, Replicas: granted, Excess: w.Requested - granted}
	return d.saying(w.summary(Deferred, w.Replicas, granted), ", and the rest waits, because "+why)
}

// hadItGuarded turns what the guard would grant now into what it would have come to from
// KeptReplicas, had it been holding all along.
func (w Write) hadItGuarded(granted int32, f findings) int32 {
	switch {
	case granted <= w.Replicas:
		return min(max(w.KeptReplicas, f.floor), w.Requested)
	case len(f.known) > 0 && !neediest(f.known).Shared:
		return max(roundUp(float64(granted)*float64(w.KeptReplicas)/float64(w.Replicas)), min(f.floor, granted))
	default:
		return granted
	}
}

func neediest(known []Proposal) Proposal {
	return slices.MaxFunc(known, func(a, b Proposal) int { return cmp.Or(cmp.Compare(a.Needed, b.Needed), cmp.Compare(a.Ratio, b.Ratio)) })
}
