package targets

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestATargetIsKeptWithNoManagedFieldsButTheServersOwn(t *testing.T) {
	const count = `{"f:spec":{"f:size":{}}}`
	obj := &unstructured.Unstructured{}
	var entries []metav1.ManagedFieldsEntry
	for _, manager := range []string{"gitops", FieldManager, FieldManager + "-scalegroup", FieldManager + "-0badcafe"} {
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(count)})
	}
	obj.SetManagedFields(entries)
	var got []string
	for _, claim := range trim(obj) {
		got = append(got, claim.Manager+" "+claim.FieldsV1.GetRawString())
	}
	if want := []string{FieldManager + " " + count, FieldManager + "-0badcafe " + count}; !slices.Equal(got, want) || obj.GetManagedFields() != nil {
		t.Errorf("got the claims %q, and %v are left; want %q", got, obj.GetManagedFields(), want)
	}
}

func TestTheManagerOfACountIsWhoeverSetItLast(t *testing.T) {
	entry := func(manager string, second int64, subresource, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Time: &metav1.Time{Time: time.Unix(second, 0)}, Subresource: subresource, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	const count, image = `{"f:spec":{"f:web":{"f:size":{}}}}`, `{"f:spec":{"f:web":{".":{},"f:image":{}}}}`
	type entries = []metav1.ManagedFieldsEntry
	for name, test := range map[string]struct {
		entries entries
		want    string
	}{
		"its owner, not the latest writer":   {entries{entry("a", 1, "", count), entry("b", 2, "", image)}, "a"},
		"the later of two owners":            {entries{entry("a", 2, "", count), entry("b", 1, "", count)}, "a"},
		"the owner of an atomic parent":      {entries{entry("a", 1, "", `{"f:spec":{"f:web":{}}}`), entry("b", 2, "", `{"f:spec":{"f:db":{}}}`)}, "a"},
		"a writer of the own Scale":          {entries{entry("a", 1, "scale", `{"f:spec":{"f:instances":{}}}`), entry("b", 2, "", image)}, "a"},
		"with no owner, the latest writer":   {entries{entry("a", 1, "", image), entry("b", 2, "", image), entry("c", 3, "status", `{"f:status":{}}`)}, "b"},
		"with no owner, never the server":    {entries{entry("a", 1, "", image), entry(FieldManager, 2, "", image)}, "a"},
		"not one who has only the spec left": {entries{entry("a", 1, "", `{"f:spec":{}}`), entry(FieldManager, 1, "", count)}, FieldManager},
		"the writer just before a sibling":   {entries{entry("a", 99, "", image), entry(FieldManager+"-0badcafe", 100, "", count)}, "a"},
		"not one long before a sibling":      {entries{entry("a", 1, "", image), entry(FieldManager+"-0badcafe", 100, "", count)}, UnknownManager},
		"a name that only begins as ours":    {entries{entry("a", 1, "", image), entry("scalebridge-scalegroup", 100, "", count)}, "scalebridge-scalegroup"},
		"as long as a sibling's, not hex":    {entries{entry("scalebridge-operator", 1, "", count)}, "scalebridge-operator"},
		"hex, but shorter than a sibling's":  {entries{entry("scalebridge-cd", 1, "", count)}, "scalebridge-cd"},
		"a sibling's name, and more":         {entries{entry("scalebridge-0badcafe-ci", 1, "", count)}, "scalebridge-0badcafe-ci"},
		"no record":                          {nil, UnknownManager},
	} {
		if got := managerOf(test.entries, []string{"spec", "web", "size"}, FieldManager, true); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
