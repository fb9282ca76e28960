package scalein

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

// request is a decrease that an autoscaler has written, as far as the earlier steps let it through.
type request struct {
	// Subject has the count that was stored, in place of from.
	*subject.Subject
	from, to int32
	// byKEDA is set for a write that no HPA's status confirms. It leads to no mark, and to no write of the server's.
	byKEDA bool
	at     time.Time
}

// knowledge is what Settle has found out, for Decide to answer from.
type knowledge struct {
	evidence hpametrics.Evidence
	// waited is as of the last Settle, so that no timeout takes effect before it is reported.
	waited time.Duration
	// marking is set while there are marks that the controller manager may not have seen.
	marking bool
	// exempt is set by the annotation of a workload in place.
	exempt bool
	// waiting is set while busy pods hold up the decrease.
	waiting bool
}

func (k knowledge) freshEvidence() hpametrics.Evidence {
	if time.Since(k.evidence.Time) > evidenceLifetime {
		return hpametrics.Evidence{}
	}
	return k.evidence
}

// entry is what this replica has of one workload's decrease.
type entry struct {
	// latest is the last request, and fresh is set until Settle has taken it up.
	latest request
	fresh  bool
	// superseded is set once the HPA has written again, and that went to another replica, or was held by an earlier step.
	superseded bool
	// lastLive has each pod as it last was while it counted as a replica, or nil once its removal has been told.
	lastLive map[types.UID]*corev1.Pod
	known    knowledge
	// decrease is for Settle alone, which never runs twice at once for a workload.
	decrease *decrease
}

// decreases is where writes and informers leave their news for Settle. No method makes a request.
type decreases struct {
	mu          sync.Mutex
	byNamespace map[string]map[autoscalers.Target]*entry
}

// with calls use for a workload's entry, if it has one.
func (d *decreases) with(target autoscalers.Target, use func(*entry)) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	e, found := d.byNamespace[target.Namespace][target]
	if found {
		use(e)
	}
	return found
}

// ask takes a request, with the pods that there were before it was stored.
func (d *decreases) ask(r request, before []*corev1.Pod) {
	d.mu.Lock()
	defer d.mu.Unlock()
	target := r.Target()
	if d.byNamespace == nil {
		d.byNamespace = map[string]map[autoscalers.Target]*entry{}
	}
	if d.byNamespace[target.Namespace] == nil {
		d.byNamespace[target.Namespace] = map[autoscalers.Target]*entry{}
	}
	e := d.byNamespace[target.Namespace][target]
	if e == nil {
		e = &entry{lastLive: map[types.UID]*corev1.Pod{}, decrease: &decrease{}}
		for _, pod := range before {
			e.see(pod)
		}
		d.byNamespace[target.Namespace][target] = e
	}
	e.latest, e.fresh = r, true
	e.superseded = e.superseded && r.byKEDA
}

func (e *entry) see(pod *corev1.Pod) {
	// The cache shows a removal before it tells of that, with the pod as it was.
	if last, seen := e.lastLive[pod.UID]; pods.Live(pod) && (!seen || last != nil) {
		e.lastLive[pod.UID] = pod
	}
}

// see notes a pod that has changed, and returns the workloads that select it.
func (d *decreases) see(pod *corev1.Pod) (targets []autoscalers.Target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for target, e := range d.byNamespace[pod.Namespace] {
		if e.latest.Selector.Matches(labels.Set(pod.Labels)) {
			e.see(pod)
			targets = append(targets, target)
		}
	}
	return targets
}

// polled notes a change of an HPA's status, and reports whether its workload has an entry.
func (d *decreases) polled(target autoscalers.Target, wrote bool) bool {
	return d.with(target, func(e *entry) {
		e.superseded = e.superseded || wrote && time.Since(e.latest.at) > autoscalers.StatusDelay
	})
}

func (d *decreases) knowledge(target autoscalers.Target) (known knowledge) {
	d.with(target, func(e *entry) { known = e.known })
	return known
}

// news is what has happened since the last Settle.
type news struct {
	// request is nil if none has come.
	request    *request
	superseded bool
	// seen are the pods that have been live.
	seen []types.UID
}

// takeUp returns nil for a workload without an entry.
func (d *decreases) takeUp(target autoscalers.Target) (found *decrease, n news) {
	d.with(target, func(e *entry) {
		found, n = e.decrease, news{superseded: e.superseded, seen: slices.Collect(maps.Keys(e.lastLive))}
		if e.fresh {
			n.request, e.fresh = new(e.latest), false
		}
	})
	return found, n
}

// removed returns, once, the last live state of those seen pods that have since been deleted.
func (d *decreases) removed(target autoscalers.Target, seen []types.UID, selected []*corev1.Pod) (removed []*corev1.Pod) {
	present := map[types.UID]bool{}
	for _, pod := range selected {
		present[pod.UID] = pod.DeletionTimestamp == nil
	}
	d.with(target, func(e *entry) {
		for _, uid := range seen {
			if last := e.lastLive[uid]; last != nil && !present[uid] {
				removed, e.lastLive[uid] = append(removed, last), nil
			}
		}
	})
	return removed
}

// forget keeps an entry for which a request has come meanwhile.
func (d *decreases) forget(target autoscalers.Target) {
	d.with(target, func(e *entry) {
		if e.fresh {
			return
		}
		if delete(d.byNamespace[target.Namespace], target); len(d.byNamespace[target.Namespace]) == 0 {
			delete(d.byNamespace, target.Namespace)
		}
	})
}

func (d *decreases) countWaiting() (n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, entries := range d.byNamespace {
		for _, e := range entries {
			if e.known.waiting {
				n++
			}
		}
	}
	return n
}
