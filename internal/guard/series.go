package guard

import (
	"maps"
	"sync"
	"time"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
)

// The limits of the metrics that name a workload.
const (
	maxNamed             = 1000
	maxNamedPerNamespace = 100
	// quietLifetime is how long a workload keeps its series after the last news of it.
	quietLifetime = 30 * time.Minute
)

// workload is the labels of a series.
type workload struct{ kind, namespace, name string }

// others stands for every workload past the limits. No namespace can have that name.
var others = workload{"_other", "_other", "_other"}

func workloadFor(target autoscalers.Target) workload {
	return workload{target.Kind, target.Namespace, target.Name}
}

func (w workload) labels(more ...string) []string {
	return append([]string{w.kind, w.namespace, w.name}, more...)
}

// series keeps a value for each of a bounded number of workloads, and one for all others. A
// workload keeps its place until it goes quiet, since a counter must not move between series.
type series[V any] struct {
	mu     sync.Mutex
	named  map[workload]*sample[V]
	folded V
}

type sample[V any] struct {
	value   V
	updated time.Time
}

func (s *series[V]) update(now time.Time, w workload, change func(*V)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.named[w] == nil {
		if s.expire(now); !s.hasRoomIn(w.namespace) {
			change(&s.folded)
			return
		}
		if s.named == nil {
			s.named = map[workload]*sample[V]{}
		}
		s.named[w] = &sample[V]{}
	}
	s.named[w].updated = now
	change(&s.named[w].value)
}

func (s *series[V]) hasRoomIn(namespace string) bool {
	neighbors := 0
	for w := range s.named {
		if w.namespace == namespace {
			neighbors++
		}
	}
	return len(s.named) < maxNamed && neighbors < maxNamedPerNamespace
}

func (s *series[V]) expire(now time.Time) {
	maps.DeleteFunc(s.named, func(_ workload, v *sample[V]) bool { return now.Sub(v.updated) > quietLifetime })
}

func (s *series[V]) forget(w workload) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.named, w)
}

// each always visits others, so that a metric is never absent.
func (s *series[V]) each(now time.Time, visit func(workload, *V)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire(now)
	for w, v := range s.named {
		visit(w, &v.value)
	}
	visit(others, &s.folded)
}
