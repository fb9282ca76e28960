// Package simulator closes the loop between a model of the HorizontalPodAutoscaler (package hpa)
// and a model of a workload in a rollout. A seed gives a scenario, and a scenario gives a trace. Times are in seconds.
//
// The server's own pipeline goes in between in this package's tests, since only a test can have a fake clock.
package simulator

import (
	"math"

	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

// tolerance is the HPA's default.
const tolerance = 0.1

// Source is the type of a metric.
type Source int

// The sources. CPU and Memory are in percent of the request.
const (
	CPU Source = iota
	Memory
	Pods
	// ExternalValue reads what a request meets, as a latency does: the pods' values, weighted by their traffic.
	ExternalValue
	// ExternalAverage reads the Total, as the length of a queue does.
	ExternalAverage
)

// Metric is Each in every running pod, plus the pod's share of Total times the load.
type Metric struct {
	Source      Source
	Target      int64
	Each, Total float64
}

// Strategy is a way to replace pods.
type Strategy int

// The strategies.
const (
	None Strategy = iota
	// Rolling is a Deployment's rolling update.
	Rolling
	// Routed gives the new revision each of Weights in turn, of the traffic and of the count.
	Routed
	// Ordered replaces one pod at a time, as a StatefulSet does.
	Ordered
)

// Fault is what is wrong with the pods of the new revision.
type Fault int

// The faults.
const (
	Healthy Fault = iota
	NeverReady
	NeverScheduled
	// NeverMeasured pods are not ready either.
	NeverMeasured
)

// Rollout replaces the old revision with the new.
type Rollout struct {
	Strategy Strategy
	Start    int
	// A rolling update with a Fault is undone after Pause.
	Fault Fault
	// Pause is otherwise the minReadySeconds of a rolling update, or the length of a routed step.
	Pause int
	// Surge is in percent, and Unavailable in pods.
	Surge, Unavailable int
	// Weights are in percent. ShrinkStable leaves the old revision only the pods for its traffic.
	Weights      []int
	ShrinkStable bool
	// Preview runs all new pods for a Pause before they get traffic.
	Preview bool
}

// Clocks are the timings of a cluster. All are multiples of Step.
type Clocks struct {
	Step, End         int
	Period, FirstPoll int
	// Scrape is the length of a sample, and the time between two.
	Scrape int
	// CPUInitialization is for how long the HPA sets aside the CPU of a pod that is starting.
	CPUInitialization int
	// A pod is Pending for Pull, unready for Startup more, and terminates for Grace.
	Pull, Startup, Grace int
}

// Scenario is a workload at rest, and what happens to it.
type Scenario struct {
	// ShapeName, MetricsName and LoadName sort it into classes.
	ShapeName, MetricsName, LoadName string

	Clocks
	Replicas int32
	HPA      hpa.Controller
	Metrics  []Metric
	Rollout  Rollout
	// Load multiplies the Total of every metric.
	Load func(now int) float64
	// Burn is the CPU that a pod uses to start, until BurnAfter has passed since it turned ready.
	Burn      float64
	BurnAfter int

	// InPlace guards the workload by its namespace's label, and not behind a ScaleTarget.
	InPlace bool
	// Warmup and Raises are the namespace's annotations, and ReadDelay is how long the server waits for a metric.
	Warmup    int
	Raises    bool
	ReadDelay int
}

// needed returns the fewest replicas that keep every metric on target with no rollout. A metric that
// ignores the load needs the count at which it leaves an undisturbed HPA.
func (s Scenario) needed(now int) int32 {
	count := s.HPA.Min
	for _, m := range s.Metrics {
		n := int32(math.Ceil(m.Total * s.Load(now) / (float64(m.Target) - m.Each)))
		if ratio := m.Each / float64(m.Target); m.Total == 0 {
			for n = s.Replicas; ratio < 1-tolerance && ratio*float64(n) <= float64(n-1); {
				n--
			}
		}
		count = max(count, n)
	}
	return min(count, s.HPA.Max)
}
