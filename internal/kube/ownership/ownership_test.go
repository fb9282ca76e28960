package ownership

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var replicasField = fieldpath.MakePathOrDie("spec", "replicas")

func TestAnEntryOwnsOnlyTheFieldsThatItNames(t *testing.T) {
	for fields, want := range map[string]struct {
		depth               int
		whole, owns, mayOwn bool
	}{
		`{"f:spec":{"f:replicas":{}}}`:               {2, true, true, true},
		`{"f:spec":{"f:replicas":{"f:web":{}}}}`:     {2, false, false, true},
		`{"f:spec":{".":{},"f:paused":{}}}`:          {1, false, false, false},
		`{"f:spec":{}}`:                              {1, true, false, false},
		`{"f:spec":{},"f:status":{"f:replicas":{}}}`: {1, true, false, true},
		`{"f:status":{"f:replicas":{}}}`:             {},
		`{"f:spec":`:                                 {},
		``:                                           {},
	} {
		var entry metav1.ManagedFieldsEntry
		if fields != "" {
			entry.FieldsV1 = metav1.NewFieldsV1(fields)
		}
		got := want
		got.depth, got.whole = Depth(entry, "spec", "replicas")
		got.owns, got.mayOwn = Owns(entry, "spec", "replicas"), MayOwn(entry, replicasField)
		if got != want {
			t.Errorf("%s: got %+v, want %+v", fields, got, want)
		}
	}
}

func TestTheWriterIsWhoeverGainedFields(t *testing.T) {
	before := entries("flux/Apply: paused replicas", "helm/Update: template")
	for want, after := range map[string][]string{
		"":        {"flux/Apply: paused", "helm/Update: template"},
		"helm":    {"flux/Apply: paused", "helm/Update: replicas template"},
		"kubectl": {"flux/Apply: paused", "helm/Update: template", "kubectl/Update: replicas"},
	} {
		if got := Writer(before, entries(after...)); got != want {
			t.Errorf("after %q: got %q, want %q", after, got, want)
		}
	}
}

func TestDropNeverLeavesAnEmptyRecord(t *testing.T) {
	for _, test := range []struct {
		before  []string
		want    string
		dropped bool
	}{
		{nil, "", false},
		{[]string{"flux/Apply: paused"}, "flux", false},
		{[]string{"us/Update: replicas", "flux/Apply: paused", "also-us/Update: template"}, "flux", true},
		{[]string{"also-us/Update: replicas"}, "us-placeholder", true},
	} {
		object := &metav1.ObjectMeta{ManagedFields: entries(test.before...)}
		dropped := Drop(object, "us", "also-us")
		same := slices.EqualFunc(object.ManagedFields, strings.Fields(test.want), func(entry metav1.ManagedFieldsEntry, name string) bool { return entry.Manager == name })
		if dropped != test.dropped || !same {
			t.Errorf("%q: got %t and %v, want %t and %q", test.before, dropped, object.ManagedFields, test.dropped, test.want)
		}
	}
}
