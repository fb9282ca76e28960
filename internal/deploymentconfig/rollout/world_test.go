package rollout

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

type podState int

// In the order in which a ReplicationController prefers to keep them.
const (
	available podState = iota
	ready
	unready
)

// controller is a ReplicationController with its real pods. Its status, in Revision, lags behind them.
type controller struct {
	Revision
	pods        []podState
	terminating int
	// broken pods never become ready.
	broken bool
	hooks  map[Stage]HookPod
	// succeeded is what really happened, whatever the record says.
	succeeded map[Stage]bool
}

// world is a cluster with one config. It checks the promises at each write of a step.
type world struct {
	t *testing.T
	Config
	all    []*controller
	number int64
	now    time.Time
	log    []string
}

func newWorld(t *testing.T, replicas int32) *world {
	return &world{t: t, now: time.Unix(1e9, 0), Config: Config{
		Replicas: replicas, MaxSurge: intstr.FromString("25%"), MaxUnavailable: intstr.FromString("25%"),
		Timeout: 10 * time.Minute, HookDeadline: time.Hour,
	}}
}

func (w *world) notef(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf(format, args...))
}

func (w *world) failf(format string, args ...any) {
	w.t.Helper()
	for _, line := range w.log[max(len(w.log)-25, 0):] {
		w.t.Log(line)
	}
	for _, c := range w.all {
		w.t.Logf("%+v", *c)
	}
	w.t.Fatalf("%s, with %+v", fmt.Sprintf(format, args...), w.Config)
}

func (w *world) newest() *controller { return w.all[len(w.all)-1] }

func (w *world) addRevision(broken bool) {
	w.number++
	w.notef("revision %d, broken: %t", w.number, broken)
	w.all = append(w.all, &controller{
		Revision: Revision{Number: w.number, Phase: appsv1.RevisionNew, Observed: true},
		broken:   broken, hooks: map[Stage]HookPod{}, succeeded: map[Stage]bool{},
	})
}

// report writes a status, as the controller manager does at the start of each of its syncs.
func (c *controller) report() {
	c.Pods, c.Ready, c.Available, c.Observed = int32(len(c.pods)), 0, 0, true
	for _, pod := range c.pods {
		c.Ready += onlyIf(pod <= ready, 1)
		c.Available += onlyIf(pod == available, 1)
	}
}

// manage creates and deletes pods. The status that it leaves is from before that.
func (c *controller) manage() {
	c.report()
	slices.Sort(c.pods)
	for len(c.pods) < int(c.Replicas) {
		c.pods = append(c.pods, unready)
	}
	c.terminating += len(c.pods) - int(c.Replicas)
	c.pods = c.pods[:c.Replicas]
}

func (c *controller) advancePod(i int) {
	if !c.broken && c.pods[i] > available {
		c.pods[i]--
	}
}

func (c *controller) endHooks(succeed bool) {
	for stage, pod := range c.hooks {
		if !pod.Succeeded && !pod.Failed {
			c.hooks[stage] = HookPod{Succeeded: succeed, Failed: !succeed, Created: pod.Created}
			c.succeeded[stage] = succeed
		}
	}
}

func (w *world) next() Step {
	state := State{Config: w.Config, HookPods: maps.Clone(w.newest().hooks), Now: w.now}
	for _, c := range w.all {
		c.Lingering = len(c.pods)+c.terminating > 0
		state.Revisions = append(state.Revisions, c.Revision)
	}
	return Next(state)
}

// step carries out the first writes of the next step. Fewer than all stands for a crash.
func (w *world) step(writes int) {
	w.t.Helper()
	step, newest := w.next(), w.newest()
	write := func() bool { writes--; return writes >= 0 }
	for _, stage := range step.StopHooks {
		if write() {
			delete(newest.hooks, stage)
		}
	}
	for i, c := range slices.Backward(w.all) {
		if write() {
			w.store(c, step.Revisions[i])
		}
	}
	if stage := step.StartHook; stage != "" && write() {
		if _, exists := newest.hooks[stage]; exists || newest.succeeded[stage] {
			w.failf("the %s hook runs again", stage)
		}
		newest.hooks[stage] = HookPod{Created: w.now}
	}
	if write() {
		w.all = slices.DeleteFunc(w.all, func(c *controller) bool {
			pruned := slices.Contains(step.Prune, c.Number)
			if pruned && len(c.pods) > 0 {
				w.failf("revision %d is deleted with its pods", c.Number)
			}
			return pruned
		})
	}
}

func (w *world) store(c *controller, next Revision) {
	w.t.Helper()
	before, availableBefore := c.Revision, w.secure()
	c.Revision = next
	if next.Replicas == before.Replicas {
		return
	}
	c.Observed = false
	w.notef("revision %d from %d to %d, at a count of %d", c.Number, before.Replicas, next.Replicas, w.Replicas)

	surge, unavailable := w.Slack()
	var most int32
	for _, other := range w.all {
		most += max(other.Replicas, onlyIf(other != c, int32(len(other.pods))))
		if w.Recreate && next.Replicas > before.Replicas && other != c && int(other.Replicas)+len(other.pods)+other.terminating > 0 {
			w.failf("revision %d grows beside the pods of revision %d", c.Number, other.Number)
		}
	}
	if next.Replicas > before.Replicas && most > w.Replicas+surge {
		w.failf("there can be %d pods", most)
	}
	if left := w.secure(); !w.Recreate && !w.Test && left < min(availableBefore, w.Replicas-unavailable) {
		w.failf("only %d of %d available pods are left", left, availableBefore)
	}
}

// secure counts the available pods that no ReplicationController is about to delete.
func (w *world) secure() (n int32) {
	for _, c := range w.all {
		var pods int32
		for _, pod := range c.pods {
			pods += onlyIf(pod == available, 1)
		}
		n += min(pods, c.Replicas)
	}
	return n
}

// settle lets everything but the clock run until nothing moves.
func (w *world) settle() {
	w.t.Helper()
	snapshot := func() (s string) {
		for _, c := range w.all {
			held := c.Progress.Held
			plain := *c
			plain.Progress.Held = nil
			s += fmt.Sprint(plain, held)
		}
		return s
	}
	for range 1000 {
		before := snapshot()
		w.step(1000)
		w.newest().endHooks(true)
		for _, c := range w.all {
			c.manage()
			c.terminating = 0
			for i := range c.pods {
				c.advancePod(i)
			}
			c.report()
		}
		if snapshot() == before {
			return
		}
	}
	w.failf("it never settles")
}

func (w *world) rollOut(broken bool) {
	w.t.Helper()
	w.addRevision(broken)
	w.settle()
}

func (w *world) scale(replicas int32) {
	w.t.Helper()
	w.Replicas = replicas
	w.settle()
}

func (w *world) wait(d time.Duration) {
	w.t.Helper()
	w.now = w.now.Add(d)
	w.settle()
}

func (w *world) sizes() (sizes []int32) {
	for _, c := range w.all {
		sizes = append(sizes, c.Replicas)
	}
	return sizes
}

func (w *world) expect(phase appsv1.RevisionPhase, sizes ...int32) {
	w.t.Helper()
	if w.newest().Phase != phase || !slices.Equal(w.sizes(), sizes) {
		w.failf("want %s with %v, have %s with %v", phase, sizes, w.newest().Phase, w.sizes())
	}
}
