// Package hpa is a model of the HorizontalPodAutoscaler. It works on plain numbers, and shares no
// code with the guard, so that each can check the other.
package hpa

import (
	"math"
	"slices"
)

const unit = 1000

// PodState is what the HPA knows of a pod.
type PodState int

// The states of a pod.
const (
	Serving     PodState = iota
	Unsampled            // ready, but the metrics API does not know it yet
	Pending              // may have a stray sample
	Starting             // running and sampled, but has never been ready
	Terminating          // still ready and sampled
	Failed
	Booting   // running, but neither ready nor sampled
	JustReady // ready, with a sample that began before it was
)

// Formula is a way to turn a metric into a count.
type Formula int

// The formulas: two for metrics of pods, and two for Object and External metrics.
const (
	ByUtilization Formula = iota
	ByPodAverage
	ByValue
	ByTotalAverage
)

// Metric is one reading of a metric, with its target.
type Metric struct {
	Formula     Formula
	CPU, Memory bool
	Target      int64   // in whole units
	Usage       []int64 // per pod, in thousandths
	Total       int64   // in thousandths
}

// View is a workload as the HPA sees it at one poll.
type View struct {
	Spec, Status int32
	Pods         []PodState
	Requests     []int64 // per pod, in thousandths
	Down, Up     float64 // the tolerances
}

func (h View) tolerates(ratio float64) bool { return 1-h.Down <= ratio && ratio <= 1+h.Up }

// Propose returns the HPA's count for one metric, or false where the HPA fails to compute one.
func (h View) Propose(m Metric) (int32, bool) {
	switch m.Formula {
	case ByValue:
		ratio := float64(m.Total) / float64(m.Target*unit)
		if h.Spec == 0 {
			return int32(math.Ceil(ratio)), true
		}
		if h.tolerates(ratio) {
			return h.Spec, true
		}
		ready := 0.0
		for _, state := range h.Pods {
			if state == Serving || state == Unsampled || state == Terminating || state == JustReady {
				ready++
			}
		}
		return int32(math.Ceil(ratio * ready)), true
	case ByTotalAverage:
		if h.tolerates(float64(m.Total) / (float64(m.Target*unit) * float64(h.Status))) {
			return h.Status, true
		}
		return int32(math.Ceil(float64(m.Total) / float64(m.Target*unit))), true
	default:
		return h.proposeOverPods(m)
	}
}

func (h View) proposeOverPods(m Metric) (int32, bool) {
	var used, requested, n int64
	add := func(pod int, usage int64) { used, requested, n = used+usage, requested+h.Requests[pod], n+1 }
	ratio := func() float64 {
		if m.Formula == ByUtilization {
			return float64(used*100/requested) / float64(m.Target)
		}
		return float64(used/n) / float64(m.Target*unit)
	}
	var missing, unready []int
	for pod, state := range h.Pods {
		switch {
		case state == Unsampled, state == Booting:
			missing = append(missing, pod)
		case state == Pending, m.CPU && (state == Starting || state == JustReady):
			unready = append(unready, pod)
		case state == Serving, state == Starting, state == JustReady:
			add(pod, m.Usage[pod])
		}
	}
	if n == 0 {
		return 0, false
	}
	first := ratio()
	if len(missing) == 0 && (len(unready) == 0 || first <= 1) {
		if h.tolerates(first) {
			return h.Spec, true
		}
		return int32(math.Ceil(first * float64(n))), true
	}
	for _, pod := range slices.Concat(missing, unready) {
		switch {
		case first > 1:
			add(pod, 0)
		case first == 1 || !slices.Contains(missing, pod):
		case m.Formula == ByUtilization:
			add(pod, h.Requests[pod]*max(100, m.Target)/100)
		default:
			add(pod, m.Target*unit)
		}
	}
	second := ratio()
	count := int32(math.Ceil(second * float64(n)))
	reversed := (first-1)*(second-1) < 0
	contrary := (second < 1 && count > h.Spec) || (second > 1 && count < h.Spec)
	if h.tolerates(second) || reversed || contrary {
		return h.Spec, true
	}
	return count, true
}
