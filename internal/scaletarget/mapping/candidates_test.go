package mapping

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestComponentsAreFoundWhereverAPathHasThem(t *testing.T) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON([]byte(`{"kind": "Cache", "spec": {"size": 1, "readPool": {}, "writePool": {},
  "groups": [{"meta": {"name": "b"}, "type": "x"}, 7, {"meta": {"name": 1}}, {"meta": {"name": "a"}, "type": "y"}]}}`)); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ path, components, want string }{
		{path: ".spec.size"},
		{path: ".spec.$(component)Pool.size", want: "read write"},
		{path: ".spec.$(component).size", components: `["z", "absent"]`, want: "absent z"},
		{path: `.spec.groups[?(@.type=="x" && @.meta.name=="$(component)")].size`, want: "b a"},
		{path: `.spec.absent[?(@.name=="$(component)")].size`},
		{path: `.spec.readPool[?(@.name=="$(component)")].size`},
		{path: ".spec.groups.$(component)"},
		{path: ".spec.size.inner.$(component)"},
	} {
		m, errs := Compile(scalebridgev1.Mapping{ReplicasPath: tc.path, Components: tc.components}, nil)
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		if got := strings.Join(m.Components(object), " "); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
