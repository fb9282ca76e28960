// Package bounds decides what minReplicas, maxReplicas, scaleDown and allowedReplicas make of a requested count.
package bounds

import "fmt"

// Bound is one limit on a count.
type Bound struct {
	// Replicas is the limit itself.
	Replicas int32
	// Name says where the limit is set, for example "spec.maxReplicas".
	Name string
}

// Limits are the rules for changing one count. The zero value allows everything.
type Limits struct {
	Min, Max *Bound
	// DenyScaleDown forbids a decrease.
	DenyScaleDown bool
	// Allowed is nil if every count is.
	Allowed Allower
	// Step, if it is above 1, is what every count is a multiple of. InSteps sets it.
	Step int32
}

// FromSpec returns the limits of spec.minReplicas and spec.maxReplicas.
func FromSpec(minReplicas, maxReplicas *int32) Limits {
	return Limits{}.AtLeast(minReplicas, "spec.minReplicas").AtMost(maxReplicas, "spec.maxReplicas")
}

// AtLeast adds a lower bound, if there is one and it is the tighter.
func (l Limits) AtLeast(replicas *int32, name string) Limits {
	if replicas != nil && (l.Min == nil || *replicas > l.Min.Replicas) {
		l.Min = &Bound{Replicas: *replicas, Name: name}
	}
	return l
}

// AtMost adds an upper bound, if there is one and it is the tighter.
func (l Limits) AtMost(replicas *int32, name string) Limits {
	if replicas != nil && (l.Max == nil || *replicas < l.Max.Replicas) {
		l.Max = &Bound{Replicas: *replicas, Name: name}
	}
	return l
}

// Crossed reports whether no count satisfies both bounds.
func (l Limits) Crossed() bool {
	return l.Min != nil && l.Max != nil && l.Min.Replicas > l.Max.Replicas
}

// Clamp returns the count within the bounds that is nearest to replicas, and the bound that moved
// it, if one did. Of crossed bounds the upper one wins, since it is the one that protects the cluster.
func (l Limits) Clamp(replicas int32) (int32, *Bound) {
	var bound *Bound
	if l.Min != nil && replicas < l.Min.Replicas {
		replicas, bound = l.Min.Replicas, l.Min
	}
	if l.Max != nil && replicas > l.Max.Replicas {
		replicas, bound = l.Max.Replicas, l.Max
	}
	return replicas, bound
}

// Fit returns the count to store when an autoscaler wants to change current, and why, if that is
// not the count it wanted. The bounds have the last word.
func (l Limits) Fit(current, wanted int32) (replicas int32, reason string) {
	if l.DenyScaleDown && wanted < current {
		wanted, reason = current, "spec.scaleDown is Deny"
	}
	replicas, bound := l.Clamp(l.RoundUp(wanted))
	if bound != nil {
		reason = bound.String()
	}
	if replicas != current && !l.allows(replicas) {
		return l.allowedFor(current, replicas), fmt.Sprintf("the mapping's allowedReplicas does not allow %d", replicas)
	}
	return replicas, reason
}

// Refusal says why someone who is no autoscaler may not change current to requested. It is empty if they may.
func (l Limits) Refusal(current, requested int32) string {
	switch requested = l.RoundUp(requested); {
	case requested == current:
		return ""
	case l.DenyScaleDown && requested < current:
		return fmt.Sprintf("cannot decrease from %d, because spec.scaleDown is Deny; set it to Allow first", current)
	case l.Violation(requested) == "" && !l.allows(requested):
		return l.notAllowed(requested)
	}
	return l.Violation(requested)
}

// Violation names the bound that replicas breaks, and the remedy. It is empty within the bounds.
func (l Limits) Violation(replicas int32) string {
	switch {
	case l.Max != nil && replicas > l.Max.Replicas:
		return fmt.Sprintf("must be at most %d (%s); ask for fewer or raise that bound", l.Max.Replicas, l.Max.Name)
	case l.Min != nil && replicas < l.Min.Replicas:
		return fmt.Sprintf("must be at least %d (%s); ask for more or lower that bound", l.Min.Replicas, l.Min.Name)
	}
	return ""
}

// String reads like "spec.maxReplicas is 5".
func (b Bound) String() string {
	return fmt.Sprintf("%s is %d", b.Name, b.Replicas)
}
