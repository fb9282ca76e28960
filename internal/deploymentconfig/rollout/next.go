package rollout

import (
	"fmt"
	"slices"
	"time"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// OpenShift's words, which `oc rollout history` shows.
const (
	reasonSuperseded = "newer deployment was found running"
	reasonCancelled  = "cancelled by the user"
)

// planner works out one Step. It reads sizes from the State and writes them to the Step.
type planner struct {
	State
	step Step
	// last indexes the newest revision, and newest points to it in the Step.
	last   int
	newest *Revision
}

// Next returns the next step. It does not change state.
func Next(state State) Step {
	if len(state.Revisions) == 0 {
		return Step{}
	}
	p := &planner{State: state, step: Step{Revisions: slices.Clone(state.Revisions)}, last: len(state.Revisions) - 1}
	p.newest = &p.step.Revisions[p.last]
	for i := range p.last {
		if old := &p.step.Revisions[i]; !old.Finished() {
			old.Cancelled = true
			fail(old, reasonSuperseded)
		}
	}
	if p.newest.Phase != appsv1.RevisionComplete {
		p.recordHooks()
	}
	if !p.newest.Finished() {
		p.advance()
	}
	if p.newest.Finished() {
		p.rest()
	}
	for i := range p.step.Revisions {
		if r := &p.step.Revisions[i]; r.Phase == appsv1.RevisionComplete && r.Available > 0 {
			r.Healthy = true
		}
	}
	if p.newest.Finished() {
		p.prune()
	}
	return p.step
}

// advance takes the newest revision through as many stages as are done, and acts on the next.
func (p *planner) advance() {
	progress := &p.newest.Progress
	if p.newest.Cancelled {
		fail(p.newest, reasonCancelled)
		return
	}
	if p.newest.Phase != appsv1.RevisionRunning {
		if p.clearHooks() {
			p.keepOld()
			return
		}
		p.newest.Phase = appsv1.RevisionRunning
		*progress = Progress{HooksDone: progress.HooksDone}
	}
	if p.Paused {
		p.hold()
		return
	}
	if progress.Held != nil {
		progress.Held, progress.Since = nil, p.Now
	}
	progress.Replicas = p.Replicas

	switch atStart := progress.Stage == "" || progress.Stage == Pre; {
	case atStart && p.waitForHook(Pre):
		p.keepOld()
	case p.Recreate && progress.Stage != Post && !p.othersGone(p.last):
		p.enter(Drain)
		p.recreate(p.last, 0)
		p.checkTimeout("the old pods to end")
	case p.Recreate && progress.Stage != Replace && progress.Stage != Post && p.waitForHook(Mid):
		p.recreate(p.last, 0)
	case progress.Stage != Post && !p.replaced():
		p.replace()
	case p.waitForHook(Post):
		p.only(p.last, p.Replicas)
	default:
		p.newest.Phase, *progress = appsv1.RevisionComplete, Progress{}
	}
}

func (p *planner) replaced() bool {
	allAvailable := p.newest.settled() && p.newest.available() >= p.Replicas
	return p.othersGone(p.last) && (p.Replicas == 0 || allAvailable)
}

func (p *planner) replace() {
	p.enter(Replace)
	p.moveTo(p.last)
	before, progress := &p.Revisions[p.last], &p.newest.Progress
	// A revision whose pods were all available was waiting for us, which is not its fault.
	waitedForUs := p.newest.Replicas > before.Replicas && before.Available >= before.Replicas
	if waitedForUs || before.Available > progress.Available {
		progress.Available, progress.Since = max(progress.Available, before.Available), p.Now
	}
	p.checkTimeout("new pods to become available")
}

func (p *planner) enter(stage Stage) {
	if progress := &p.newest.Progress; progress.Stage != stage {
		progress.Stage, progress.Since, progress.HookStarted = stage, p.Now, false
	}
}

func (p *planner) checkTimeout(awaited string) {
	if p.expired(p.Timeout) {
		fail(p.newest, fmt.Sprintf("timed out after %s waiting for %s", p.Timeout, awaited))
	}
}

// expired reports whether the stage has stood still for limit, and otherwise asks to be woken then.
func (p *planner) expired(limit time.Duration) bool {
	deadline := p.newest.Progress.Since.Add(limit)
	if !p.Now.Before(deadline) {
		return true
	}
	p.recheckAt(deadline)
	return false
}

func (p *planner) recheckAt(t time.Time) {
	if p.step.Recheck.IsZero() || t.Before(p.step.Recheck) {
		p.step.Recheck = t
	}
}

func fail(r *Revision, reason string) {
	r.Phase, r.Reason, r.Progress = appsv1.RevisionFailed, reason, Progress{HooksDone: r.Progress.HooksDone}
}

// rest sizes the revisions when no rollout runs, in place of whatever advance has planned.
func (p *planner) rest() {
	for i := range p.Revisions {
		p.step.Revisions[i].Replicas = p.Revisions[i].Replicas
	}
	active := p.active()
	switch {
	case p.Test || active < 0:
		p.only(p.last, 0)
	case p.newest.Phase == appsv1.RevisionComplete:
		p.only(active, p.Replicas)
	default:
		p.moveTo(active)
	}
}

// active indexes the revision that serves when no rollout runs, or is -1: the last complete one.
// Failing that it is the newest with a ready pod, since a partial service is better than none.
func (p *planner) active() int {
	if i := lastIndex(p.step.Revisions, isComplete); i >= 0 {
		return i
	}
	return lastIndex(p.Revisions, func(r Revision) bool { return min(r.Ready, r.Replicas) > 0 })
}

// prune picks the oldest idle revisions beyond the limit. It spares the one that serves and, if
// any history is kept, the one that a rollback would pick.
func (p *planner) prune() {
	if p.HistoryLimit == nil {
		return
	}
	excess, active, rollback := p.last-int(*p.HistoryLimit), p.active(), -1
	if *p.HistoryLimit > 0 {
		rollback = lastIndex(p.step.Revisions[:p.last], func(r Revision) bool { return r.Healthy })
	}
	for i := 0; i < p.last && len(p.step.Prune) < excess; i++ {
		if i != active && i != rollback && p.Revisions[i].idle() {
			p.step.Prune = append(p.step.Prune, p.Revisions[i].Number)
		}
	}
}

func isComplete(r Revision) bool { return r.Phase == appsv1.RevisionComplete }

func lastIndex(revisions []Revision, match func(Revision) bool) int {
	for i, r := range slices.Backward(revisions) {
		if match(r) {
			return i
		}
	}
	return -1
}
