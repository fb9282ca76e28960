package hold

import (
	"context"
	"errors"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"scalebridge.dev/scalebridge/internal/hold/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

const (
	// A count that nothing vouches for is read again after unconfirmedPause, which is longer than an HPA's period.
	unconfirmedPause = 20 * time.Second
	// failurePause follows a read that may succeed next time, and absencePause one whose object or right is missing.
	failurePause, absencePause = 5 * time.Second, time.Minute
	readTimeout                = 10 * time.Second
)

var errNoSelector = errors.New("its Scale has no selector, without which no HPA scales it")

// signs are what the server's caches show of a workload. It may not watch the workload itself, so it reads the Scale when these change.
type signs struct {
	hpas int
	// polled is set if an HPA's last poll has read the Scale, and found replicas.
	polled   bool
	replicas int32
	pods     int32
}

func signsOf(hpas []*autoscalingv2.HorizontalPodAutoscaler, selected []*corev1.Pod) signs {
	s := signs{hpas: len(hpas), pods: pods.CountLive(selected)}
	for _, hpa := range hpas {
		if able := autoscalers.Condition(hpa, autoscalingv2.AbleToScale); able.Status != "" && able.Reason != "FailedGetScale" {
			s.polled, s.replicas = true, hpa.Status.CurrentReplicas
		}
	}
	return s
}

// reading is one answer to a request for a Scale.
type reading struct {
	scale *subject.Subject
	err   error
	at    time.Time
	signs signs
}

func (r reading) isMissing() bool {
	return apierrors.IsNotFound(r.err) || errors.Is(r.err, kinds.ErrNotInstalled) || errors.Is(r.err, pipeline.ErrNotScalable) || errors.Is(r.err, errNoSelector)
}

func (r reading) count(now signs) rules.Count {
	switch {
	case r.scale != nil:
		return rules.Count{Known: true, Replicas: r.scale.Replicas}
	case r.isMissing():
		return rules.Count{Err: r.err, Missing: true}
	}
	return rules.Count{Known: now.polled, Replicas: now.replicas, Err: r.err}
}

// sighting is all that is known of a workload.
type sighting struct {
	rules.Count
	// scale is nil if it could not be read, and pods unless they were asked for.
	scale *subject.Subject
	pods  []*corev1.Pod
	// expires is when to ask again, unless it is zero.
	expires time.Time
}

// expires returns when a reading is to be repeated. It is zero while the caches vouch for it.
func (r reading) expires(now signs, seesPods bool) time.Time {
	confirmed := r.scale != nil && now.polled && now.replicas == r.scale.Replicas
	switch {
	case now.pods != r.signs.pods, now != r.signs && !confirmed && !apierrors.IsForbidden(r.err):
		return r.at
	case r.isMissing(), apierrors.IsForbidden(r.err):
		return r.at.Add(absencePause)
	case r.scale == nil:
		return r.at.Add(failurePause)
	case confirmed, now.hpas == 0 && (!seesPods || r.scale.Selector != nil && now.pods == r.scale.Replicas*max(r.scale.PodsPerReplica, 1)):
		return time.Time{}
	}
	return r.at.Add(unconfirmedPause)
}

// counts reads the Scales of the workloads that holds name, and makes no request while nothing changes.
type counts struct {
	scales      ScaleReader
	autoscalers *autoscalers.Index
	pods        *pods.Cache
	interests   *pods.Interests
	// changed is told of a workload whose count is not what it was.
	changed func(autoscalers.Target)

	mu       sync.Mutex
	readings map[autoscalers.Target]reading
}

func (cs *counts) get(ctx context.Context, target autoscalers.Target, version string, seesPods bool) sighting {
	cs.mu.Lock()
	r, known := cs.readings[target]
	cs.mu.Unlock()
	now, selected := cs.look(ctx, target, r, seesPods)
	if expires := r.expires(now, seesPods); known && (expires.IsZero() || time.Now().Before(expires)) {
		if r.signs != now {
			r.signs = now
			cs.set(target, r)
		}
		return sighting{r.count(now), r.scale, selected, expires}
	}

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	last := r
	r = reading{at: time.Now(), signs: now}
	r.scale, r.err = cs.scales.Get(ctx, target.WithVersion(version), target.ObjectName)
	if r.err == nil && r.scale.Selector == nil && now.hpas > 0 {
		r.scale, r.err = nil, errNoSelector
	}
	cs.set(target, r)
	if before, after := last.count(now), r.count(now); before.Known != after.Known || before.Replicas != after.Replicas {
		cs.changed(target)
	}
	// The signs must be older than the reading. So with a selector that is new, the pods cause one more.
	now, selected = cs.look(ctx, target, r, seesPods)
	return sighting{r.count(now), r.scale, selected, r.expires(now, seesPods)}
}

func (cs *counts) look(ctx context.Context, target autoscalers.Target, r reading, seesPods bool) (signs, []*corev1.Pod) {
	var selector labels.Selector
	var selected []*corev1.Pod
	if seesPods && r.scale != nil {
		selector = r.scale.Selector
	}
	if cs.interests.Set(target.QueueKey(), selector); selector != nil {
		selected, _ = cs.pods.Select(ctx, target.Namespace, selector) // The pods are announced as they are listed.
	}
	return signsOf(cs.autoscalers.For(target), selected), selected
}

func (cs *counts) set(target autoscalers.Target, r reading) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.readings[target] = r
}

// take returns a workload's reading, and has the next get make another.
func (cs *counts) take(target autoscalers.Target) reading {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	defer delete(cs.readings, target)
	return cs.readings[target]
}

// stored puts back a reading that was taken, with the count that the server has since written.
func (cs *counts) stored(target autoscalers.Target, r reading, scale subject.Subject, replicas int32) {
	scale.Replicas = replicas
	cs.set(target, reading{scale: &scale, at: time.Now(), signs: r.signs})
	cs.changed(target)
}

// retry has the next get read a Scale again if that has failed.
func (cs *counts) retry(target autoscalers.Target) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.readings[target].err != nil {
		delete(cs.readings, target)
	}
}

func (cs *counts) forget(target autoscalers.Target) {
	cs.take(target)
	cs.interests.Set(target.QueueKey(), nil)
}
