package fleet

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/scalein/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

const (
	tick      = 100 * time.Millisecond
	hpaPeriod = 15 * time.Second
	// gracePeriod is a pod's default. A worker that is told to stop finishes its job if it can.
	gracePeriod = 30 * time.Second
	// A worker uses so many thousandths of a core.
	workingCPU, idleCPU = 1000, 10
)

type job struct{ arrival, length time.Duration }

// setup is what stands between the HPA and a Deployment of queue workers.
type setup struct {
	name     string
	labelled bool
	// declares has a worker say that it is busy, and heedsMark has it then leave the job if it finds itself marked.
	declares, heedsMark bool
	// scrape, if set, is the period of metrics-server, whose values then tell which pods are busy.
	scrape time.Duration
}

type outcome struct {
	jobs, killed                      int
	podSeconds, skewSeconds, duration float64
	// queueSeconds is how long the jobs have waited for a worker, in all.
	queueSeconds float64
}

func (o *outcome) add(other outcome) {
	o.jobs, o.killed, o.podSeconds = o.jobs+other.jobs, o.killed+other.killed, o.podSeconds+other.podSeconds
	o.skewSeconds, o.duration, o.queueSeconds = o.skewSeconds+other.skewSeconds, o.duration+other.duration, o.queueSeconds+other.queueSeconds
}

// point is a reading of a pod's counter of CPU time.
type point struct {
	at   time.Time
	used float64
}

type worker struct {
	name string
	job  *job
	// ends is when the job does, or did. killAt is set once the pod is deleted.
	ends, killAt time.Time
	used         float64
	// The kubelet reads the counter every 10 to 15 seconds, and metrics-server keeps the last two readings that it has scraped.
	read        point
	nextReading time.Time
	scraped     [2]point
}

// queue is the workers of one run, and their jobs. The one that has waited longest gets the next.
type queue struct {
	*Fleet
	setup
	outcome
	random  *rand.Rand
	waiting []job

	mu      sync.Mutex
	workers []*worker
}

// A gauge is the External metric of an HPA, which wants a worker for every 0.7 jobs of it.
type gauge func(*queue) int

// backlog misses the jobs that run, so the HPA asks for a decrease while every worker is busy.
func (q *queue) backlog() int { return len(q.waiting) }

// work runs jobs, which are in order of arrival.
func work(t *testing.T, s setup, metric gauge, jobs []job, seed uint64) (result outcome) {
	synctest.Test(t, func(t *testing.T) {
		q := &queue{setup: s, random: rand.New(rand.NewPCG(seed, 1))}
		config := Config{Replicas: 10, Startup: 10 * time.Second, Seed: seed, Read: q.read}
		config.HPA.Metrics = []autoscalingv2.MetricSpec{{External: &autoscalingv2.ExternalMetricSource{}}}
		if s.labelled {
			config.Label = scalebridgev1.LabelEnabled
		}
		if s.scrape > 0 {
			config.Annotations = map[string]string{scalebridgev1.BusyAboveAnnotation: "cpu=100m"}
		}
		q.Fleet = New(t, config)
		server, autoscaler := q.StartServer(), &hpa.Controller{Min: 1, Max: 200, Window: 300}
		// Nothing ties the HPA's period to metrics-server's.
		scrapeAt := upTo(q.random, max(s.scrape, tick)).Truncate(tick)
		q.jobs = len(jobs)
		for now := time.Duration(0); len(jobs) > 0 || q.load() > 0; now += tick {
			for ; len(jobs) > 0 && jobs[0].arrival <= now; jobs = jobs[1:] {
				q.waiting = append(q.waiting, jobs[0])
			}
			if now%time.Second == 0 {
				q.followPods()
			}
			q.step(s.scrape > 0 && now%s.scrape == scrapeAt)
			if now%hpaPeriod == 0 {
				view := hpa.View{Spec: q.Replicas(), Status: int32(len(q.Pods())), Down: 0.1, Up: 0.1}
				server.Poll(autoscaler.Poll(int(now.Seconds()), view, []hpa.Metric{{Formula: hpa.ByTotalAverage, Target: 7, Total: 10000 * int64(metric(q))}}))
				scrapeAt = (scrapeAt + tick) % max(s.scrape, tick)
			}
			time.Sleep(tick)
			synctest.Wait()
		}
		result = q.outcome
	})
	return result
}

func (q *queue) load() int {
	load := len(q.waiting)
	for _, w := range q.workers {
		if w.job != nil {
			load++
		}
	}
	return load
}

