package registrytest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Host stands in for kube-apiserver. It answers access reviews, and serves two kinds of
// example.com/v1: Widget, which has a scale subresource, and the cluster-scoped Zone.
type Host struct {
	// Mux takes the further routes that a test needs.
	Mux    *http.ServeMux
	Config *rest.Config
	Client kubernetes.Interface

	mu       sync.Mutex
	version  int
	widgets  map[string]widget
	profiles []scalebridgev1.ScaleProfile
}

type widget struct {
	metav1.ObjectMeta
	replicas int32
}

// Widget refers to a Widget.
func Widget(name string) scalebridge.TargetReference {
	return scalebridge.TargetReference{APIVersion: "example.com/v1", Kind: "Widget", Name: name}
}

// Reply answers with JSON.
func Reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The client reports what it does not get.
}

func newHost(t *testing.T) *Host {
	t.Helper()
	h := &Host{Mux: http.NewServeMux(), widgets: map[string]widget{}}
	h.Mux.HandleFunc("GET /apis/example.com/v1", func(w http.ResponseWriter, _ *http.Request) {
		Reply(w, http.StatusOK, metav1.APIResourceList{APIResources: []metav1.APIResource{
			{Name: "widgets", Kind: "Widget", Namespaced: true}, {Name: "widgets/scale", Kind: "Scale", Namespaced: true}, {Name: "zones", Kind: "Zone"},
		}})
	})
	h.Mux.HandleFunc("POST /apis/authorization.k8s.io/v1/{review}", func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SubjectAccessReview
		review.Status.Allowed = json.NewDecoder(r.Body).Decode(&review) == nil && review.Spec.User != Stranger
		Reply(w, http.StatusCreated, review)
	})
	h.Mux.HandleFunc("GET /apis/scalebridge.dev/v1/scaleprofiles", h.serveProfiles)
	h.Mux.HandleFunc("GET /apis/scalebridge.dev/v1/scaleprofiles/{name}", h.serveProfiles)
	h.Mux.HandleFunc("GET /apis/example.com/v1/namespaces/shop/widgets/{name}", h.serveWidget)
	h.Mux.HandleFunc("/apis/example.com/v1/namespaces/shop/widgets/{name}/{subresource}", h.serveWidget)
	server := httptest.NewServer(h.Mux)
	t.Cleanup(server.Close)
	h.Config = &rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
	h.Client = kubernetes.NewForConfigOrDie(h.Config)
	return h
}

// AddProfile adds a ScaleProfile with a path, for a kind of example.com.
func (h *Host) AddProfile(name, kind string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.profiles = append(h.profiles, scalebridgev1.ScaleProfile{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       scalebridgev1.ScaleProfileSpec{Group: "example.com", Kind: kind, Mapping: scalebridgev1.Mapping{ReplicasPath: ".spec.size"}},
	})
}

func (h *Host) serveProfiles(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.PathValue("name") == "" {
		Reply(w, http.StatusOK, scalebridgev1.ScaleProfileList{Items: h.profiles})
		return
	}
	for _, profile := range h.profiles {
		if profile.Name == r.PathValue("name") {
			Reply(w, http.StatusOK, profile)
			return
		}
	}
	http.NotFound(w, r)
}

// SetWidget writes a Widget's count as the field manager "editor". It creates one that is missing.
func (h *Host) SetWidget(name string, replicas int32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.set(name, replicas, "editor")
}

// DeleteWidget removes a Widget. The next of its name has another UID.
func (h *Host) DeleteWidget(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.widgets, name)
}

// Replicas returns a Widget's count.
func (h *Host) Replicas(name string) int32 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.widgets[name].replicas
}

func (h *Host) set(name string, replicas int32, manager string) {
	h.version++
	obj, exists := h.widgets[name]
	obj.replicas, obj.ResourceVersion = replicas, strconv.Itoa(h.version)
	if !exists {
		obj.Namespace, obj.Name, obj.UID = Namespace, name, types.UID("uid-"+obj.ResourceVersion)
	}
	obj.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:replicas":{}}}`),
	}}
	h.widgets[name] = obj
}

func (h *Host) serveWidget(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	name := r.PathValue("name")
	obj, exists := h.widgets[name]
	if !exists {
		http.NotFound(w, r)
		return
	}
	if r.PathValue("subresource") == "" {
		Reply(w, http.StatusOK, metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Widget"}, ObjectMeta: obj.ObjectMeta})
		return
	}
	if r.Method == http.MethodPut {
		var sent autoscalingv1.Scale
		if err := json.NewDecoder(r.Body).Decode(&sent); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if sent.ResourceVersion != obj.ResourceVersion {
			http.Error(w, "the object has been modified", http.StatusConflict)
			return
		}
		obj.replicas = sent.Spec.Replicas
		if !r.URL.Query().Has("dryRun") {
			h.set(name, obj.replicas, r.URL.Query().Get("fieldManager"))
			obj = h.widgets[name]
		}
	}
	obj.ManagedFields = nil
	Reply(w, http.StatusOK, autoscalingv1.Scale{
		TypeMeta: metav1.TypeMeta{APIVersion: "autoscaling/v1", Kind: "Scale"}, ObjectMeta: obj.ObjectMeta,
		Spec:   autoscalingv1.ScaleSpec{Replicas: obj.replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: obj.replicas, Selector: "app=" + name},
	})
}
