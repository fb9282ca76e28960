package mapping

import (
	"math"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// InUnit returns the reading as a Scale of that unit shows it.
func (r *Reading) InUnit(unit scalebridgev1.ScaleUnit) *Reading {
	if unit != scalebridgev1.ScaleUnitPods || r.PodsPerReplica <= 1 {
		return r
	}
	inPods := func(replicas *int32) *int32 {
		if replicas == nil {
			return nil
		}
		return new(int32(min(int64(*replicas)*int64(r.PodsPerReplica), math.MaxInt32)))
	}
	pods := *r
	pods.Replicas, pods.StatusReplicas, pods.MinReplicas, pods.MaxReplicas = *inPods(&r.Replicas), inPods(r.StatusReplicas), inPods(r.MinReplicas), inPods(r.MaxReplicas)
	pods.PodsPerReplica, pods.step = 1, r.PodsPerReplica
	return &pods
}

// Step is what the reading's count changes by for one replica of the target: 1, unless it counts pods.
func (r *Reading) Step() int32 { return max(r.step, 1) }

// Stored returns what the target has to be given for a count in the reading's unit.
func (r *Reading) Stored(count int32) int32 { return divideUp(count, r.Step()) }

// Observed returns the observed count, given the number of live pods that the selector matches.
func (r *Reading) Observed(pods int32) int32 {
	if r.StatusReplicas != nil {
		return *r.StatusReplicas
	}
	return divideUp(pods, max(r.PodsPerReplica, 1))
}

func divideUp(a, b int32) int32 { return int32((int64(a) + int64(b) - 1) / int64(b)) }
