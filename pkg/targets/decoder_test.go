package targets

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const widgetJSON = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"replicas":9007199254740993,"Replicas":1.5,"list":[null,"\u00e9"]}}`

func jsonSerializers(t *testing.T) (library, direct runtime.SerializerInfo) {
	t.Helper()
	negotiated := dynamic.ConfigFor(&rest.Config{}).NegotiatedSerializer
	library, _ = runtime.SerializerInfoForMediaType(negotiated.SupportedMediaTypes(), runtime.ContentTypeJSON)
	direct, _ = runtime.SerializerInfoForMediaType(withDirectDecoder(negotiated).SupportedMediaTypes(), runtime.ContentTypeJSON)
	if _, ok := direct.Serializer.(directDecoder); !ok {
		t.Fatalf("JSON is decoded by a %T", direct.Serializer)
	}
	return library, direct
}

func wantSameDecoding(t *testing.T, library, direct runtime.Decoder, data []byte, into func() runtime.Object) {
	t.Helper()
	want, _, wantErr := library.Decode(data, nil, into())
	got, _, err := direct.Decode(data, nil, into())
	if fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("%q into %T: got the error %v, want %v", data, into(), err, wantErr)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%q into %T:\n%s", data, into(), diff)
	}
}

func TestObjectsAreDecodedAsTheLibraryDoes(t *testing.T) {
	library, direct := jsonSerializers(t)
	documents := []string{
		widgetJSON,
		`{"apiVersion":"example.com/v1","kind":"WidgetList","items":[` + widgetJSON + `]}`,
		`{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}`,
		`{"apiVersion":"a/b/c","kind":"Widget"}`, `{"apiVersion":"v1","kind":7}`, `{"kind":"Widget"}`, `{"apiVersion":"v1"}`, `null`, `[]`, ``,
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		cut := random.IntN(len(widgetJSON))
		documents = append(documents, widgetJSON[:cut], widgetJSON[:cut]+widgetJSON[cut+1:])
	}
	for _, document := range documents {
		for _, into := range []func() runtime.Object{
			func() runtime.Object { return nil },
			func() runtime.Object { return &unstructured.Unstructured{} },
			func() runtime.Object { return &unstructured.UnstructuredList{} },
		} {
			wantSameDecoding(t, library.Serializer, direct.Serializer, []byte(document), into)
		}
	}
}

func TestWatchEventsAreDecodedAsTheLibraryDoes(t *testing.T) {
	library, direct := jsonSerializers(t)
	for _, event := range []string{`{"type":"MODIFIED","object":` + widgetJSON + `}`, `{"type":"ERROR","object":null}`, `{"type":7}`, `{"type":`} {
		wantSameDecoding(t, library.StreamSerializer, direct.StreamSerializer, []byte(event), func() runtime.Object { return &metav1.WatchEvent{} })
	}
}