// followPods starts a worker in each pod that has turned ready, and measures one second.
func (q *queue) followPods() {
	q.mu.Lock()
	defer q.mu.Unlock()
	inZone := map[string]int{"a": 0, "b": 0, "c": 0}
	for _, pod := range q.Pods() {
		inZone[ZoneOf(pod.Spec.NodeName)]++
		if q.podSeconds++; pod.Status.Phase == corev1.PodRunning && !slices.ContainsFunc(q.workers, func(w *worker) bool { return w.name == pod.Name }) {
			q.workers = append(q.workers, &worker{name: pod.Name, ends: time.Now(), nextReading: time.Now()})
		}
	}
	for _, w := range q.workers {
		if !w.killAt.IsZero() {
			q.podSeconds++
		}
	}
	counts := slices.Collect(maps.Values(inZone))
	q.duration, q.skewSeconds, q.queueSeconds = q.duration+1, q.skewSeconds+float64(slices.Max(counts)-slices.Min(counts)), q.queueSeconds+float64(len(q.waiting))
}

func (q *queue) step(scrape bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	var idle []*worker
	q.workers = slices.DeleteFunc(q.workers, func(w *worker) bool {
		if q.scrape > 0 {
			q.measure(w, now, scrape)
		}
		if w.killAt.IsZero() && q.Pod(w.name) == nil {
			w.killAt = now.Add(gracePeriod)
		}
		if w.job != nil && !now.Before(w.ends) {
			w.job = nil
			q.declare(w, "false")
		}
		switch {
		case w.killAt.IsZero() && w.job == nil:
			idle = append(idle, w)
		case w.job != nil && !w.killAt.IsZero() && !now.Before(w.killAt):
			// The job is done again from its start.
			q.killed, q.waiting = q.killed+1, slices.Insert(q.waiting, 0, *w.job)
			return true
		}
		return !w.killAt.IsZero() && w.job == nil
	})
	if len(q.waiting) == 0 {
		return
	}
	slices.SortStableFunc(idle, func(a, b *worker) int { return a.ends.Compare(b.ends) })
	for _, w := range idle {
		if len(q.waiting) > 0 && q.accepts(w) {
			w.job, w.ends, q.waiting = new(q.waiting[0]), now.Add(q.waiting[0].length), q.waiting[1:]
		}
	}
}

// accepts follows the manual's worker, which goes by the pod as its own patch returns it.
func (q *queue) accepts(w *worker) bool {
	pod := q.declare(w, "true")
	if !q.heedsMark {
		return true
	}
	if pod != nil {
		if _, marked := rules.MarkOn(pod); !marked {
			return true
		}
	}
	q.declare(w, "false")
	w.ends = time.Now()
	return false
}

func (q *queue) declare(w *worker, busy string) *corev1.Pod {
	if !q.declares {
		return nil
	}
	return q.Annotate(w.name, scalebridgev1.BusyAnnotation, busy)
}

func (q *queue) measure(w *worker, now time.Time, scrape bool) {
	if w.used += idleCPU * tick.Seconds(); w.job != nil {
		w.used += (workingCPU - idleCPU) * tick.Seconds()
	}
	if !now.Before(w.nextReading) {
		w.read, w.nextReading = point{now, w.used}, now.Add(10*time.Second+upTo(q.random, 5*time.Second))
	}
	if scrape && w.read != w.scraped[1] {
		w.scraped = [2]point{w.scraped[1], w.read}
	}
}

// read is metrics-server.
func (q *queue) read(autoscalingv2.MetricSpec) hpametrics.Reading {
	q.mu.Lock()
	defer q.mu.Unlock()
	reading := hpametrics.Reading{Pods: map[string]int64{}, Ends: map[string]time.Time{}}
	for _, w := range q.workers {
		if first, last := w.scraped[0], w.scraped[1]; !first.at.IsZero() {
			reading.Pods[w.name], reading.Ends[w.name] = int64((last.used-first.used)/last.at.Sub(first.at).Seconds()), last.at.Truncate(time.Second)
		}
	}
	return reading
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

// jobsOf thins the arrivals in each interval to as many jobs as keep 25 workers busy in the mean. Their
// lengths are log-normal, from a fifteenth of the median to twenty times it.
func jobsOf(arrivals []int, interval, median time.Duration, seed uint64) (jobs []job) {
	const busyWorkers, spread = 25, 1.0
	random, total := rand.New(rand.NewPCG(seed, 2)), 0
	for _, n := range arrivals {
		total += n
	}
	meanLength := median.Seconds() * math.Exp(spread*spread/2)
	share := busyWorkers / meanLength * interval.Seconds() * float64(len(arrivals)) / float64(total)
	for i, n := range arrivals {
		for range n {
			if random.Float64() < share {
				length := time.Duration(float64(median) * math.Exp(spread*random.NormFloat64()))
				jobs = append(jobs, job{time.Duration(i)*interval + upTo(random, interval), min(max(length, median/15), 20*median)})
			}
		}
	}
	slices.SortFunc(jobs, func(a, b job) int { return cmp.Compare(a.arrival, b.arrival) })
	return jobs
}
