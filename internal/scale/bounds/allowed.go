package bounds

import (
	"fmt"
	"math"
)

// searchSteps is how many counts are tried on either side of one that is not allowed.
const searchSteps = 128

// Allower tells the counts that a target can run from those that it cannot.
type Allower interface {
	Allows(count int32) bool
}

// InSteps returns the limits of a count that is always a multiple of step, with the bounds moved inwards to such.
func (l Limits) InSteps(step int32) Limits {
	if l.Step = step; step <= 1 {
		return l
	}
	inwards := func(bound *Bound, replicas int32) *Bound {
		if replicas == bound.Replicas {
			return bound
		}
		return &Bound{Replicas: replicas, Name: fmt.Sprintf("%s, in whole replicas of %d pods,", bound.Name, step)}
	}
	if l.Min != nil {
		l.Min = inwards(l.Min, l.RoundUp(l.Min.Replicas))
	}
	if l.Max != nil {
		l.Max = inwards(l.Max, l.Max.Replicas/step*step)
	}
	return l
}

// RoundUp returns the count that a request for replicas stands for.
func (l Limits) RoundUp(replicas int32) int32 {
	step := int64(max(l.Step, 1))
	return int32(min((int64(replicas)+step-1)/step, math.MaxInt32/step) * step)
}

func (l Limits) allows(replicas int32) bool { return l.Allowed == nil || l.Allowed.Allows(replicas) }

// nextAllowed searches within the bounds, upwards for the direction 1 and downwards for -1.
func (l Limits) nextAllowed(from int32, direction int64) (int32, bool) {
	for i := int64(1); i <= searchSteps; i++ {
		count := int64(from) + direction*i*int64(max(l.Step, 1))
		if count < 0 || count > math.MaxInt32 || l.Violation(int32(count)) != "" {
			break
		}
		if l.allows(int32(count)) {
			return int32(count), true
		}
	}
	return 0, false
}

// allowedFor returns the next allowed count above wanted. If the bounds leave none, an increase goes as far as it can.
func (l Limits) allowedFor(current, wanted int32) int32 {
	if above, found := l.nextAllowed(wanted, 1); found {
		return above
	}
	below, found := l.nextAllowed(wanted, -1)
	if improves := below > current || l.Violation(current) != ""; found && improves {
		return below
	}
	return current
}

func (l Limits) notAllowed(requested int32) string {
	const refusal = "is not a count that the mapping's allowedReplicas allows"
	below, hasBelow := l.nextAllowed(requested, -1)
	above, hasAbove := l.nextAllowed(requested, 1)
	switch {
	case hasBelow && hasAbove:
		return fmt.Sprintf("%s; the nearest are %d and %d", refusal, below, above)
	case hasBelow || hasAbove:
		return fmt.Sprintf("%s; the nearest is %d", refusal, max(below, above))
	}
	return refusal + ", and none near it is; check that expression and the bounds"
}
