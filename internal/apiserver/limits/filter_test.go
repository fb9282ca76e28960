package limits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.yaml.in/yaml/v3"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

func listOf(entry string, n int) string { return "[" + strings.Repeat(entry+",", n-1) + entry + "]" }

func send(handler http.Handler, namespace, contentType, body string) *httptest.ResponseRecorder {
	ctx := request.WithRequestInfo(context.Background(), &request.RequestInfo{IsResourceRequest: namespace != "", Verb: "patch", Namespace: namespace})
	r, w := httptest.NewRequestWithContext(ctx, http.MethodPatch, "/", strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", contentType)
	handler.ServeHTTP(w, r)
	return w
}

func nothingStored(context.Context, *request.RequestInfo) ([]byte, error) {
	return nil, errors.New("not found")
}

func TestABodyPastALimitNeverReachesTheHandler(t *testing.T) {
	const asJSON, asYAML, asPatch = "application/json", "application/apply-patch+yaml", "application/json-patch+json"
	laughs := "a0: &a0 [x, x]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, test := range []struct{ namespace, contentType, body, want string }{
		{"shop", asJSON, `{"a":` + listOf("{}", 2000) + `}`, ""},
		{"shop", asJSON, `{"a":[{"b":` + listOf("{}", 2001) + `}]}`, "a[0].b: Forbidden: must have at most 2000 items"},
		{"shop", "", `{"a":` + listOf("{}", 2001) + `} and more`, "at most 2000 items"},
		{"shop", asJSON, `{` + strings.Repeat(`"a":1,`, 2000) + `"a":1}`, "at most 2000 items"},
		{"shop", asJSON, listOf(listOf("1", 200), 200), "more than 20000 values"},
		{"shop", asJSON, strings.Repeat("[", 5000), "nested more than 50 deep"},
		{"shop", asJSON, `{"a": [1, }`, ""},
		{"shop", asJSON, `{"a":"` + strings.Repeat("a", 5<<20) + `"}`, "limit is"},
		{"shop", asJSON, `{"limits":{"cpu":"1e-999999999"}}`, "limits.cpu: Forbidden: a quantity"},
		{"shop", asJSON, `{"limits":{"cpu":"1e3"},"labels":{"commit":"12e45678"}}`, ""},
		{"shop", asPatch, `[{"value":"1e-999999999","op":"add","path":"/resources/limits/cpu"}]`, "a quantity"},
		{"shop", asPatch, listOf(`{"op":"move","from":"/a","path":"/b/c"}`, 100), ""},
		{"shop", asPatch, listOf(`{"op":"move","from":"/a","path":"/b/c"}`, 101), "patch[100].path"},
		{"shop", asPatch, `[{"op":"add","value":1,"path":"` + strings.Repeat("/a", 51) + `"}]`, "patch[0].path"},
		{"shop", asYAML, "a: &a {b: c}\nd: {<<: *a}", ""},
		{"shop", asYAML, "# nothing", ""},
		{"shop", asYAML, "a: " + listOf("{}", 2001), "at most 2000 items"},
		{"shop", "Application/YAML", "a: " + listOf("{}", 900_000), "send JSON"},
		{"shop", asYAML, laughs, "more than 20000 values"},
		{"shop", asYAML, "a: &a [*a]", "nested more than 50 deep"},
		{"shop", asYAML, "a: &a " + strings.Repeat("x", 1<<20) + "\nb: " + listOf("*a", 1000), "3 MiB of text"},
		{"", asJSON, `{"groups":` + listOf(`"a"`, 5000) + `}`, ""},
		{"", asJSON, `{"groups":` + listOf(`""`, 900_000) + `}`, "Forbidden"},
	} {
		var received []byte
		handler := WithBodyLimits(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { received, _ = io.ReadAll(r.Body) }), scheme.Codecs, nothingStored)
		answer := send(handler, test.namespace, test.contentType, test.body).Body.String()
		if passed := string(received) == test.body; passed != (test.want == "") || !strings.Contains(answer, test.want) {
			t.Errorf("%.60s: passed: %t, with the answer %.300s; want %q", test.body, passed, answer, test.want)
		}
	}
}

func TestJSONAndYAMLMeasureAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var generate func(depth int) any
	generate = func(depth int) any {
		entries, fields := []any{}, map[string]any{}
		for i := range random.IntN(depth + 1) {
			entries = append(entries, generate(depth-1))
			fields[fmt.Sprint("key", i)] = entries[i]
		}
		return []any{entries, fields, `a "[{,`, random.IntN(1000)}[random.IntN(4)]
	}
	for range 300 {
		value := generate(5)
		asJSON, jsonErr := json.Marshal(value)
		var node yaml.Node
		if err := errors.Join(jsonErr, node.Encode(value)); err != nil {
			t.Fatal(err)
		}
		r := shapeValidator{bound: unbounded}
		if fault := r.yaml(&node); fault != nil || r.shape != measureStored(asJSON) {
			t.Fatalf("%s measures %+v, but as YAML %+v (%v)", asJSON, measureStored(asJSON), r.shape, fault)
		}
	}
}

func TestLargeRequestsThatHangHoldUpOnlyTheirLike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large, hanging, answer := listOf("1", 2000), make(chan struct{}, 10), make(chan struct{})
		handler := WithBodyLimits(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Content-Type") == "hang" {
				hanging <- struct{}{}
				<-answer
			}
		}), scheme.Codecs, nothingStored)
		var requests sync.WaitGroup
		defer requests.Wait()
		defer close(answer)
		for range cap(hanging) {
			requests.Go(func() { send(handler, "stuck", "hang", large) })
		}
		synctest.Wait()
		if len(hanging) != maxLargePerCaller {
			t.Errorf("%d large requests of one namespace are under way", len(hanging))
		}
		other, limiter := "other", handler.(*filter).resources
		for limiter.permitFor(other).semaphores == limiter.permitFor("stuck").semaphores {
			other += "s"
		}
		got := [...]int{send(handler, other, "", large).Code, send(handler, "stuck", "", "{}").Code, send(handler, "stuck", "", large).Code}
		if want := [...]int{http.StatusOK, http.StatusOK, http.StatusTooManyRequests}; got != want {
			t.Errorf("another namespace, a small request and one more large one got %v, want %v", got, want)
		}
	})
}
