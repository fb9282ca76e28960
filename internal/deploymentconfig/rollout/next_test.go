package rollout

import (
	"math"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

const (
	running  = appsv1.RevisionRunning
	complete = appsv1.RevisionComplete
	failed   = appsv1.RevisionFailed
)

func TestASupersededRevisionThatWasNeverHealthyKeepsOnlyReadyPods(t *testing.T) {
	w := newWorld(t, 4)
	w.rollOut(true)
	w.newest().pods[0] = available
	w.settle()

	// Not even a hook of the new revision delays it.
	w.Hooks = map[Stage]appsv1.LifecycleHookFailurePolicy{Pre: appsv1.LifecycleHookFailurePolicyAbort}
	w.addRevision(true)
	w.step(1000)
	w.expect(running, 1, 0)
}

func TestARevisionThatBrokeLaterDoesNotBlockItsFix(t *testing.T) {
	w := newWorld(t, 4)
	w.MaxSurge, w.MaxUnavailable = intstr.FromInt32(1), intstr.FromInt32(0)
	w.rollOut(false)
	w.newest().broken, w.newest().pods = true, slices.Repeat([]podState{unready}, 4)
	w.rollOut(false)
	w.expect(complete, 0, 4)
}

func TestTheNewestRevisionGetsItsFullTimeout(t *testing.T) {
	w := newWorld(t, 4)
	w.rollOut(false)
	w.rollOut(true)
	if recheck := w.next().Recheck; !recheck.Equal(w.now.Add(w.Timeout)) {
		t.Errorf("it asks to be woken after %s", recheck.Sub(w.now))
	}
	w.wait(w.Timeout - time.Second)
	w.expect(running, 3, 2)

	// Both progress and the end of a pause start the clock again.
	w.newest().pods[0] = available
	w.wait(0)
	w.wait(w.Timeout - time.Second)
	w.Paused = true
	w.wait(5 * w.Timeout)
	w.Paused = false
	w.wait(0)
	w.wait(w.Timeout - time.Second)
	w.expect(running, 2, 3)

	w.wait(time.Second)
	w.expect(failed, 4, 0)
}

func TestAnAbsentControllerIsNotTheRevisionsFault(t *testing.T) {
	w := newWorld(t, 4)
	w.MaxSurge, w.MaxUnavailable = intstr.FromInt32(0), intstr.FromInt32(1)
	w.rollOut(false)
	w.addRevision(false)
	w.step(1000)
	w.all[0].manage()
	w.all[0].report()
	w.wait(2 * w.Timeout)
	w.expect(complete, 0, 4)
}

func TestAFailedFirstRevisionGoesOnServingIfItCan(t *testing.T) {
	w := newWorld(t, 3)
	w.rollOut(true)
	w.wait(w.Timeout)
	w.expect(failed, 0)

	w.rollOut(true)
	w.newest().pods[0] = available
	w.wait(0)
	w.wait(w.Timeout)
	w.expect(failed, 0, 3)
}

func TestAStoppedRevisionIsNotStartedForARollout(t *testing.T) {
	w := newWorld(t, 2)
	w.rollOut(false)
	w.scale(0)
	w.Replicas = 4
	w.rollOut(true)
	w.expect(running, 0, 4)
}

func TestARevisionIsHealthyOnlyOnceAPodHasServed(t *testing.T) {
	w := newWorld(t, 0)
	w.rollOut(false)
	w.expect(complete, 0)
	if w.newest().Healthy {
		t.Error("it is healthy without ever having had a pod")
	}
	if w.scale(1); !w.newest().Healthy {
		t.Error("it is not healthy with an available pod")
	}
}

func TestHistoryKeepsTheRevisionThatARollbackNeeds(t *testing.T) {
	w := newWorld(t, 1)
	w.HistoryLimit = new(int32(1))
	for _, broken := range []bool{false, true, true, false} {
		w.rollOut(broken)
	}
	if len(w.all) != 2 || w.all[0].Number != 1 {
		w.failf("want revisions 1 and 4")
	}
}

func TestAHookThatLostItsPodIsRunAgainOnlyByRetry(t *testing.T) {
	for policy, want := range map[appsv1.LifecycleHookFailurePolicy]Step{
		appsv1.LifecycleHookFailurePolicyAbort:  {Revisions: []Revision{{Phase: failed}}},
		appsv1.LifecycleHookFailurePolicyIgnore: {Revisions: []Revision{{Phase: running, Replicas: 1}}},
		appsv1.LifecycleHookFailurePolicyRetry:  {Revisions: []Revision{{Phase: running}}, StartHook: Pre},
	} {
		w := newWorld(t, 1)
		w.Hooks = map[Stage]appsv1.LifecycleHookFailurePolicy{Pre: policy}
		w.addRevision(false)
		w.step(1000)
		w.step(1000)
		clear(w.newest().hooks)
		got := w.next()
		if r := got.Revisions[0]; got.StartHook != want.StartHook || r.Phase != want.Revisions[0].Phase || r.Replicas != want.Revisions[0].Replicas {
			t.Errorf("%s: %+v", policy, got)
		}
	}
}

func TestARetryHookBacksOffAndEndsAtItsDeadline(t *testing.T) {
	w := newWorld(t, 1)
	w.Hooks = map[Stage]appsv1.LifecycleHookFailurePolicy{Pre: appsv1.LifecycleHookFailurePolicyRetry}
	w.addRevision(false)
	began, runs := w.now, 0
	for ; !w.newest().Finished(); w.now = w.now.Add(time.Second) {
		if w.next().StartHook != "" {
			runs++
		}
		w.step(1000)
		w.newest().endHooks(false)
	}
	if took := w.now.Sub(began); runs < 10 || runs > 25 || took != w.HookDeadline+time.Second {
		t.Errorf("%d runs in %s", runs, took)
	}
}

func TestTheLargestCountDoesNotOverflow(t *testing.T) {
	w := newWorld(t, math.MaxInt32)
	w.MaxSurge = intstr.FromString("2147483647%")
	step := Next(State{Config: w.Config, Now: w.now, Revisions: []Revision{
		{Number: 1, Phase: complete, Healthy: true, Replicas: 2, Pods: 2, Ready: 2, Available: 2, Observed: true},
		{Number: 2, Phase: appsv1.RevisionNew, Observed: true},
	}})
	if old, next := step.Revisions[0].Replicas, step.Revisions[1].Replicas; old < 2 || next < 1 || int64(old)+int64(next) != math.MaxInt32 {
		t.Errorf("the sizes are %d and %d", old, next)
	}
}
