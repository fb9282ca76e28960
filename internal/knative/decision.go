package knative

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/knative/serving"
	"scalebridge.dev/scalebridge/internal/kube/pods"
)

const (
	// A write that Knative undoes is repeated after firstBackoff, then after twice as long each time.
	firstBackoff   = 10 * time.Second
	longestBackoff = 10 * time.Minute

	// Only Revisions and pods are watched. The rest is read again after these.
	reachabilityPoll = 5 * time.Second
	exemptionPoll    = time.Minute
)

// facts are what is known of one Revision.
type facts struct {
	// labelled is about its namespace, and exempt about the Revision, its Deployment and its HPA.
	labelled, exempt bool
	// reserve says that no Route names it, for traffic or for a tag. reservedAt is zero if it is not known.
	reserve    bool
	reservedAt time.Time
	window     time.Duration
	// successor is a newer Revision of the same Configuration that is Ready, if there is one.
	successor   string
	unreachable bool
	// keepsOnePod is set if Knative does not scale it to zero.
	keepsOnePod bool
	replicas    int32
	pods        []corev1.Pod
	// record is nil unless the count is, or was about to be, of our making.
	record *record
}

type action string

const (
	// retire writes 0, and restore 1.
	retire  action = "Retired"
	restore action = "Restored"
	// forget deletes the record.
	forget action = "Forgotten"
)

// A decision is an action with its reason, or else a time after which to look again, or neither.
type decision struct {
	action action
	why    string
	after  time.Duration
}

func decide(now time.Time, f facts) decision {
	var why string
	switch {
	case !f.reserve:
		why = "a Route names it again"
	case !f.labelled:
		why = "its namespace is no longer labelled"
	case f.exempt:
		why = "it is exempt"
	default:
		return decideRetirement(now, f)
	}
	if f.record != nil {
		return decideRestoration(now, f, why)
	}
	if f.reserve && f.labelled {
		return decision{after: exemptionPoll}
	}
	return decision{}
}

// decideRestoration keeps the record until the count has stood for a while: an autoscaler that was
// about to write 0 may still do so.
func decideRestoration(now time.Time, f facts, why string) decision {
	if f.replicas == 0 {
		if wait := f.record.backoff(now, restore); wait > 0 {
			return decision{after: wait}
		}
		return decision{action: restore, why: why}
	}
	if wait := f.record.At.Add(firstBackoff).Sub(now); f.record.Action == restore && wait > 0 {
		return decision{after: wait}
	}
	return decision{action: forget}
}

func decideRetirement(now time.Time, f facts) decision {
	if f.replicas == 0 {
		return decision{}
	}
	var failure string
	var wait time.Duration
	for i := range f.pods {
		switch pod := &f.pods[i]; {
		case !pods.Live(pod):
		case pods.Ready(pod) && f.record != nil:
			return decision{action: forget}
		case pods.Ready(pod):
			return decision{}
		default:
			failure, wait = failureOf(pod, f.window), max(wait, serving.StartupLeft(now, pod, f.window))
		}
	}
	if failure == "" || f.successor == "" || f.reservedAt.IsZero() {
		return decision{}
	}
	// Inside the stable window Knative's autoscaler would write the count back.
	if wait = max(wait, f.reservedAt.Add(f.window).Sub(now), f.record.backoff(now, retire)); wait > 0 {
		return decision{after: wait}
	}
	if f.keepsOnePod && f.replicas == 1 {
		// Knative would start another at once, and for ever. Its configuration is not watched.
		return decision{after: exemptionPoll}
	}
	if !f.unreachable {
		return decision{after: reachabilityPoll}
	}
	return decision{action: retire, why: fmt.Sprintf("%s has superseded it, no Route names it, and none of its pods is ready: %s", f.successor, failure)}
}

// failureOf says what is wrong with a pod that is not ready, once its start-up is over.
func failureOf(pod *corev1.Pod, window time.Duration) string {
	if failure := pods.FailureOf(pod); failure.Reason != "" {
		return fmt.Sprintf("container %s of %s is in %s", failure.Container, pod.Name, failure.Reason)
	}
	return fmt.Sprintf("%s has not been ready for over %s", pod.Name, window)
}

// backoff is how long an action has to wait, having been taken and undone.
func (r *record) backoff(now time.Time, a action) time.Duration {
	if r == nil || r.Action != a || r.Writes <= 0 {
		return 0
	}
	return r.At.Add(min(firstBackoff<<min(r.Writes-1, 16), longestBackoff)).Sub(now)
}

// wrote counts a write.
func (r *record) wrote(now time.Time, a action) {
	if r.Action != a {
		r.Action, r.Writes = a, 0
	}
	r.Writes, r.At = r.Writes+1, now
}
