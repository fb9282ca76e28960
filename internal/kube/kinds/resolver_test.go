package kinds_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
)

var widget = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

// cluster serves Widgets in v1, until that is removed, and in the preferred v2, which has a scale subresource.
type cluster struct {
	requests  atomic.Int32
	v1Removed atomic.Bool
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.requests.Add(1)
	resources := []metav1.APIResource{{Name: "widgets/status", Kind: "Widget"}, {Name: "widgets", Kind: "Widget", Namespaced: true}}
	var body any
	switch path := r.URL.Path; {
	case path == "/apis/example.com":
		body = metav1.APIGroup{PreferredVersion: metav1.GroupVersionForDiscovery{Version: "v2"}, Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}, {Version: "v2"}}}
	case path == "/apis/example.com/v1" && !c.v1Removed.Load():
		body = metav1.APIResourceList{APIResources: resources}
	case path == "/apis/example.com/v2":
		body = metav1.APIResourceList{APIResources: append(resources, metav1.APIResource{Name: "widgets/scale", Kind: "Scale"})}
	case path == "/apis/down.example.com/v1":
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

func newResolver(t *testing.T) (*kinds.Resolver, *cluster) {
	t.Helper()
	c := &cluster{}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	return kinds.NewResolver(discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})), c
}

func TestTheVersionIsAHint(t *testing.T) {
	resolver, _ := newResolver(t)
	for hint, served := range map[string]string{"v1": "v1", "v2": "v2", "v1alpha1": "v2", "": "v2"} {
		want := kinds.Kind{Resource: schema.GroupVersionResource{Group: widget.Group, Version: served, Resource: "widgets"}, Namespaced: true, HasScale: served == "v2"}
		if got, err := resolver.Resolve(t.Context(), widget.GroupKind().WithVersion(hint)); err != nil || got != want {
			t.Errorf("%q: got %+v, %v, want %+v", hint, got, err, want)
		}
	}
}

func TestAnOutageIsNotAMissingKind(t *testing.T) {
	resolver, _ := newResolver(t)
	for group, missing := range map[string]bool{"example.com": true, "absent.example.com": true, "down.example.com": false} {
		_, err := resolver.Resolve(t.Context(), schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Gadget"})
		if err == nil || errors.Is(err, kinds.ErrNotInstalled) != missing {
			t.Errorf("%s: got %v", group, err)
		}
	}
}

func TestAnAnswerIsSharedUntilItIsRefreshed(t *testing.T) {
	resolver, c := newResolver(t)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := resolver.Resolve(gone, widget); err != nil {
		t.Fatalf("a caller who has gone spoilt the shared answer: %v", err)
	}
	c.v1Removed.Store(true)
	expect := func(ask func(context.Context, schema.GroupVersionKind) (kinds.Kind, error), version string) {
		t.Helper()
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				if got, err := ask(t.Context(), widget); err != nil || got.Resource.Version != version {
					t.Errorf("got %+v, %v, want %s", got, err, version)
				}
			})
		}
		callers.Wait()
	}
	expect(resolver.Resolve, "v1")
	if got := c.requests.Load(); got != 1 {
		t.Errorf("nine callers made %d requests, want 1", got)
	}
	expect(resolver.Refresh, "v2")
	expect(resolver.Resolve, "v2")
}
