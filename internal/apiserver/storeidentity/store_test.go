package storeidentity

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"

	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
)

func newConfig(t *testing.T) Config {
	t.Helper()
	etcd, err := embeddedetcd.Start(t.Context(), embeddedetcd.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(etcd.Close)
	return Config{Etcd: etcd.Client, Host: fake.NewClientset(), Namespace: "system"}
}

func TestReplicasThatStartTogetherAgree(t *testing.T) {
	config := newConfig(t)
	identities := make([]string, 8)
	var replicas sync.WaitGroup
	for i := range identities {
		replicas.Go(func() {
			if store, err := Claim(t.Context(), config); err != nil {
				t.Error(err)
			} else {
				identities[i] = store.identity
			}
		})
	}
	replicas.Wait()
	for _, identity := range identities {
		if identity == "" || identity != identities[0] {
			t.Fatalf("the identities are %q", identities)
		}
	}
}

func TestAReplacedStoreCannotSayThatAnythingIsMissing(t *testing.T) {
	config := newConfig(t)
	replacements := map[string]func(*Store){
		"emptied":         func(s *Store) { s.key = "/absent" },
		"another store":   func(s *Store) { s.identity = "another" },
		"another cluster": func(s *Store) { s.cluster++ },
		"an older copy":   func(s *Store) { s.revision.Add(100) },
	}
	for name, replace := range replacements {
		for verb, code := range map[string]int{"get": http.StatusNotFound, "list": http.StatusOK, "watch": http.StatusOK} {
			store, err := Claim(t.Context(), config)
			if err != nil {
				t.Fatal(err)
			}
			handler := store.Filter(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(code)
				_, _ = w.Write([]byte("nothing here"))
			}), scheme.Codecs)
			serve := func() *httptest.ResponseRecorder {
				ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{IsResourceRequest: true, Verb: verb, APIVersion: "v1"})
				response := httptest.NewRecorder()
				handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
				return response
			}

			if got := serve(); got.Code != code || got.Body.String() != "nothing here" {
				t.Errorf("%s from the right store: %d %s", verb, got.Code, got.Body)
			}
			replace(store)
			if got := serve(); got.Code != http.StatusServiceUnavailable || strings.Contains(got.Body.String(), "nothing here") {
				t.Fatalf("%s, %s: %d %s", name, verb, got.Code, got.Body)
			}
			if err := store.Watch(t.Context()); err == nil {
				t.Errorf("%s: the server would run on", name)
			}
		}
	}
}

// stalling is an etcd that has lost its quorum.
type stalling struct{ clientv3.KV }

func (stalling) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return nil, context.DeadlineExceeded
}

func TestARequestThatWaitsForALostQuorumGets503(t *testing.T) {
	config := newConfig(t)
	config.Shared = true
	store, err := Claim(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	handler := store.Filter(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		store.etcd = stalling{}
		go func() { _, _ = store.verify(t.Context()) }()
		<-r.Context().Done()
		w.WriteHeader(http.StatusGatewayTimeout)
	}), scheme.Codecs)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ctx = request.WithRequestInfo(ctx, &request.RequestInfo{IsResourceRequest: true, Verb: "update", APIVersion: "v1"})
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodPut, "/", nil))
	if response.Code != http.StatusServiceUnavailable || ctx.Err() != nil {
		t.Errorf("got %d %s, and the request's own context has %v", response.Code, response.Body, ctx.Err())
	}
}
