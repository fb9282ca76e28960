package members

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAKindIsFoundInAnyVersionOrExplained(t *testing.T) {
	clusters := clustersOf(t, newAPIServer(t, apiState{replicas: 3}), brisk)
	for kind, want := range map[schema.GroupVersionKind]string{
		{Group: "apps", Version: "v1beta1", Kind: "Deployment"}: "<nil>",
		{Group: "apps", Version: "v1", Kind: "DaemonSet"}:       "the kind DaemonSet.apps has no scale subresource",
		{Group: "apps", Version: "v1", Kind: "Scale"}:           "the kind Scale.apps is not installed",
		{Group: "ray.io", Version: "v1", Kind: "RayCluster"}:    "the kind RayCluster.ray.io is not installed",
	} {
		if _, err := clusters.Read(t.Context(), Ref{Kind: kind, Namespace: "shop", Name: "web"}); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", kind, err, want)
		}
	}
}

func TestOnlyARealCountIsReadFromAScale(t *testing.T) {
	for body, want := range map[string]string{
		`"kind": "Scale", "spec": {}`: "0 0 ",
		`"kind": "Scale", "spec": {"replicas": 2}, "status": {"replicas": 3, "selector": "a!=b"}`: "2 3 a!=b",
		`"kind": "Scale", "status": {"selector": {"a": "b"}, "targetSelector": "a=b,c"}`:          "0 0 a=b,c",
		`"kind": "Scale", "status": {"selector": {"b": "2", "a": "1"}}`:                           "0 0 a=1,b=2",
		`"kind": "Scale", "spec": {"replicas": -2147483648}`:                                      "its Scale has a spec.replicas that is no count",
		`"kind": "Scale", "spec": {"replicas": "3"}`:                                              "its Scale has a spec.replicas that is no count",
		`"kind": "Scale", "status": {"replicas": 2147483648}`:                                     "its Scale has a status.replicas that is no count",
		`"kind": "Status", "status": "Success"`:                                                   "its scale subresource did not answer with a Scale",
	} {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON([]byte("{" + body + "}")); err != nil {
			t.Fatal(err)
		}
		scale, err := decodeScale(schema.GroupVersionResource{}, &object)
		got := fmt.Sprintf("%d %d %s", scale.Desired, scale.Replicas, scale.Selector)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}
