package simulator

import (
	"math/rand/v2"
	"slices"

	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

// Period is the HPA's default period, which every drawn scenario has.
const Period = 15

const scenarioLength = 1500

// Shapes names the rollouts that Draw makes.
var Shapes = []string{
	"rolling, quick", "rolling, slow", "rolling, stalled", "rolling, Pending",
	"canary", "canary, stable shrinks", "blue-green", "StatefulSet", "no rollout",
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func (d dice) between(low, high float64) float64 { return low + (high-low)*d.Float64() }

// seconds returns a multiple of 5.
func (d dice) seconds(low, high int) int { return low + 5*d.IntN((high-low)/5+1) }

// Draw returns the scenario of a seed: 25 minutes at the default clocks of Kubernetes.
func Draw(seed uint64) Scenario { return draw(seed, func(Metric) bool { return true }) }

// draw chooses among the sets of metrics in which all are suitable.
func draw(seed uint64, suitable func(Metric) bool) Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := Scenario{
		ShapeName: Shapes[seed%uint64(len(Shapes))], Replicas: 3 + d.Int32N(14),
		Clocks: Clocks{
			Step: 5, End: scenarioLength, Period: Period, FirstPoll: d.seconds(0, 10), Scrape: pick(d, 15, 15, 30, 60),
			CPUInitialization: 300, Pull: 5, Startup: d.seconds(5, 30), Grace: d.seconds(0, 30),
		},
		Burn: pick[float64](d, 0, 0, 100, 300), BurnAfter: pick(d, 0, 0, 0, 10),
		InPlace: seed%2 == 1,
	}
	s.HPA = hpa.Controller{Min: 2, Max: 4 * s.Replicas, Window: 300, Behavior: d.behavior()}
	d.rollout(&s)
	d.metrics(&s, suitable)
	d.load(&s)
	// The workload begins at rest.
	if s.needed(0) < s.Replicas {
		s.HPA.Min = s.Replicas
	}
	return s
}

func (d dice) behavior() *hpa.Behavior {
	b := hpa.DefaultBehavior()
	switch d.IntN(4) {
	case 0, 1:
		return nil
	case 2:
		b.Up.Policies = []hpa.Policy{pick(d, hpa.Policy{Value: 4, Period: 60}, hpa.Policy{Percent: true, Value: 50, Period: 60})}
		b.Down.Policies = []hpa.Policy{pick(d, hpa.Policy{Value: 1, Period: 120}, hpa.Policy{Percent: true, Value: 25, Period: 60})}
		b.Up.Window, b.Down.Window = pick(d, 0, 0, 60), pick(d, 60, 300)
	}
	return b
}

func (d dice) rollout(s *Scenario) {
	r := Rollout{Strategy: Rolling, Start: d.seconds(60, 120), Surge: pick(d, 25, 25, 50, 100), Unavailable: d.IntN(2)}
	switch s.ShapeName {
	case "rolling, quick":
		s.Startup = d.seconds(5, 10)
	case "rolling, slow":
		s.Startup, r.Pause = d.seconds(30, 120), pick(d, 0, 60)
	case "rolling, stalled":
		r.Fault, r.Pause = NeverReady, d.seconds(300, 600)
	case "rolling, Pending":
		r.Fault, r.Pause = NeverScheduled, d.seconds(300, 600)
	case "canary", "canary, stable shrinks":
		r.Strategy, r.Weights, r.Pause = Routed, pick(d, []int{10, 50, 100}, []int{25, 50, 75, 100}, []int{50, 100}), d.seconds(60, 180)
		r.ShrinkStable = s.ShapeName != "canary"
	case "blue-green":
		r.Strategy, r.Weights, r.Pause, r.Preview = Routed, []int{100}, d.seconds(60, 300), true
	case "StatefulSet":
		r.Strategy = Ordered
	default:
		r.Strategy = None
	}
	s.Rollout = r
}

func (d dice) metrics(s *Scenario, suitable func(Metric) bool) {
	n := float64(s.Replicas)
	// Of the target, idle is used by a pod with no traffic.
	shared := func(source Source, idle float64) Metric {
		return Metric{Source: source, Target: 60, Each: 60 * idle, Total: 60 * (1 - idle) * (n - d.between(0.05, 0.95))}
	}
	constant := func(source Source) Metric {
		return Metric{Source: source, Target: 80, Each: float64(48 + d.IntN(39))}
	}
	choices := []struct {
		name    string
		metrics []Metric
	}{
		{"memory", []Metric{constant(Memory)}},
		{"CPU", []Metric{shared(CPU, 0)}},
		{"CPU with an idle cost", []Metric{shared(CPU, d.between(0.1, 0.6))}},
		{"Pods, shared", []Metric{shared(Pods, 0)}},
		{"Pods, constant", []Metric{constant(Pods)}},
		{"External Value", []Metric{shared(ExternalValue, d.between(0, 0.6))}},
		{"External AverageValue", []Metric{shared(ExternalAverage, 0)}},
		{"CPU and memory", []Metric{shared(CPU, d.between(0, 0.3)), constant(Memory)}},
		{"CPU and External", []Metric{shared(CPU, d.between(0, 0.3)), shared(ExternalAverage, 0)}},
		{"CPU and constant Pods", []Metric{shared(CPU, 0), constant(Pods)}},
		{"Pods and memory", []Metric{shared(Pods, 0), constant(Memory)}},
	}
	choice := pick(d, choices...)
	for slices.ContainsFunc(choice.metrics, func(m Metric) bool { return !suitable(m) }) {
		choice = pick(d, choices...)
	}
	s.MetricsName, s.Metrics = choice.name, choice.metrics
}

func (d dice) load(s *Scenario) {
	start, length, high, low := s.Rollout.Start+d.seconds(0, 400), d.seconds(60, 300), d.between(1.2, 2.5), d.between(0.3, 0.8)
	s.LoadName = pick(d, "flat", "step up", "step down", "ramp", "spike")
	name := s.LoadName
	s.Load = func(now int) float64 {
		switch since := now - start; {
		case since < 0, name == "flat", name == "spike" && since >= length/2:
			return 1
		case name == "step down":
			return low
		case name == "ramp":
			return 1 + (high-1)*min(1, float64(since)/float64(2*length))
		default:
			return high
		}
	}
}

// DrawSlowMetrics is Draw with a metrics API that is slower than the server waits for.
func DrawSlowMetrics(seed uint64) Scenario {
	s := Draw(seed)
	s.ReadDelay = pick(dice{rand.New(rand.NewPCG(seed, 1))}, 2, 5, 10)
	return s
}

func isCPU(m Metric) bool { return m.Source == CPU }

// DrawStartup is Draw with an HPA on CPU, and pods that use a whole request more for up to two minutes after they turn ready.
func DrawStartup(seed uint64) Scenario {
	s := draw(seed, isCPU)
	s.Burn, s.BurnAfter = 100, dice{rand.New(rand.NewPCG(seed, 1))}.seconds(30, 120)
	return s
}

func flat(int) float64 { return 1 }

// DrawFlatStartup is DrawStartup with no change of the load. So the twin starts no pod, and has no runaway of its own to flatter the guard.
func DrawFlatStartup(seed uint64) Scenario {
	s := DrawStartup(seed)
	s.LoadName, s.Load = "flat", flat
	return s
}

// DrawWarmup is DrawStartup with the annotation, set a little longer than the pods take.
func DrawWarmup(seed uint64) Scenario {
	s := DrawStartup(seed)
	s.Warmup = s.BurnAfter + 15
	return s
}

// DrawDoubling returns a rollout after which the load doubles within two minutes. In half of them the pods are those of DrawStartup.
func DrawDoubling(seed uint64) (s Scenario) {
	var at int
	d := dice{rand.New(rand.NewPCG(seed, 2))}
	for rolledOut := -1; rolledOut < 0 || at > s.End/2; seed = d.Uint64() {
		s = pick(d, DrawStartup(seed), draw(seed, isCPU))
		s.LoadName, s.Load = "doubling", flat
		rolledOut = slices.IndexFunc(Ideal(s, Twin(s)), func(m Moment) bool { return !m.Rolling })
		at = rolledOut*s.Step + d.seconds(0, 120)
	}
	s.Load = func(now int) float64 {
		if now < at {
			return 1
		}
		return 2
	}
	return s
}
