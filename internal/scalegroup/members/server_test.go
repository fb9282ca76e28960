package members

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const token = "s3cr3t-t0ken"

var (
	web       = Ref{Kind: schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, Namespace: "shop", Name: "web"}
	remoteWeb = Ref{Cluster: "east", Kind: web.Kind, Namespace: web.Namespace, Name: web.Name}

	brisk = timing{request: 20 * time.Second, poll: 10 * time.Millisecond, quiet: time.Hour, localQuiet: time.Hour, gather: time.Millisecond, refusedWatch: time.Hour,
		longestRetry: 40 * time.Millisecond, longestPause: 80 * time.Millisecond}
)

// apiServer serves one Deployment and one Secret. Unlike a real one, it can count its requests and
// misbehave on cue; the end-to-end tests have the real ones.
type apiServer struct {
	*httptest.Server
	changed signal

	mu sync.Mutex
	apiState
}

type apiState struct {
	replicas   int32
	kubeconfig string
	watchable  bool
	// intercept, if set, can answer in the server's place.
	intercept func(http.ResponseWriter, *http.Request) bool

	pings, reads, writes, watches, misses int
}

func newAPIServer(t *testing.T, state apiState) *apiServer {
	s := &apiServer{apiState: state, changed: newSignal()}
	s.Server = httptest.NewUnstartedServer(s)
	s.EnableHTTP2 = true
	s.StartTLS()
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s
}

// edit changes the server and returns its new state.
func (s *apiServer) edit(change func(*apiState)) apiState {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.apiState)
	return s.apiState
}

func (s *apiServer) state() apiState { return s.edit(func(*apiState) {}) }

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	isScale := r.URL.Path == "/apis/apps/v1/namespaces/shop/deployments/web/scale"
	state := s.edit(func(state *apiState) {
		switch {
		case r.URL.Path == "/version":
			state.pings++
		case isScale && r.Method == http.MethodPut:
			state.writes++
		case isScale:
			state.reads++
		case r.URL.Query().Has("watch"):
			state.watches++
		case strings.HasSuffix(r.URL.Path, "/scale"):
			state.misses++
		}
	})
	switch {
	case state.intercept != nil && state.intercept(w, r):
	case r.Header.Get("Authorization") != "Bearer "+token:
		refuse(w, http.StatusUnauthorized, "Unauthorized")
	case r.URL.Path == "/version":
		fmt.Fprint(w, "{}")
	case r.URL.Path == "/apis/apps":
		fmt.Fprint(w, `{"versions": [{"version": "v1"}]}`)
	case r.URL.Path == "/apis/apps/v1":
		fmt.Fprint(w, `{"resources": [{"name": "deployments/status", "kind": "Deployment"}, {"name": "deployments", "kind": "Deployment", "namespaced": true},
			{"name": "deployments/scale", "kind": "Scale"}, {"name": "daemonsets", "kind": "DaemonSet", "namespaced": true}]}`)
	case isScale:
		var sent autoscalingv1.Scale
		if json.NewDecoder(r.Body).Decode(&sent) == nil {
			state = s.edit(func(state *apiState) { state.replicas = sent.Spec.Replicas })
		}
		fmt.Fprintf(w, `{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"uid": "u"}, "spec": {"replicas": %d}}`, state.replicas)
	case r.URL.Query().Has("watch") && state.watchable && strings.HasSuffix(r.URL.Path, "/deployments"):
		s.serveWatch(w, r)
	case r.URL.Query().Has("watch"):
		refuse(w, http.StatusForbidden, "no watching")
	case r.URL.Path == "/api/v1/namespaces/system/secrets/cluster-east" && state.kubeconfig != "":
		_ = json.NewEncoder(w).Encode(corev1.Secret{Data: map[string][]byte{"kubeconfig": []byte(state.kubeconfig)}})
	default:
		refuse(w, http.StatusNotFound, "not found")
	}
}

func (s *apiServer) serveWatch(w http.ResponseWriter, r *http.Request) {
	for {
		fmt.Fprintln(w, `{"type": "MODIFIED", "object": {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": {"name": "web"}}}`)
		w.(http.Flusher).Flush()
		select {
		case <-s.changed:
		case <-r.Context().Done():
			return
		}
	}
}

func refuse(w http.ResponseWriter, code int32, message string) {
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: code, Message: message})
}

func (s *apiServer) authority() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

func (s *apiServer) asKubeconfig() string {
	authority, _ := json.Marshal(s.authority())
	return kubeconfigWith(fmt.Sprintf("server: %q, certificate-authority-data: %s", s.URL, authority), "token: "+token)
}

func kubeconfigWith(cluster, user string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: x
contexts: [{name: x, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {%s}}]
users:
- {name: u, user: {%s}}
`, cluster, user)
}

func clustersOf(t *testing.T, host *apiServer, times timing) *Clusters {
	t.Helper()
	config := &rest.Config{Host: host.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: host.authority()}, QPS: -1}
	clusters, err := newClusters(Config{Host: config, Loopback: config, Secrets: corev1client.NewForConfigOrDie(config), Namespace: "system"}, times)
	if err != nil {
		t.Fatal(err)
	}
	return clusters
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 2*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("still waiting until %s", what)
	}
}

// await waits for an Observation with the given count, whose errors contain fault or, if that is empty, are nil.
func await(t *testing.T, f *Syncer, desired int32, fault string) Observation {
	t.Helper()
	var seen Observation
	defer func() {
		if t.Failed() {
			t.Logf("last seen: %+v, %v, %v", seen.Scale, seen.ReadErr, seen.WriteErr)
		}
	}()
	eventually(t, fmt.Sprintf("the count is %d and the fault %q", desired, fault), func() bool {
		seen = f.Observation()
		err := errors.Join(seen.ReadErr, seen.WriteErr)
		return seen.Scale != nil && seen.Scale.Desired == desired && (err != nil) == (fault != "") && strings.Contains(fmt.Sprint(err), fault)
	})
	return seen
}
