package rules

import (
	"cmp"
	"fmt"
	"slices"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

func (d Decision) saying(summary, rest string) Decision {
	d.Summary, d.Reason = summary, summary+rest
	return d
}

func (w Write) unchecked(why string) Decision {
	return Decision{Outcome: Unchecked, Replicas: w.Requested}.saying(fmt.Sprintf("asked for %d, granted %[1]d unchecked %s: %s", w.Requested, w.when(), why), "")
}

func (w Write) summary(outcome Outcome, before, granted int32) string {
	verb := "granted"
	if granted == before {
		verb = "kept"
	}
	if outcome == WouldHold {
		verb = "would have " + verb
	}
	live := pods.Count(w.Pods, pods.Live)
	if w.Phase == Rolling && live <= int(w.Replicas) {
		// The extra pods may be in another cluster.
		live = max(live, int(w.Observed))
	}
	pods, replicas := "pods serve", "replicas"
	if live == 1 {
		pods = "pod serves"
	}
	if w.Replicas == 1 {
		replicas = "replica"
	}
	return fmt.Sprintf("asked for %d, %s %d: %d %s %d %s %s", w.Requested, verb, granted, live, pods, w.Replicas, replicas, w.when())
}

func (w Write) when() string {
	switch shape := w.Shape(); {
	case shape == Warming:
		return "during a warm-up"
	case w.PodsPerReplica > 1 && !shape.Inflates():
		return fmt.Sprintf("of %d pods each", w.PodsPerReplica)
	case w.Phase == Rolling:
		return "during a rollout"
	case shape == Short && w.Requested < w.Replicas:
		return fmt.Sprintf("with %d ready", pods.Count(w.Pods, pods.Ready))
	default:
		return "just after a rollout"
	}
}

// cause names what explains the granted count: what called for it or, where nothing did, the metric
// that misled the HPA.
func (w Write) cause(granted int32, f findings) string {
	decrease := w.Requested < w.Replicas
	switch {
	case granted > w.Replicas && f.floor >= granted, len(f.known) == 0 && !decrease:
		return fmt.Sprintf("the HPA's minReplicas is %d", f.floor)
	case decrease && (len(f.known) == 0 || neediest(f.known).Needed < granted):
		return fmt.Sprintf("the HPA's scaleDown policies allow no fewer than %d", f.policy)
	case decrease || granted > w.Replicas:
		p := neediest(f.known)
		if p.Busiest != "" {
			return fmt.Sprintf("%s, and at %s in the busiest revision, which needs %d", p, p.Busiest, p.Needed)
		}
		return fmt.Sprintf("%s, which needs %d", p, p.Needed)
	}
	if loudest := slices.MaxFunc(f.known, func(a, b Proposal) int { return cmp.Compare(a.HPA, b.HPA) }); loudest.HPA > granted {
		return loudest.String()
	}
	// No metric asks for more now, so the HPA is replaying an earlier recommendation.
	return neediest(f.known).String()
}
