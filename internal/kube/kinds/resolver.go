// Package kinds finds the resource that serves a kind. Unlike a RESTMapper it asks for one group at
// a time, so a kind that is missing, or another group that is down, costs next to nothing.
package kinds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
)

const (
	// A kind that was found rarely moves, and callers learn of that from a 404. One that was not
	// found may arrive at any moment.
	foundLifetime   = 10 * time.Minute
	failedLifetime  = time.Second
	lookupTimeout   = 5 * time.Second
	rememberedKinds = 1024
)

// ErrNotInstalled says that no version of a group serves the kind.
var ErrNotInstalled = errors.New("the kind is not installed")

// Kind is how a cluster serves a kind.
type Kind struct {
	Resource   schema.GroupVersionResource
	Namespaced bool
	HasScale   bool
}

type answer struct {
	kind           Kind
	err            error
	asked, expires time.Time
}

type entry struct {
	// lookup lets one caller ask on behalf of all who wait.
	lookup sync.Mutex
	answer atomic.Pointer[answer]
}

// Resolver remembers what one cluster's discovery has said.
type Resolver struct {
	client  rest.Interface
	entries *lru.Cache
}

// NewResolver returns a Resolver that asks through client.
func NewResolver(client discovery.DiscoveryInterface) *Resolver {
	return &Resolver{client: client.RESTClient(), entries: lru.New(rememberedKinds)}
}

// Resolve finds a kind. Its version is a hint: if that is not served, the preferred version is used.
func (r *Resolver) Resolve(ctx context.Context, kind schema.GroupVersionKind) (Kind, error) {
	e := r.entry(kind)
	known := e.answer.Load()
	if known != nil && time.Now().Before(known.expires) {
		return known.kind, known.err
	}
	if known == nil || known.err != nil {
		return r.Refresh(ctx, kind)
	}
	// A webhook cannot wait for discovery, so a kind that was found stands until it has been looked up again.
	if renewed := (answer{kind: known.kind, asked: known.asked, expires: time.Now().Add(lookupTimeout)}); e.answer.CompareAndSwap(known, &renewed) {
		go func() { _, _ = r.Refresh(ctx, kind) }()
	}
	return known.kind, nil
}

// Refresh is Resolve with an answer that is no older than the call. It is for use after a 404.
func (r *Resolver) Refresh(ctx context.Context, kind schema.GroupVersionKind) (Kind, error) {
	called, e := time.Now(), r.entry(kind)
	e.lookup.Lock()
	defer e.lookup.Unlock()
	// Callers who queued behind a lookup that timed out must not each wait for another.
	waitedLong := time.Since(called) > lookupTimeout/2
	if known := e.answer.Load(); known != nil && (known.asked.After(called) || waitedLong) {
		return known.kind, known.err
	}

	// The answer is shared, so it must not fail because one caller has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	found := &answer{asked: time.Now()}
	found.kind, found.err = r.lookUp(ctx, kind)
	found.expires = time.Now().Add(foundLifetime)
	if found.err != nil {
		found.expires = time.Now().Add(failedLifetime)
	}
	e.answer.Store(found)
	return found.kind, found.err
}

func (r *Resolver) entry(kind schema.GroupVersionKind) *entry {
	if known, ok := r.entries.Get(kind); ok {
		return known.(*entry)
	}
	e := &entry{}
	r.entries.Add(kind, e)
	return e
}

func (r *Resolver) lookUp(ctx context.Context, kind schema.GroupVersionKind) (Kind, error) {
	if kind.Group == "" {
		return r.lookIn(ctx, schema.GroupVersion{Version: "v1"}, kind.Kind)
	}
	found, err := r.lookIn(ctx, kind.GroupVersion(), kind.Kind)
	if !errors.Is(err, ErrNotInstalled) {
		return found, err
	}

	var group metav1.APIGroup
	if err := r.client.Get().AbsPath("apis", kind.Group).Do(ctx).Into(&group); err != nil {
		return Kind{}, interpret(kind.Group, err)
	}
	tried := []string{kind.Version}
	for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
		if slices.Contains(tried, version.Version) {
			continue
		}
		tried = append(tried, version.Version)
		if found, err := r.lookIn(ctx, schema.GroupVersion{Group: kind.Group, Version: version.Version}, kind.Kind); !errors.Is(err, ErrNotInstalled) {
			return found, err
		}
	}
	return Kind{}, ErrNotInstalled
}

func (r *Resolver) lookIn(ctx context.Context, version schema.GroupVersion, kind string) (Kind, error) {
	if version.Version == "" {
		return Kind{}, ErrNotInstalled
	}
	root := "apis"
	if version.Group == "" {
		root = "api"
	}
	var list metav1.APIResourceList
	if err := r.client.Get().AbsPath(root, version.Group, version.Version).Do(ctx).Into(&list); err != nil {
		return Kind{}, interpret(version.String(), err)
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind && !strings.Contains(resource.Name, "/") {
			return Kind{
				Resource:   version.WithResource(resource.Name),
				Namespaced: resource.Namespaced,
				HasScale:   slices.ContainsFunc(list.APIResources, func(sub metav1.APIResource) bool { return sub.Name == resource.Name+"/scale" }),
			}, nil
		}
	}
	return Kind{}, ErrNotInstalled
}

func interpret(subject string, err error) error {
	if apierrors.IsNotFound(err) {
		return ErrNotInstalled
	}
	return fmt.Errorf("discovering %s: %w", subject, err)
}
