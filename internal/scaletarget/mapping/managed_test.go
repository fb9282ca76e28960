package mapping

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestAManagedPathNamesOnlyItsOwnEntrysCount(t *testing.T) {
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"pools": []any{
		map[string]any{"name": "a", "size": int64(1)}, map[string]any{"name": "b"},
	}}}}
	m, errs := Compile(scalebridgev1.Mapping{ReplicasPath: `.spec.pools[?(@.name=="b")].size`}, nil)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	at, err := m.Locate(object, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		path fieldpath.Path
		want bool
	}{
		{fieldpath.MakePathOrDie("spec", "pools", fieldpath.KeyByFields("name", "b"), "size"), true},
		{fieldpath.MakePathOrDie("spec", "pools", fieldpath.KeyByFields("name", "a"), "size"), false},
		{fieldpath.MakePathOrDie("spec", "pools", fieldpath.KeyByFields("name", "gone"), "size"), false},
		{fieldpath.MakePathOrDie("spec", "pools", fieldpath.KeyByFields("name", "b")), false},
		{fieldpath.MakePathOrDie("spec", "pools"), false},
	} {
		if got := at.IsManagedAs(object, c.path); got != c.want {
			t.Errorf("%s: got %t", c.path, got)
		}
	}
}
