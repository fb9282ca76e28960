package drain

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericfilters "k8s.io/apiserver/pkg/server/filters"
)

func TestAClientIsToldOfEveryConnectionThatAStopWillClose(t *testing.T) {
	const collection = "/apis/scalebridge.dev/v1/scaletargets"
	stopping := make(chan struct{})
	handler := WithoutReuse(http.NotFoundHandler(), genericfilters.BasicLongRunningRequestCheck(sets.NewString("watch"), nil))
	handler = filters.WithRequestInfo(handler, &request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")})
	server := httptest.NewServer(Filter(handler, stopping, time.Hour))
	defer server.Close()

	closes := func(path string) bool {
		t.Helper()
		get, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := server.Client().Do(get)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.Close
	}
	if closes(collection) {
		t.Error("a list ends its connection although the server is not stopping")
	}
	if !closes(collection + "?watch=true") {
		t.Error("a watch, which may last until the server stops, leaves its connection to be used again")
	}
	close(stopping)
	if !closes(collection) {
		t.Error("a list leaves its connection to be used again although the server is stopping")
	}
}
