package rollout

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

const seeds = 1000

func forSeeds(t *testing.T, test func(*world, *rand.Rand)) {
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		share := func() intstr.IntOrString {
			if random.IntN(2) == 0 {
				return intstr.FromInt(random.IntN(4))
			}
			return intstr.FromString(fmt.Sprintf("%d%%", random.IntN(11)*10))
		}
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, 1+random.Int32N(12))
			w.MaxSurge, w.MaxUnavailable = share(), share()
			test(w, random)
		})
		if !passed {
			return
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// disturb does one thing that users, kubelets, the controller manager or the controller might do next.
func disturb(w *world, random *rand.Rand) {
	c, newest := pick(random, w.all...), w.newest()
	if random.IntN(2) == 0 {
		c = newest
	}
	switch n := random.IntN(100); {
	case n < 22:
		w.step(1000)
	case n < 28:
		w.step(random.IntN(4))
	case n < 56:
		c.manage()
	case n < 74:
		for i := range c.pods {
			if random.IntN(2) == 0 {
				c.advancePod(i)
			}
		}
		c.manage()
	case n < 76 && len(c.pods) > 0:
		c.pods[random.IntN(len(c.pods))] = unready
		c.manage()
	case n < 82:
		c.terminating = 0
	case n < 88:
		newest.endHooks(random.IntN(3) > 0)
	case n < 89:
		// A pod is lost, unless it holds the only proof of a success.
		maps.DeleteFunc(newest.hooks, func(stage Stage, _ HookPod) bool {
			progress := newest.Progress
			return slices.Contains(progress.HooksDone, stage) || !newest.succeeded[stage]
		})
	case n < 92:
		w.Replicas = random.Int32N(16)
		w.notef("scaled to %d", w.Replicas)
	case n < 94:
		w.addRevision(random.IntN(3) == 0)
	case n < 96:
		w.Paused = !w.Paused && random.IntN(2) == 0
		w.notef("paused: %t", w.Paused)
	case n < 97 && !newest.Finished():
		newest.Cancelled = true
	case n < 98 && newest.Phase == appsv1.RevisionFailed:
		// As oc retries. It deletes the hook pods, so the controller must have had one look at them.
		w.step(1000)
		newest.Phase, newest.Cancelled = appsv1.RevisionNew, false
		clear(newest.hooks)
	default:
		w.now = w.now.Add(pick(random, time.Second, time.Minute, w.Timeout))
	}
}

// The world checks the surge, the availability, Recreate's exclusion and the hooks at every write.
func TestRolloutsKeepTheirPromisesAndConverge(t *testing.T) {
	forSeeds(t, func(w *world, random *rand.Rand) {
		w.Recreate, w.Test = random.IntN(4) == 0, random.IntN(10) == 0
		w.HistoryLimit = pick(random, nil, new(int32(0)), new(int32(2)))
		w.Hooks = map[Stage]appsv1.LifecycleHookFailurePolicy{}
		for _, stage := range hookStages {
			if random.IntN(4) == 0 && (stage != Mid || w.Recreate) {
				w.Hooks[stage] = pick(random, appsv1.LifecycleHookFailurePolicyAbort, appsv1.LifecycleHookFailurePolicyRetry, appsv1.LifecycleHookFailurePolicyIgnore)
			}
		}
		w.addRevision(false)
		for range random.IntN(500) {
			disturb(w, random)
		}

		// Left alone, the rollout ends, and the last complete revision has all the pods.
		w.Paused = false
		w.settle()
		for range 3 {
			w.wait(w.Timeout)
		}
		if !w.newest().Finished() {
			w.failf("the rollout has not ended")
		}
		want := onlyIf(!w.Test, w.Replicas)
		for _, c := range slices.Backward(w.all) {
			if c.Phase == appsv1.RevisionComplete {
				if !c.broken && (c.Replicas != want || w.secure() != want) {
					w.failf("revision %d is not restored", c.Number)
				}
				break
			}
		}

		// And whatever was left, a good revision replaces it without waiting for any clock.
		w.rollOut(false)
		w.expect(appsv1.RevisionComplete, append(make([]int32, len(w.all)-1), want)...)
		if limit := w.HistoryLimit; limit != nil && len(w.all) > int(*limit)+1 {
			w.failf("%d revisions are kept", len(w.all))
		}
		if step := w.next(); !step.Recheck.IsZero() || step.StartHook != "" || len(step.StopHooks)+len(step.Prune) > 0 {
			w.failf("there is still work: %+v", step)
		}
	})
}

// stall leaves revision 2 part-way, with some pods available and the others stuck.
func stall(w *world, random *rand.Rand) {
	w.rollOut(false)
	w.rollOut(true)
	for range random.Int32N(w.Replicas) {
		stuck := w.newest()
		stuck.pods[slices.Index(stuck.pods, unready)] = available
		stuck.report()
		w.settle()
	}
}

func TestScalingWhilePausedComesBackToTheSameMix(t *testing.T) {
	forSeeds(t, func(w *world, random *rand.Rand) {
		stall(w, random)
		replicas, mix := w.Replicas, w.sizes()
		w.Paused = true
		w.settle()
		w.expect(appsv1.RevisionRunning, mix...)
		// Stuck pods do not come back after a decrease, and then availability overrules the mix.
		w.newest().broken = random.IntN(2) == 0
		for range 4 {
			w.scale(onlyIf(w.newest().broken, replicas) + random.Int32N(50))
			if sizes := w.sizes(); sizes[0]+sizes[1] < w.Replicas {
				w.failf("%v is short of the count", sizes)
			}
		}
		w.wait(2 * w.Timeout)
		w.scale(replicas)
		w.expect(appsv1.RevisionRunning, mix...)
	})
}

func TestScalingInAStalledRolloutBringsCapacityAndRestartsNoPod(t *testing.T) {
	forSeeds(t, func(w *world, random *rand.Rand) {
		stall(w, random)
		before := w.sizes()
		w.scale(w.Replicas + random.Int32N(30))
		after := w.sizes()
		_, unavailable := w.Slack()
		if after[0]+after[1] < w.Replicas || before[0] > 0 && w.secure() < w.Replicas-unavailable {
			w.failf("%v became %v, with %d available", before, after, w.secure())
		}
		if after[0] < before[0] || after[1] < before[1] {
			w.failf("an increase turned %v into %v", before, after)
		}
	})
}
