package targets

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// newDynamicClient returns the library's client, but with a directDecoder for JSON.
func newDynamicClient(config *rest.Config) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.NegotiatedSerializer = withDirectDecoder(config.NegotiatedSerializer)
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return dynamic.New(client), nil
}

type negotiatedSerializer struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
}

func (s negotiatedSerializer) SupportedMediaTypes() []runtime.SerializerInfo { return s.mediaTypes }

func withDirectDecoder(library runtime.NegotiatedSerializer) runtime.NegotiatedSerializer {
	mediaTypes := slices.Clone(library.SupportedMediaTypes())
	for i, info := range mediaTypes {
		if info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer = directDecoder{stream.Serializer}
			mediaTypes[i].Serializer, mediaTypes[i].StreamSerializer = directDecoder{info.Serializer}, &stream
		}
	}
	return negotiatedSerializer{library, mediaTypes}
}

// directDecoder parses an object or a watch event once, where the library parses it up to three
// times. Lists, a Status and whatever is malformed are left to the library.
type directDecoder struct {
	runtime.Serializer
}

func (d directDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	switch into := into.(type) {
	case *metav1.WatchEvent:
		if utiljson.Unmarshal(data, into) == nil {
			return into, &schema.GroupVersionKind{Version: "v1", Kind: metav1.WatchEventKind}, nil
		}
	case *unstructured.Unstructured:
		if obj, kind := decodeObject(data); obj != nil {
			*into = *obj
			return into, kind, nil
		}
	case nil:
		if obj, kind := decodeObject(data); obj != nil {
			return obj, kind, nil
		}
	}
	return d.Serializer.Decode(data, defaults, into)
}

func decodeObject(data []byte) (*unstructured.Unstructured, *schema.GroupVersionKind) {
	obj := &unstructured.Unstructured{}
	if utiljson.Unmarshal(data, &obj.Object) != nil {
		return nil, nil
	}
	kind := obj.GroupVersionKind()
	if kind.Version == "" || kind.Kind == "" || kind.Kind == "Status" {
		return nil, nil
	}
	return obj, &kind
}
