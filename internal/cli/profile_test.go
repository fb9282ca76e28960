package cli

import (
	"errors"
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
)

// fakeCluster serves the objects of a YAML stream, and no other kinds.
func fakeCluster(t *testing.T, stream string) (*dynamicfake.FakeDynamicClient, meta.RESTMapper) {
	t.Helper()
	var objects []runtime.Object
	var versions []schema.GroupVersion
	for document := range strings.SplitSeq(stream, "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := utilyaml.Unmarshal([]byte(document), object); err != nil {
			t.Fatal(err)
		}
		objects, versions = append(objects, object), append(versions, object.GroupVersionKind().GroupVersion())
	}
	mapper := meta.NewDefaultRESTMapper(versions)
	for _, object := range objects {
		scope := meta.RESTScopeNamespace
		if object.(*unstructured.Unstructured).GetNamespace() == "" {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(object.GetObjectKind().GroupVersionKind(), scope)
	}
	return dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), objects...), mapper
}

func TestProfileFindsThePodsThroughTheirOwnersAndTheCountInTheSchema(t *testing.T) {
	definition, err := os.ReadFile("../../artifacts/examples/pipeline-crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	object := func(apiVersion, kind, uid, owner, labels, more string) string {
		return "\n---\n{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {namespace: ns, name: " + uid + ", uid: uid-" + uid + ", labels: {" + labels + "}, ownerReferences: [" + owner + "]}, " + more + "}"
	}
	owner := func(apiVersion, kind, uid string) string {
		return "{apiVersion: " + apiVersion + ", kind: " + kind + ", uid: uid-" + uid + "}"
	}
	video, set := owner("example.com/v1", "Pipeline", "video"), owner("apps/v1", "ReplicaSet", "set")
	stream := string(definition) +
		object("example.com/v1", "Pipeline", "video", "", "", "spec: {stages: [{name: decode}]}") +
		object("apps/v1", "Deployment", "deployment", video, "", "") +
		object("apps/v1", "ReplicaSet", "set", owner("apps/v1", "Deployment", "deployment"), "", "") +
		object("apps/v1", "ReplicaSet", "loop", owner("apps/v1", "ReplicaSet", "loop"), "", "") +
		object("v1", "Pod", "a", set, "of: video, stage: decode, by: us", "") +
		object("v1", "Pod", "b", video, "of: video, stage: decode, by: us", "") +
		object("v1", "Pod", "done", set, "of: video, stage: decode, by: us", "status: {phase: Succeeded}") +
		object("v1", "Pod", "foreign", owner("apps/v1", "ReplicaSet", "loop"), "of: video, stage: decode, by: them", "")

	for _, tc := range []struct{ resource, name, forbidden, want string }{
		{"Pipeline", "video", "", "decode: count 2, pods 2\n"},
		{"pipelines.example.com", "video", "", `selector: '{"by": "us", "of": self.metadata.name, "stage": component}'`},
		{"pipelines.v1.example.com", "video", "", `--set 'targets.pipelines\.example\.com=Patch'`},
		{"pipeline", "video", "customresourcedefinitions", "Warning: without the schema"},
		{"pipeline", "video", "replicasets", "Warning: pods that it owns through a ReplicaSet are not found"},
		{"pipeline", "video", "pods", "convention alone"},
		{"pipeline", "audio", "", `"audio" not found`},
		{"pipline", "video", "", `serves no kind "pipline"`},
		{"customresourcedefinition", "any", "", "cluster-scoped"},
	} {
		client, mapper := fakeCluster(t, stream)
		client.PrependReactor("*", tc.forbidden, func(action clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no"))
		})
		streams, _, out, errOut := genericiooptions.NewTestIOStreams()
		o := &profileOptions{environment: &environment{IOStreams: streams}, clients: &clients{dynamic: client, namespace: "ns"}, mapper: mapper, resource: tc.resource, name: tc.name}
		if err := o.run(t.Context()); err != nil {
			errOut.WriteString(err.Error())
		}
		if got := out.String() + errOut.String(); !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got\n%s", tc, got)
		}
	}
}
