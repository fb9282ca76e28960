package cutover

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// world is a cluster whose controllers act one pod at a time, whenever they like.
type world struct {
	state
	random *rand.Rand
	// canStart is how many of the Deployment's pods can be ready.
	canStart int32
	// doomed counts the pods that a controller has decided to stop, and will whatever the count is by then.
	doomed map[*workload]int32
}

func (w *world) tick() {
	side, limit := &w.config, int32(1000)
	if w.random.IntN(2) == 0 {
		side, limit = &w.deployment, w.canStart
	}
	switch w.random.IntN(3) {
	case 0:
		switch {
		case w.doomed[side] > 0:
			// A controller stops unready pods first.
			w.doomed[side]--
			side.live--
			side.ready = min(side.ready, side.live)
		case side.live < side.replicas:
			side.live, side.pods = side.live+1, side.pods+1
		default:
			w.doomed[side] = side.live - side.replicas
		}
	case 1:
		side.ready = max(side.ready, min(side.ready+1, side.live, limit))
	case 2:
		side.pods = max(side.pods-1, side.live)
	}
}

func TestWhereverACutoverIsInterruptedOrTurnedAroundNoReadyPodIsLost(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 19))
		count := random.Int32N(9)
		p := []pace{{}, {Step: 1 + random.Int32N(10)}, {StopFirst: true}}[random.IntN(3)]
		w := &world{random: random, canStart: 1000, doomed: map[*workload]int32{}, state: state{
			config: workload{count, count, count, count}, scaled: slices.Repeat([]Kind{Config}, random.IntN(3)),
		}}
		if random.IntN(4) == 0 {
			w.canStart = random.Int32N(count + 1)
		}
		var trace []string
		fail := func(format string, args ...any) {
			t.Fatalf("seed %d, %d pods at %+v: %s\n%s", seed, count, p, fmt.Sprintf(format, args...), strings.Join(trace, "\n"))
		}
		check := func() {
			old, fresh := w.config, w.deployment
			switch {
			case !p.StopFirst && old.ready+fresh.ready < count:
				fail("%d pods are ready", old.ready+fresh.ready)
			case p.StopFirst && old.pods > 0 && fresh.pods > 0:
				fail("both workloads have pods")
			case p.Step > 0 && old.pods+fresh.pods > count+p.Step:
				fail("there are %d pods", old.pods+fresh.pods)
			case old.live > 0 && fresh.live > 0 && !w.allScale(held):
				fail("an autoscaler counts both workloads' pods")
			}
		}
		// run reports whether it came to its end within so many polls.
		run := func(to Kind, polls int) bool {
			for range polls {
				step := next(&w.state, to, p)
				// The cluster moves on between a read and the write that rests on it.
				for range random.IntN(4) {
					w.tick()
					check()
				}
				switch before := slices.Clone(w.scaled); step.action {
				case done:
					return true
				case wait:
				case hold, repoint:
					// Each autoscaler is a write of its own.
					w.apply(step, to)
					i := slices.IndexFunc(before, func(kind Kind) bool { return kind != w.scaled[0] })
					before[i], w.scaled = w.scaled[0], before
				default:
					w.apply(step, to)
					trace = append(trace, fmt.Sprintf("to %s: %+v -> %+v %+v", to, step, w.config, w.deployment))
				}
				check()
			}
			return false
		}

		for range random.IntN(12) {
			run([]Kind{Config, Deployment, Deployment}[random.IntN(3)], random.IntN(80))
		}
		to := []Kind{Config, Deployment}[random.IntN(2)]
		if w.canStart < count {
			if run(Deployment, 300) {
				fail("it arrived at a Deployment that is not ready")
			}
			to = Config
		}
		if !run(to, 5000) {
			fail("it never arrives at the %s", to)
		}
		if dest, source := w.of(to), w.of(to.other()); dest.replicas != count || dest.ready < count || source.replicas+source.live > 0 ||
			!w.allScale(to) || (w.record == nil) != (to == Config) || w.record.underWay() {
			fail("it ends at the %s with %+v", to, w.state)
		}
	}
}

func TestARaisedCountIsFollowedAndABrokenOldPodDoesNotBarTheWayBack(t *testing.T) {
	underWay := &record{From: Config, To: Deployment, Count: 4, Ready: 3}
	raised := state{config: workload{6, 6, 6, 6}, deployment: workload{4, 4, 4, 4}, record: underWay}
	if got := rehearse(raised, Deployment, pace{}); len(got) != 4 || got[1] != (step{action: raise, replicas: 6}) {
		t.Errorf("got the steps %+v", got)
	}
	back := state{config: workload{4, 4, 4, 3}, deployment: workload{4, 4, 4, 0}, record: &record{From: Config, To: Config, Count: 4, Ready: 3}}
	if got := next(&back, Config, pace{}); got != (step{action: lower}) {
		t.Errorf("got the step %+v", got)
	}
}

func TestTheRoomInAQuotaIsThatOfItsScarcestResource(t *testing.T) {
	var pod corev1.Pod
	if err := yaml.Unmarshal([]byte("spec: {containers: [{resources: {requests: {cpu: 70m}, limits: {memory: 1Gi}}}, {resources: {requests: {cpu: 30m}}}]}"), &pod); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"status: {hard: {pods: 9, cpu: 700m}, used: {pods: 4, cpu: 400m}}":               "3 cpu",
		"status: {hard: {limits.memory: 4Ti, count/pods: 6}, used: {count/pods: 4}}":     "2 count/pods",
		"status: {hard: {limits.memory: 3Gi}, used: {limits.memory: 4Gi}}":               "0 limits.memory",
		"{spec: {scopes: [NotTerminating]}, status: {hard: {pods: 5}, used: {pods: 4}}}": "1 pods",
		"{spec: {scopes: [Terminating]}, status: {hard: {pods: 0}}}":                     "",
		"status: {hard: {services: 0, requests.nvidia.com/gpu: 0, requests.memory: 0}}":  "",
	} {
		var quota corev1.ResourceQuota
		if err := yaml.Unmarshal([]byte(text), &quota); err != nil {
			t.Fatal(err)
		}
		if room, scarce := roomIn(&quota, &pod); want == "" && scarce != "" || want != "" && fmt.Sprint(room, " ", scarce) != want {
			t.Errorf("%s: got %d of %q, want %q", text, room, scarce, want)
		}
	}
}
