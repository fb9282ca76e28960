package registration

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/loop"
)

const (
	// retention is how long a need outlasts its cause, so that one which comes and goes changes nothing.
	retention = time.Minute
	// batchDelay gathers the objects of one apply.
	batchDelay = 50 * time.Millisecond
	// recheckPeriod is how often a namespace is looked at while it has a need that is unresolved or expiring.
	recheckPeriod = 3 * time.Second
	// maxFailedLookups bounds what one look at a namespace that names made-up kinds asks of discovery.
	maxFailedLookups = 5
	trackerWorkers   = 4
)

// Need asks that the writes to a kind be sent to a webhook.
type Need struct {
	Kind schema.GroupVersionKind
	// Name is that of the object, or EveryName, for a webhook that is sent [Objects].
	Name string
	// IfScalable drops the need unless the kind has a scale subresource.
	IfScalable bool
	// Retention is how long the need outlasts its cause, if that is to be over a minute.
	Retention time.Duration
}

// EveryName stands for all objects in a namespace. No object can have it.
const EveryName = "/"

// Source returns the needs of a namespace. It reads only caches.
type Source func(namespace *corev1.Namespace) []Need

type feed struct {
	webhook string
	source  Source
}

// lookup leaves out the version, which is only a hint, and of which a tenant can invent any number.
type lookup struct {
	kind       schema.GroupKind
	ifScalable bool
}

type needKey struct {
	lookup
	webhook, name string
	retention     time.Duration
}

type resolvedNeed struct {
	resource schema.GroupResource
	// expires is zero while a source has the need.
	expires time.Time
}

// namespaceNeeds are the needs of one namespace whose kinds have been found.
type namespaceNeeds map[needKey]resolvedNeed

// next returns the needs once the sources have asked for wanted, of whose kinds those in found are
// known. A need whose kind cannot be found at present stays as it was.
func (old namespaceNeeds) next(wanted sets.Set[needKey], found map[lookup]schema.GroupResource, now time.Time) (needs namespaceNeeds, settled bool) {
	needs, settled = namespaceNeeds{}, true
	for key := range wanted {
		if resource, ok := found[key.lookup]; ok {
			needs[key] = resolvedNeed{resource: resource}
			continue
		}
		settled = false
		if need, ok := old[key]; ok {
			needs[key] = resolvedNeed{resource: need.resource}
		}
	}
	for key, need := range old {
		if need.expires.IsZero() {
			need.expires = now.Add(max(retention, key.retention))
		}
		if !wanted.Has(key) && now.Before(need.expires) {
			needs[key], settled = need, false
		}
	}
	return needs, settled
}

// tracker asks the sources and discovery for each namespace apart, so that none can hold up another.
type tracker struct {
	namespaces corelisters.NamespaceLister
	kinds      *kinds.Resolver
	feeds      []feed
	changed    func()
	loop       *loop.Loop

	mu sync.Mutex
	// needs is nil between terms of the Lease.
	needs map[string]namespaceNeeds
	// unseen are the namespaces that this term has yet to look at.
	unseen sets.Set[string]
}

func newTracker(namespaces corelisters.NamespaceLister, resolver *kinds.Resolver, changed func()) *tracker {
	t := &tracker{namespaces: namespaces, kinds: resolver, changed: changed}
	t.loop = loop.New("webhook-needs", trackerWorkers, t.sync)
	return t
}

func keyOf(namespace string) cache.ObjectName { return cache.NewObjectName(namespace, namespace) }

func (t *tracker) queue(namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.needs != nil {
		t.loop.AddAfter(keyOf(namespace), batchDelay)
	}
}

// reset begins a term.
func (t *tracker) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.needs, t.unseen = map[string]namespaceNeeds{}, sets.New[string]()
	all, _ := t.namespaces.List(labels.Everything()) // A cache cannot fail.
	for _, namespace := range all {
		t.unseen.Insert(namespace.Name)
		t.loop.Add(keyOf(namespace.Name))
	}
}

func (t *tracker) run(ctx context.Context) {
	t.loop.Run(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.needs = nil
}

func (t *tracker) sync(ctx context.Context, key cache.ObjectName) error {
	wanted, versions := sets.New[needKey](), map[lookup]string{}
	if namespace, err := t.namespaces.Get(key.Namespace); err == nil {
		for _, feed := range t.feeds {
			for _, need := range feed.source(namespace) {
				l := lookup{need.Kind.GroupKind(), need.IfScalable}
				wanted.Insert(needKey{l, feed.webhook, need.Name, need.Retention})
				versions[l] = max(versions[l], need.Kind.Version)
			}
		}
	}
	found := t.resolve(ctx, versions)

	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.needs[key.Namespace]
	needs, settled := old.next(wanted, found, time.Now())
	if t.needs[key.Namespace] = needs; len(needs) == 0 {
		delete(t.needs, key.Namespace)
	}
	if !settled {
		t.loop.AddAfter(key, recheckPeriod)
	}
	wasLast := t.unseen.Has(key.Namespace) && t.unseen.Len() == 1
	t.unseen.Delete(key.Namespace)
	// The namespace's labels count too, so the same needs can ask for other webhooks.
	if wasLast || len(old)+len(needs) > 0 {
		t.changed()
	}
	return nil
}

// resolve takes the kinds in a map's random order, so that each is looked up sooner or later.
func (t *tracker) resolve(ctx context.Context, versions map[lookup]string) map[lookup]schema.GroupResource {
	found, failures := map[lookup]schema.GroupResource{}, 0
	for l, version := range versions {
		kind, err := t.kinds.Resolve(ctx, l.kind.WithVersion(version))
		if err == nil && l.ifScalable && !kind.HasScale {
			// Its definition may have gained one.
			kind, err = t.kinds.Refresh(ctx, l.kind.WithVersion(version))
		}
		lacksScale := l.ifScalable && !kind.HasScale
		if err == nil && kind.Namespaced && !lacksScale {
			found[l] = kind.Resource.GroupResource()
		} else if failures++; failures == maxFailedLookups {
			break
		}
	}
	return found
}

// demands sums up the needs by webhook. Until they are complete, they must not replace the last term's.
func (t *tracker) demands() (demands map[string]*demand, complete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.needs == nil || t.unseen.Len() > 0 {
		return nil, false
	}
	demands = map[string]*demand{}
	for name, needs := range t.needs {
		var namespaceLabels labels.Set
		if namespace, err := t.namespaces.Get(name); err == nil {
			namespaceLabels = namespace.Labels
		}
		for key, need := range needs {
			if demands[key.webhook] == nil {
				demands[key.webhook] = newDemand()
			}
			demands[key.webhook].add(need.resource, name, namespaceLabels, key.name)
		}
	}
	return demands, true
}
