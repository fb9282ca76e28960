package simulator

import (
	"math"
	"slices"

	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

const (
	never   = math.MaxInt32
	longAgo = -3600
	// request is what every pod asks for of CPU and of memory, so that a usage is a percentage.
	request = 100
)

// The revisions.
const (
	old = iota
	updated
)

type pod struct {
	id, revision                     int
	created, running, ready, deleted int
	// used adds up each metric since the last scrape, and sample is nil until a scrape has covered the pod.
	used   []float64
	sample []int64
}

func (p *pod) live() bool          { return p.deleted == never }
func (p *pod) serves(now int) bool { return p.live() && p.ready <= now }

// world is the workload, its pods and their metrics.
type world struct {
	Scenario
	now   int
	count int32
	pods  []*pod
	made  int
	progress

	// scraped is when the samples end, and external holds those that belong to no pod.
	scraped  int
	external []int64
}

func newWorld(s Scenario) *world {
	w := &world{Scenario: s, now: -s.Step, count: s.Replicas, external: make([]int64, len(s.Metrics))}
	w.scaledFor = s.Replicas
	w.resize(old, int(s.Replicas))
	for _, p := range w.pods {
		p.created, p.running, p.ready = longAgo, longAgo, longAgo
	}
	for w.now = -s.Scrape; w.now < 0; w.now += s.Step {
		w.work()
	}
	return w
}

// size counts the live pods of a revision, and those of them that have been ready for some time.
func (w *world) size(revision, readyFor int) (live, ready int) {
	for _, p := range w.pods {
		if p.revision == revision && p.live() {
			live++
			if p.ready <= w.now-readyFor {
				ready++
			}
		}
	}
	return live, ready
}

// resize is a ReplicaSet: it removes the youngest pods first.
func (w *world) resize(revision, want int) {
	have, _ := w.size(revision, 0)
	for ; have < want; have++ {
		p := &pod{id: w.made, revision: revision, created: w.now, running: w.now + w.Pull, ready: w.now + w.Pull + w.Startup, deleted: never}
		if revision == updated && w.Rollout.Fault != Healthy {
			p.ready = never
			if w.Rollout.Fault == NeverScheduled {
				p.running = never
			}
		}
		p.used = make([]float64, len(w.Metrics))
		w.pods, w.made = append(w.pods, p), w.made+1
	}
	for i := len(w.pods) - 1; have > want; i-- {
		if p := w.pods[i]; p.revision == revision && p.live() {
			if p.deleted, have = w.now, have-1; p.ready > w.now {
				p.ready = never
			}
		}
	}
}

func (w *world) reap() {
	w.pods = slices.DeleteFunc(w.pods, func(p *pod) bool { return !p.live() && (p.running > p.deleted || w.now-p.deleted >= w.Grace) })
}

// observed is status.replicas.
func (w *world) observed() int32 {
	if w.Rollout.Strategy == Ordered {
		return int32(len(w.pods))
	}
	a, _ := w.size(old, 0)
	b, _ := w.size(updated, 0)
	return int32(a + b)
}

// work serves the load for one step. It returns the highest ratio of a metric to its target in a
// pod that serves, as it truly is: without lag or the cost of starting. It also counts those pods.
func (w *world) work() (busiest float64, serving int) {
	_, olds := w.size(old, 0)
	_, news := w.size(updated, 0)
	serving = olds + news
	share := [2]float64{1 / float64(max(serving, 1)), 1 / float64(max(serving, 1))}
	if w.Rollout.Strategy == Routed && olds > 0 && news > 0 {
		share = [2]float64{float64(100-w.weight) / 100 / float64(olds), float64(w.weight) / 100 / float64(news)}
	}
	load, end := w.Load(w.now), w.now+w.Step
	scrape := end%w.Scrape == 0
	for i, m := range w.Metrics {
		var met float64
		for _, p := range w.pods {
			value := m.Each
			if p.serves(w.now) {
				value += share[p.revision] * m.Total * load
				met += share[p.revision] * value
				// The HPA reads whole percents, and so is at rest with a fraction more than its tolerance.
				if m.Source <= Memory {
					busiest = max(busiest, math.Floor(value)/float64(m.Target))
				} else if m.Source == Pods {
					busiest = max(busiest, value/float64(m.Target))
				}
			}
			// A pod that never turns ready has done with starting as soon as the others.
			if m.Source == CPU && w.now < p.running+w.Startup+w.BurnAfter {
				value += w.Burn
			}
			// A pod's sample is a mean over time, and an external one is of its last moment.
			p.used[i] += value * float64(w.Step) / float64(w.Scrape)
		}
		reads := met
		if m.Source == ExternalAverage {
			reads, met = m.Total*load, m.Total*load/float64(max(serving, 1))
		}
		if m.Source >= ExternalValue {
			busiest = max(busiest, met/float64(m.Target))
		}
		if scrape {
			w.external[i] = milli(reads)
		}
	}
	if scrape {
		w.scrape(end)
	}
	return busiest, serving
}

func milli(value float64) int64 { return int64(value*1000 + 1e-6) }

func (w *world) scrape(end int) {
	w.scraped = end
	for _, p := range w.pods {
		if p.running <= end-w.Scrape && (p.revision == old || w.Rollout.Fault != NeverMeasured) {
			p.sample = p.sample[:0]
			for _, used := range p.used {
				p.sample = append(p.sample, milli(used))
			}
		}
		clear(p.used)
	}
}

func (w *world) stateOf(p *pod) hpa.PodState {
	ready := p.ready <= w.now
	switch {
	case !p.live() && ready:
		return hpa.Terminating
	case !p.live():
		return hpa.Failed // The HPA ignores both alike.
	case p.running > w.now:
		return hpa.Pending
	case p.sample == nil && ready:
		return hpa.Unsampled
	case p.sample == nil:
		return hpa.Booting
	case !ready:
		return hpa.Starting
	case w.now-p.running < w.CPUInitialization && w.scraped-w.Scrape < p.ready:
		return hpa.JustReady
	default:
		return hpa.Serving
	}
}

// view returns what the HPA reads at a poll.
func (w *world) view(status int32) (hpa.View, []hpa.Metric) {
	v := hpa.View{Spec: w.count, Status: status, Down: tolerance, Up: tolerance, Requests: slices.Repeat([]int64{milli(request)}, len(w.pods))}
	for _, p := range w.pods {
		v.Pods = append(v.Pods, w.stateOf(p))
	}
	formulas := [...]hpa.Formula{CPU: hpa.ByUtilization, Memory: hpa.ByUtilization, Pods: hpa.ByPodAverage, ExternalValue: hpa.ByValue, ExternalAverage: hpa.ByTotalAverage}
	metrics := make([]hpa.Metric, len(w.Metrics))
	for i, m := range w.Metrics {
		metrics[i] = hpa.Metric{Formula: formulas[m.Source], CPU: m.Source == CPU, Target: m.Target, Total: w.external[i], Usage: make([]int64, len(w.pods))}
		for j, p := range w.pods {
			if p.sample != nil {
				metrics[i].Usage[j] = p.sample[i]
			}
		}
	}
	return v, metrics
}
