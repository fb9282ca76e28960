package rules

import (
	"cmp"
	"fmt"
	"regexp"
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
	live := pods.Count(w.own().Pods, pods.Live)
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

var summaryCounts = regexp.MustCompile(`^asked for (\d{1,9}), (?:would have )?(?:kept|granted) (\d{1,9}):`)

// ParseSummary returns the counts of a sentence that tells of a held write, for those who have only its Event.
func ParseSummary(sentence string) (asked, granted int32, ok bool) {
	counts := summaryCounts.FindStringSubmatch(sentence)
	if counts == nil {
		return 0, 0, false
	}
	_, err := fmt.Sscan(counts[1]+" "+counts[2], &asked, &granted)
	return asked, granted, err == nil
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
		return fmt.Sprintf("with %d ready", pods.Count(w.own().Pods, pods.Ready))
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
		return neediest(f.known).need()
	}
	if loudest := slices.MaxFunc(f.known, func(a, b Proposal) int { return cmp.Compare(a.HPA, b.HPA) }); loudest.HPA > granted {
		return loudest.String() + loudest.youth()
	}
	// No metric asks for more now, so the HPA is replaying an earlier recommendation.
	p := neediest(f.known)
	return p.String() + p.youth()
}

// need reads like "cpu is at 75% of a target of 50%, which needs 15".
func (p Proposal) need() string {
	if p.Busiest != "" {
		return fmt.Sprintf("%s%s, and at %s in the busiest revision, which needs %d", p, p.youth(), p.Busiest, p.Needed)
	}
	return fmt.Sprintf("%s%s, which needs %d", p, p.youth(), p.Needed)
}

func (p Proposal) youth() string {
	switch p.Starting {
	case 0:
		return ""
	case 1:
		return " with the start-up of 1 young pod"
	default:
		return fmt.Sprintf(" with the start-up of %d young pods", p.Starting)
	}
}
