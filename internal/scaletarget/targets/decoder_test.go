package targets

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

func TestTheClientDecodesAsTheLibrarysDoes(t *testing.T) {
	const (
		widget  = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"size":9007199254740993,"Size":1.5,"none":null}}`
		failure = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410,"message":"too old"}`
	)
	type answer struct {
		code int
		body string
	}
	for name, answer := range map[string]answer{
		"an object":       {http.StatusOK, widget},
		"one with items":  {http.StatusOK, `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"items":[{"size":1}]}`},
		"a list":          {http.StatusOK, `{"apiVersion":"example.com/v1","kind":"WidgetList","metadata":{"resourceVersion":"7"},"items":[` + widget + `]}`},
		"a refusal":       {http.StatusGone, failure},
		"a failure as OK": {http.StatusOK, failure},
		"no kind":         {http.StatusOK, `{"metadata":{"name":"a"}}`},
		"no object":       {http.StatusOK, `[1]`},
		"cut short":       {http.StatusOK, widget[:40]},
	} {
		t.Run(name, func(t *testing.T) {
			host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", runtime.ContentTypeJSON)
				if r.URL.Query().Has("watch") {
					fmt.Fprintf(w, `{"type":"ADDED","object":%s}{"type":"ERROR","object":%s}`, widget, failure)
					return
				}
				w.WriteHeader(answer.code)
				fmt.Fprint(w, answer.body)
			}))
			defer host.Close()
			type results struct {
				Object, List runtime.Object
				Events       []watch.Event
				Errors       string
			}
			use := func(client dynamic.Interface, err error) (r results) {
				if err != nil {
					t.Fatal(err)
				}
				widgets := client.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"})
				var getErr, listErr error
				r.Object, getErr = widgets.Get(t.Context(), "a", metav1.GetOptions{})
				r.List, listErr = widgets.List(t.Context(), metav1.ListOptions{})
				r.Errors = fmt.Sprint(getErr, listErr)
				events, err := widgets.Watch(t.Context(), metav1.ListOptions{})
				if err != nil {
					t.Fatal(err)
				}
				for event := range events.ResultChan() {
					r.Events = append(r.Events, event)
				}
				return r
			}
			config := &rest.Config{Host: host.URL}
			want := use(dynamic.NewForConfig(config))
			if diff := cmp.Diff(want, use(newDynamicClient(config))); diff != "" || len(want.Events) != 2 {
				t.Errorf("%d events (-library +ours):\n%s", len(want.Events), diff)
			}
		})
	}
}
