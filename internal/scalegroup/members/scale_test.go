package members

import (
	"fmt"
	"strings"
	"testing"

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
