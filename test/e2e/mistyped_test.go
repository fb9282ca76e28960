package e2e

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestAMistypedFieldIsTheClientsError(t *testing.T) {
	t.Parallel()
	forEachCitizen(t, func(t *testing.T, ns *clustertest.Namespace, c citizen) {
		ns.Kubectl("create", "deployment", "web", "--image=app:1")
		// A group that only observes refuses every write before it looks at it.
		ns.Apply(strings.Replace(c.manifest("web", ""), "Observe", "Priority", 1))
		client := ns.Client.Kube.Discovery().RESTClient()
		path := fmt.Sprintf("/apis/%s/v1/namespaces/%s/%s/web", c.group, ns.Name, c.resource().Resource)
		clustertest.Eventually(t, func() error { return client.Get().AbsPath(path + "/scale").Do(t.Context()).Error() })
		send := func(contentType types.PatchType, subresource, body, want string) {
			t.Helper()
			request := client.Patch(contentType)
			if contentType == "" {
				request = client.Put()
			}
			err := request.AbsPath(path+subresource).Param("fieldManager", "typo").Body([]byte(body)).Do(t.Context()).Error()
			if !apierrors.IsBadRequest(err) && !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("%q to %q of %s: %v, want 400 or 422 with %q", contentType, subresource, body, err, want)
			}
		}
		scale, object := `"apiVersion":"autoscaling/v1","kind":"Scale"`, fmt.Sprintf(`"apiVersion":"%s/v1","kind":%q`, c.group, c.kind)
		for _, contentType := range []types.PatchType{"", types.MergePatchType, types.StrategicMergePatchType, types.ApplyYAMLPatchType} {
			for _, count := range []string{`"3"`, `true`, `[3]`, `{"n":3}`} {
				send(contentType, "/scale", `{`+scale+`,"metadata":{"name":"web"},"spec":{"replicas":`+count+`}}`, "replicas")
			}
			send(contentType, "", `{`+object+`,"metadata":{"name":"web","labels":{"a":1}}}`, "labels")
			send(contentType, "", `{`+object+`,"metadata":{"name":"web"},"spec":[]}`, "spec")
			send(contentType, "/status", `{`+object+`,"metadata":{"name":"web"},"status":{"observedGeneration":"1"}}`, "observedGeneration")
		}
		send(types.ApplyYAMLPatchType, "/scale", `{`+scale+`,"metadata":{"name":"web"},"spec":{"replica":3}}`, "replica")
		// The directive is no finalizer, and so was the first mismatch.
		send(types.StrategicMergePatchType, "/scale", `{"metadata":{"finalizers":[{"$patch":"replace"}]},"spec":{"replicas":4294967296}}`, "spec.replicas")
	})
}
