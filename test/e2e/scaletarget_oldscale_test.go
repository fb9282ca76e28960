package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// oldScaleServer serves one Widget the way OpenShift serves a DeploymentConfig's Scale: in
// extensions/v1beta1 alone, with the selector as a map, and answering a write with its own body.
func oldScaleServer(api schema.GroupVersion, count *atomic.Int32) http.Handler {
	mux := http.NewServeMux()
	answer := func(w http.ResponseWriter, body any) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body)
	}
	mux.HandleFunc("GET /apis/"+api.String(), func(w http.ResponseWriter, _ *http.Request) {
		answer(w, metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: api.String(),
			APIResources: []metav1.APIResource{
				{Name: "widgets", Kind: "Widget", Namespaced: true, Verbs: []string{"get"}},
				{Name: "widgets/scale", Group: "extensions", Version: "v1beta1", Kind: "Scale", Namespaced: true, Verbs: []string{"get", "update"}},
			},
		})
	})
	path := "/apis/" + api.String() + "/namespaces/{namespace}/widgets/w/scale"
	mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		replicas := count.Load()
		answer(w, extensionsv1beta1.Scale{
			TypeMeta:   metav1.TypeMeta{APIVersion: "extensions/v1beta1", Kind: "Scale"},
			ObjectMeta: metav1.ObjectMeta{Namespace: r.PathValue("namespace"), Name: "w", UID: "widget", ResourceVersion: fmt.Sprint(replicas + 1)},
			Spec:       extensionsv1beta1.ScaleSpec{Replicas: replicas},
			Status:     extensionsv1beta1.ScaleStatus{Replicas: replicas, Selector: map[string]string{"widget": "w"}},
		})
	})
	mux.HandleFunc("PUT "+path, func(w http.ResponseWriter, r *http.Request) {
		var scale extensionsv1beta1.Scale
		if err := json.NewDecoder(r.Body).Decode(&scale); err != nil || scale.APIVersion != "extensions/v1beta1" {
			http.Error(w, fmt.Sprintf("the body is no extensions/v1beta1 Scale: %v", err), http.StatusBadRequest)
			return
		}
		count.Store(scale.Spec.Replicas)
		answer(w, scale)
	})
	return mux
}

func TestATargetThatSpeaksAnOldScaleIsAdoptedAndScaledBothWays(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	api := schema.GroupVersion{Group: f.group, Version: "v1"}
	var count atomic.Int32
	count.Store(2)
	clustertest.Must(t, shared.Aggregate(t.Context(), "old-scale", oldScaleServer(api, &count), api))
	f.letServer("get, update")
	f.runPods("w", "widget: w", 2)
	f.autoscale(api.String(), "Widget", "w")
	f.SetLoad(metrics.Load{MilliCPU: 200})

	pluginUser{f.Namespace, t}.must("adopt", "hpa/w")
	if selector := f.waitForCount("w", 2).Status.Selector; selector != "widget=w" {
		t.Errorf("the selector is %q", selector)
	}
	for _, want := range []int32{5, 1} {
		f.SetLoad(metrics.Load{MilliCPU: 100 * int64(want)})
		f.waitForCount("w", want)
		if got := count.Load(); got != want {
			t.Errorf("the Widget has %d replicas, want %d", got, want)
		}
	}
}
