package rules

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Phase says where a workload stands in relation to its latest rollout.
type Phase int

const (
	// Steady means that there is no rollout, and that the window of the last one has closed.
	Steady Phase = iota
	// Rolling means that a rollout is in progress.
	Rolling
	// Settling means that the rollout is over, but that an HPA may still replay what it
	// recommended while the extra pods existed.
	Settling
	// Starting means that the rollout is over, but that pods of it are young.
	Starting
)

// PhaseAt returns the phase of a workload. rolling is what its pods show now, stored is its
// status.rollout, and window is how long the guard outlasts a rollout.
func PhaseAt(now time.Time, rolling bool, stored *scalebridgev1.RolloutWindow, window time.Duration) Phase {
	switch {
	case rolling:
		return Rolling
	case stored == nil:
		return Steady
	case stored.InProgress:
		// The end has not been recorded yet, so the window has not even begun to run.
		return Settling
	case stored.EndTime != nil && now.Before(stored.EndTime.Add(window)):
		return Settling
	default:
		return Steady
	}
}

// NextWindow returns the status.rollout that follows stored, given what the pods show now. It
// returns stored itself unless a rollout has started or ended.
func NextWindow(now time.Time, rolling bool, stored *scalebridgev1.RolloutWindow) *scalebridgev1.RolloutWindow {
	switch recorded := stored != nil && stored.InProgress; {
	case rolling == recorded:
		return stored
	case rolling:
		next := ptr.Deref(stored, scalebridgev1.RolloutWindow{})
		next.InProgress, next.EndTime = true, nil
		return &next
	default:
		// The API keeps whole seconds. Rounding up means that storage never shortens the window.
		end := metav1.NewTime(now.Add(time.Second - 1).Truncate(time.Second))
		next := *stored
		next.InProgress, next.EndTime = false, &end
		return &next
	}
}

// ReportedReplicas returns the status.replicas of a Scale whose workload has observed replicas.
//
// For an AverageValue metric within its tolerance, the HPA copies status.replicas into the spec,
// which would turn every surge pod into a replica.
func ReportedReplicas(mode scalebridgev1.RolloutGuardMode, rolling bool, replicas, observed int32) int32 {
	if rolling && mode == scalebridgev1.RolloutGuardEnabled {
		return min(replicas, observed)
	}
	return observed
}
