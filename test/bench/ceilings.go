package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// serveConstant is the ceiling of any aggregated server: it neither checks nor stores.
func serveConstant(resource schema.GroupVersionResource) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		switch api := resource.GroupVersion().String(); {
		case strings.HasSuffix(r.URL.Path, "/scale"):
			fmt.Fprint(w, `{"kind":"Scale","apiVersion":"autoscaling/v1","metadata":{"name":"constant","resourceVersion":"1"},"spec":{"replicas":1},"status":{"replicas":1,"selector":"app=constant"}}`)
		case r.URL.Path == "/apis/"+api:
			fmt.Fprintf(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":%q,"resources":[{"name":%q,"kind":"Constant","namespaced":true,"verbs":["get"]}]}`, api, resource.Resource)
		default:
			http.NotFound(w, r)
		}
	}
}

// serveForwarding is the ceiling of a ScaleTarget's write: it sends one patch to a Widget, and does not read the answer.
func (e *testbed) serveForwarding(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut {
		var scale autoscalingv1.Scale
		err := json.NewDecoder(r.Body).Decode(&scale)
		if err == nil {
			// The host would not store a count that it has already.
			patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/replicas","value":%d}]`, e.forwards.Add(1))
			_, err = e.forwarder.Patch(types.JSONPatchType).AbsPath(e.objectPath(widgets, path.Base(path.Dir(r.URL.Path)))).Body(patch).DoRaw(r.Context())
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
	}
	serveConstant(forwarded)(w, r)
}
