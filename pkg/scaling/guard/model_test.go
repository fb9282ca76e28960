package guard_test

import (
	"math"
	"slices"
)

// This file is a model of the HorizontalPodAutoscaler. It shares no code and no types with the
// package, and works on plain numbers.

type podState int

const (
	serving     podState = iota
	unsampled            // running, but the metrics API does not know it yet
	pending              // may have a stray sample
	starting             // running and sampled, but has never been ready
	terminating          // still ready and sampled
	failed
	podStates
)

type formula int

const (
	byUtilization formula = iota
	byPodAverage
	byValue
	byTotalAverage
)

type modelMetric struct {
	formula     formula
	cpu, memory bool
	target      int64   // in whole units
	usage       []int64 // per pod, in thousandths
	total       int64   // in thousandths
}

func (m modelMetric) shared() bool { return !m.memory && m.formula != byValue }

type modelHPA struct {
	spec, status int32
	pods         []podState
	requests     []int64 // per pod, in thousandths
	down, up     float64
}

func (h modelHPA) tolerates(ratio float64) bool { return 1-h.down <= ratio && ratio <= 1+h.up }

// propose returns the HPA's count for one metric, or false where the HPA fails to compute one.
func (h modelHPA) propose(m modelMetric) (int32, bool) {
	switch m.formula {
	case byValue:
		ratio := float64(m.total) / float64(m.target*unit)
		if h.spec == 0 {
			return int32(math.Ceil(ratio)), true
		}
		if h.tolerates(ratio) {
			return h.spec, true
		}
		ready := 0.0
		for _, state := range h.pods {
			if state == serving || state == unsampled || state == terminating {
				ready++
			}
		}
		return int32(math.Ceil(ratio * ready)), true
	case byTotalAverage:
		if h.tolerates(float64(m.total) / (float64(m.target*unit) * float64(h.status))) {
			return h.status, true
		}
		return int32(math.Ceil(float64(m.total) / float64(m.target*unit))), true
	default:
		return h.proposeOverPods(m)
	}
}

func (h modelHPA) proposeOverPods(m modelMetric) (int32, bool) {
	var used, requested, n int64
	add := func(pod int, usage int64) { used, requested, n = used+usage, requested+h.requests[pod], n+1 }
	ratio := func() float64 {
		if m.formula == byUtilization {
			return float64(used*100/requested) / float64(m.target)
		}
		return float64(used/n) / float64(m.target*unit)
	}
	var missing, unready []int
	for pod, state := range h.pods {
		switch {
		case state == unsampled:
			missing = append(missing, pod)
		case state == pending, state == starting && m.cpu:
			unready = append(unready, pod)
		case state == serving, state == starting:
			add(pod, m.usage[pod])
		}
	}
	if n == 0 {
		return 0, false
	}
	first := ratio()
	if len(missing) == 0 && (len(unready) == 0 || first <= 1) {
		if h.tolerates(first) {
			return h.spec, true
		}
		return int32(math.Ceil(first * float64(n))), true
	}
	for _, pod := range slices.Concat(missing, unready) {
		switch {
		case first > 1:
			add(pod, 0)
		case first == 1 || h.pods[pod] != unsampled:
		case m.formula == byUtilization:
			add(pod, h.requests[pod]*max(100, m.target)/100)
		default:
			add(pod, m.target*unit)
		}
	}
	second := ratio()
	count := int32(math.Ceil(second * float64(n)))
	reversed := (first-1)*(second-1) < 0
	contrary := (second < 1 && count > h.spec) || (second > 1 && count < h.spec)
	if h.tolerates(second) || reversed || contrary {
		return h.spec, true
	}
	return count, true
}

// modelMemory is the HPA's stabilisation, with one recommendation for each poll.
type modelMemory struct {
	behavior bool
	polls    int // the length of the downscale window
	recent   []int32
}

func (m *modelMemory) desire(current, recommended, maxReplicas int32) int32 {
	m.recent = append(m.recent, recommended)
	highest := slices.Max(m.recent[max(0, len(m.recent)-m.polls):])
	if m.behavior {
		// An old peak only holds the count.
		return min(max(recommended, min(current, highest)), max(2*current, current+4), maxReplicas)
	}
	return min(highest, max(2*current, 4), maxReplicas)
}
