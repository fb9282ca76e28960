// Package rollout chooses the next step of a DeploymentConfig's rollout. It keeps no memory: all
// that it needs later is in the revisions that it returns, so a controller can stop anywhere.
package rollout

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// Stage is a part of a rollout. A rollout passes through those that apply to it, in this order.
type Stage string

const (
	// Pre runs the pre hook.
	Pre Stage = "pre"
	// Drain removes all old pods, for the Recreate strategy.
	Drain Stage = "drain"
	// Mid runs the mid hook, for the Recreate strategy.
	Mid Stage = "mid"
	// Replace brings up the new pods and removes what is left of the old ones.
	Replace Stage = "replace"
	// Post runs the post hook.
	Post Stage = "post"
)

// Config is what a config's spec asks of a rollout.
type Config struct {
	Replicas               int32
	Paused, Test, Recreate bool
	// MaxSurge and MaxUnavailable count for the Rolling strategy only.
	MaxSurge, MaxUnavailable intstr.IntOrString
	// Timeout is how long a rollout may go without progress. HookDeadline replaces it while a hook runs.
	Timeout, HookDeadline time.Duration
	// Hooks holds the failure policy of each hook there is.
	Hooks map[Stage]appsv1.LifecycleHookFailurePolicy
	// HistoryLimit is the number of old revisions to keep; nil keeps all.
	HistoryLimit *int32
}

// Slack resolves MaxSurge and MaxUnavailable. Where both round to zero, one pod may be unavailable,
// or nothing could move.
func (c *Config) Slack() (surge, unavailable int32) {
	if c.Recreate {
		return 0, 0
	}
	up, _ := intstr.GetScaledValueFromIntOrPercent(&c.MaxSurge, int(c.Replicas), true)
	down, _ := intstr.GetScaledValueFromIntOrPercent(&c.MaxUnavailable, int(c.Replicas), false)
	if up == 0 && down == 0 {
		down = 1
	}
	return int32(min(up, int(c.Replicas), math.MaxInt32-int(c.Replicas))), int32(min(down, int(c.Replicas)))
}

// Revision is one ReplicationController.
type Revision struct {
	Number int64

	// Next can change these, and the caller stores them.
	Replicas  int32
	Phase     appsv1.RevisionPhase
	Reason    string
	Cancelled bool
	Healthy   bool
	Progress  Progress

	// Pods, Ready and Available leave out terminating pods. Observed says that they were counted
	// after Replicas last changed.
	Pods, Ready, Available int32
	Observed               bool
	// Lingering says that a pod may still be running, terminating or not. Only Recreate reads it.
	Lingering bool
}

// Finished reports whether the revision's rollout is over, one way or the other.
func (r *Revision) Finished() bool {
	return r.Phase == appsv1.RevisionComplete || r.Phase == appsv1.RevisionFailed
}

// idle reports whether the revision has no pod and is getting none.
func (r *Revision) idle() bool { return r.Observed && r.Replicas == 0 && r.Pods == 0 }

// settled reports whether Replicas is an upper limit of the pods, and the counts can be trusted.
func (r *Revision) settled() bool { return r.Observed && r.Pods <= r.Replicas }

func (r *Revision) available() int32 { return min(r.Available, r.Replicas) }

// Progress is the record of a rollout that is not complete. It is stored as JSON.
type Progress struct {
	Stage Stage `json:"stage,omitempty"`
	// Since is when the stage began or last advanced.
	Since time.Time `json:"since,omitzero"`
	// Available is the most pods of the revision that were available at once.
	Available int32 `json:"available,omitempty"`
	// Replicas is the config's count that the revisions were last sized for.
	Replicas int32 `json:"replicas,omitempty"`
	// HookStarted says that the stage's hook pod was seen, so that its absence is no reason to run it again.
	HookStarted bool `json:"hookStarted,omitempty"`
	// HooksDone succeeded or were ignored. They outlast a retry.
	HooksDone []Stage `json:"hooksDone,omitempty"`
	// Held is set while the config is paused.
	Held *Mix `json:"held,omitempty"`
}

// Mix is the number of new and of old pods at the moment of a pause. Every scaling during the
// pause starts from it, so that rounding errors do not add up.
type Mix struct {
	New int32 `json:"new"`
	Old int32 `json:"old"`
}

// HookPod is the pod of a hook.
type HookPod struct {
	Succeeded, Failed bool
	Created           time.Time
	// Trouble says why the pod does not start, or how it failed. It can be empty.
	Trouble string
}

// State is all that a step depends on.
type State struct {
	Config
	// Revisions are in ascending order.
	Revisions []Revision
	// HookPods are those of the newest revision. Until it has finished, a missing one must be known not to exist.
	HookPods map[Stage]HookPod
	Now      time.Time
}

// Step is what to do next: delete StopHooks, store Revisions, create StartHook, delete Prune.
// It is safe to stop anywhere in between.
type Step struct {
	// Revisions are the State's, as they should be.
	Revisions []Revision
	StopHooks []Stage
	StartHook Stage
	// Prune holds the numbers of the revisions beyond the history limit.
	Prune []int64
	// Recheck is when time alone can change the answer, or zero.
	Recheck time.Time
}
