package memo

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestEachRequestAsksEachQuestionOnce(t *testing.T) {
	var asked int
	var got []int
	handler := WithAnswers(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for _, question := range []string{"a", "b", "a"} {
			answer, _ := Do(r.Context(), question, func() (int, error) { asked++; return asked, nil })
			got = append(got, answer)
		}
		if other, _ := Do(r.Context(), "a", func() (string, error) { return "text", nil }); other != "text" {
			t.Errorf("a question with another type of answer got %q", other)
		}
	}))
	for range 2 {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPut, "/", nil))
	}
	if want := []int{1, 2, 1, 3, 4, 3}; !slices.Equal(got, want) {
		t.Errorf("got the answers %v, want %v", got, want)
	}
}
