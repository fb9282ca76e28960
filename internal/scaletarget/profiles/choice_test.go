package profiles

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestANewProfileLeavesAloneWhatWorkedWithoutIt(t *testing.T) {
	all, err := BuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	xtraDB, ray := scalebridgev1.TargetReference{APIVersion: "pxc.percona.com/v1", Kind: "PerconaXtraDBCluster"}, scalebridgev1.TargetReference{APIVersion: "ray.io/v1", Kind: "RayCluster"}
	own := &scalebridgev1.Mapping{ReplicasPath: ".spec.$(component).other"}
	for name, test := range map[string]struct {
		spec scalebridgev1.ScaleTargetSpec
		want int
	}{
		"its own scale":            {scalebridgev1.ScaleTargetSpec{TargetRef: xtraDB}, 0},
		"its own path":             {scalebridgev1.ScaleTargetSpec{TargetRef: xtraDB, Component: "haproxy", Mapping: own}, 0},
		"a component":              {scalebridgev1.ScaleTargetSpec{TargetRef: xtraDB, Component: "haproxy"}, 1},
		"a profile of the release": {scalebridgev1.ScaleTargetSpec{TargetRef: ray, Component: "gpu", Mapping: own}, 1},
	} {
		if got := Needed(Fitting(all, &test.spec), &test.spec, true); len(got) != test.want {
			t.Errorf("%s: got %d profiles, want %d", name, len(got), test.want)
		}
	}
}

func TestTheListThatHasTheComponentChoosesTheProfile(t *testing.T) {
	all, err := BuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	spec := &scalebridgev1.ScaleTargetSpec{TargetRef: scalebridgev1.TargetReference{APIVersion: "compute.functionmesh.io/v1alpha1", Kind: "FunctionMesh"}, Component: "out"}
	mesh := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"functions": []any{map[string]any{"name": "count"}}, "sinks": []any{map[string]any{"name": "out"}},
	}}}
	if got := Having(Fitting(all, spec), mesh, "out"); len(got) != 1 || got[0].Name != "function-mesh-owned-sink" {
		t.Errorf("got %d profiles, want that of sinks", len(got))
	}
}
