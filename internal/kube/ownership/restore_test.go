package ownership

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// entries parses "flux/Apply: paused replicas", in which the names are fields of spec.
func entries(lines ...string) (all []metav1.ManagedFieldsEntry) {
	for _, line := range lines {
		who, names, _ := strings.Cut(line, ": ")
		manager, operation, _ := strings.Cut(who, "/")
		fields := `{"f:spec":{"f:` + strings.ReplaceAll(names, " ", `":{},"f:`) + `":{}}}`
		all = append(all, metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationType(operation), FieldsV1: metav1.NewFieldsV1(fields)})
	}
	return all
}

func TestAKeptWriteLeavesTheCountsOwnersAsTheyWere(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want []string }{
		"a forced apply takes it from the HPA": {
			before: []string{"flux/Apply: paused", "hpa/Update: replicas"},
			after:  []string{"flux/Apply: paused replicas template"},
			want:   []string{"flux/Apply: paused template", "hpa/Update: replicas"},
		},
		"a new writer owns nothing else": {
			before: []string{"hpa/Update: replicas"},
			after:  []string{"flux/Update: replicas"},
			want:   []string{"hpa/Update: replicas"},
		},
		"the writer owned it already": {
			before: []string{"flux/Apply: paused replicas"},
			after:  []string{"flux/Apply: paused replicas"},
			want:   []string{"flux/Apply: paused replicas"},
		},
		"the applier leaves it out": {
			before: []string{"flux/Apply: paused replicas"},
			after:  []string{"flux/Apply: paused"},
			want:   []string{"flux/Apply: paused"},
		},
		"another applier loses other fields for good": {
			before: []string{"helm/Apply: paused replicas template"},
			after:  []string{"flux/Apply: paused replicas", "helm/Apply: template"},
			want:   []string{"helm/Apply: replicas template", "flux/Apply: paused"},
		},
	} {
		got := Restore(entries(c.before...), entries(c.after...), "flux", replicasField.Equals)
		if !slices.EqualFunc(got, entries(c.want...), func(a, b metav1.ManagedFieldsEntry) bool { return sameManager(a, b) && Fields(a).Equals(Fields(b)) }) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}
