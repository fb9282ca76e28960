package webhook

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func setting(count int) Func {
	return func(context.Context, *admissionv1.AdmissionRequest) Mutation {
		return Mutation{Patch: []Operation{Set("/spec/replicas", count)}}
	}
}

func TestTheOverrulingPatchIsAppliedLast(t *testing.T) {
	got := setting(1).OverruledBy(setting(2))(t.Context(), nil).Patch
	if want := []Operation{Set("/spec/replicas", 1), Set("/spec/replicas", 2)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestACallerCannotMakeTheAnswerLong(t *testing.T) {
	for _, review := range []string{`{"request": {"uid": "LONG"}}`, `{"kind": "LONG", "request": {}}`} {
		w := httptest.NewRecorder()
		setting(1).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Replace(review, "LONG", strings.Repeat("a", 1<<20), 1))))
		if w.Body.Len() > 1<<10 {
			t.Errorf("%s is answered with %d bytes", review, w.Body.Len())
		}
	}
}
