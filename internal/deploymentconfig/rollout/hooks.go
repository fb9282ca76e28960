package rollout

import (
	"fmt"
	"slices"
	"time"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// The pause before a Retry hook gets another pod doubles from the first of these to the second.
const (
	shortestHookPause = time.Second
	longestHookPause  = 5 * time.Minute
)

var hookStages = [...]Stage{Pre, Mid, Post}

// recordHooks comes before all else, and also after a failure: a hook can finish while it is being
// stopped, and a retry must know.
func (p *planner) recordHooks() {
	for _, stage := range hookStages {
		if p.HookPods[stage].Succeeded {
			p.markDone(stage)
		}
	}
}

func (p *planner) markDone(stage Stage) {
	if done := p.newest.Progress.HooksDone; !slices.Contains(done, stage) {
		p.newest.Progress.HooksDone = append(slices.Clip(done), stage)
	}
}

func (p *planner) hookPending(stage Stage) bool {
	_, exists := p.Hooks[stage]
	return exists && !slices.Contains(p.newest.Progress.HooksDone, stage)
}

// clearHooks removes the pods that an earlier attempt left, and reports whether there are any.
func (p *planner) clearHooks() bool {
	for _, stage := range hookStages {
		if _, exists := p.HookPods[stage]; exists && p.hookPending(stage) {
			p.step.StopHooks = append(p.step.StopHooks, stage)
		}
	}
	return len(p.step.StopHooks) > 0
}

// waitForHook runs a stage's hook, and reports false once the rollout may go on.
func (p *planner) waitForHook(stage Stage) bool {
	if !p.hookPending(stage) {
		return false
	}
	p.enter(stage)
	progress, policy := &p.newest.Progress, p.Hooks[stage]
	pod, exists := p.HookPods[stage]
	progress.HookStarted = progress.HookStarted || exists
	retry := policy == appsv1.LifecycleHookFailurePolicyRetry

	var failure string
	switch mayStart := retry || !progress.HookStarted; {
	case p.expired(p.HookDeadline):
		failure = fmt.Sprintf("did not succeed within %s", p.HookDeadline)
		if exists && !pod.Failed {
			p.step.StopHooks = append(p.step.StopHooks, stage)
		}
	case !exists && mayStart:
		p.step.StartHook = stage
	case !exists:
		// It may have done its work, so running it again is for a person to decide.
		failure = "lost its pod"
	case pod.Failed && retry:
		next := pod.Created.Add(min(max(pod.Created.Sub(progress.Since), shortestHookPause), longestHookPause))
		if p.Now.Before(next) {
			p.recheckAt(next)
		} else {
			p.step.StopHooks = append(p.step.StopHooks, stage)
		}
	case pod.Failed:
		failure = "failed"
	}

	if failure != "" && policy == appsv1.LifecycleHookFailurePolicyIgnore {
		p.markDone(stage)
		return false
	}
	if failure != "" {
		if pod.Trouble != "" {
			failure += ": " + pod.Trouble
		}
		fail(p.newest, fmt.Sprintf("the %s hook %s", stage, failure))
	}
	return true
}
