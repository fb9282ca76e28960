package targets

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

const (
	// A watch that has not delivered a known version after this long is not to be relied on.
	watchLagLimit = 5 * time.Second
	// A list that is this much later than a known version has the last word, even if its version
	// is lower: the host was restored from a backup.
	restoreAge = time.Minute
)

// newer is a version of an object that the host has shown us ahead of the watch.
type newer struct {
	version string
	// object is nil if only the Scale of that version was seen.
	object *object
	seen   time.Time
}

// store holds the objects of one resource, and never answers with a version older than one that
// this process has written.
type store struct {
	// The store is healthy while it has a whole list and a watch is open.
	listed, open atomic.Bool
	changed      func(cache.ObjectName)
	replaced     func()

	mu      sync.RWMutex
	objects map[cache.ObjectName]*object
	ahead   map[cache.ObjectName]newer
}

var _ cache.TransformingStore = &store{}

func newStore(changed func(cache.ObjectName), replaced func()) *store {
	return &store{changed: changed, replaced: replaced, objects: map[cache.ObjectName]*object{}, ahead: map[cache.ObjectName]newer{}}
}

func (s *store) healthy() bool { return s.listed.Load() && s.open.Load() }

// get returns nil if the host has to be asked.
func (s *store) get(name cache.ObjectName) *object {
	if !s.healthy() {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	held := s.objects[name]
	known, behind := s.ahead[name]
	if !behind {
		return held
	}
	if held != nil && known.object != nil && known.object.UID == held.UID && time.Since(known.seen) < watchLagLimit {
		return known.object
	}
	return nil
}

// observe notes a version that a request has returned. It returns the store's own copy of that
// version if it has one, and otherwise what compact returns. compact may be nil.
func (s *store) observe(name cache.ObjectName, version string, compact func() *object) *object {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.objects[name]
	if held != nil && held.ResourceVersion == version {
		return held
	}
	known, behind := s.ahead[name]
	watchedNewer, observedNewer := held != nil && atLeast(held.ResourceVersion, version), behind && atLeast(known.version, version)
	if watchedNewer || observedNewer {
		return nil
	}
	known = newer{version: version, seen: time.Now()}
	if compact != nil && s.healthy() {
		known.object = compact()
	}
	s.ahead[name] = known
	return known.object
}

// atLeast is false for versions that cannot be ordered, which at worst makes a read live.
func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return version == other || (err == nil && order >= 0)
}

func (s *store) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) { return asObject(obj) }
}

func (s *store) Add(obj any) error    { return s.apply(obj, false) }
func (s *store) Update(obj any) error { return s.apply(obj, false) }
func (s *store) Delete(obj any) error { return s.apply(obj, true) }
func (s *store) Resync() error        { return nil }

func (s *store) apply(obj any, deleted bool) error {
	o, err := asObject(obj)
	if err != nil {
		return err
	}
	name := cache.MetaObjectToName(o)
	s.mu.Lock()
	if known, behind := s.ahead[name]; behind && atLeast(o.ResourceVersion, known.version) {
		delete(s.ahead, name)
		// The copy that was seen first has its readings already.
		if known.object != nil && known.version == o.ResourceVersion {
			o = known.object
		}
	}
	if deleted {
		delete(s.objects, name)
	} else {
		s.objects[name] = o
	}
	s.mu.Unlock()
	s.changed(name)
	return nil
}

func (s *store) Replace(list []any, version string) error {
	objects := make(map[cache.ObjectName]*object, len(list))
	for _, obj := range list {
		o, err := asObject(obj)
		if err != nil {
			return err
		}
		objects[cache.MetaObjectToName(o)] = o
	}
	s.mu.Lock()
	s.objects = objects
	maps.DeleteFunc(s.ahead, func(_ cache.ObjectName, known newer) bool {
		return atLeast(version, known.version) || time.Since(known.seen) > restoreAge
	})
	s.mu.Unlock()
	s.listed.Store(true)
	s.replaced()
	return nil
}
