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

// newDynamicClient returns the library's client, but that parses a target three times to decode it,
// and six times in a watch. That was a sixth of the server's time for a write.
func newDynamicClient(config *rest.Config) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.NegotiatedSerializer = directJSON{config.NegotiatedSerializer}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return dynamic.New(client), nil
}

type directJSON struct{ runtime.NegotiatedSerializer }

func (s directJSON) SupportedMediaTypes() []runtime.SerializerInfo {
	info, _ := runtime.SerializerInfoForMediaType(s.NegotiatedSerializer.SupportedMediaTypes(), runtime.ContentTypeJSON)
	stream := *info.StreamSerializer
	stream.Serializer = direct{stream.Serializer}
	info.Serializer, info.StreamSerializer = direct{info.Serializer}, &stream
	return []runtime.SerializerInfo{info}
}

// direct does not first look for the kind. It leaves lists, statuses and errors to the library.
type direct struct{ runtime.Serializer }

func (d direct) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if event, ok := into.(*metav1.WatchEvent); ok {
		return event, nil, utiljson.Unmarshal(data, event)
	}
	if given, ok := into.(*unstructured.Unstructured); ok || into == nil {
		decoded := &unstructured.Unstructured{}
		if utiljson.Unmarshal(data, &decoded.Object) == nil && !slices.Contains([]string{"", "Status"}, decoded.GetKind()) {
			if ok {
				*given, decoded = *decoded, given
			}
			return decoded, new(decoded.GroupVersionKind()), nil
		}
	}
	return d.Serializer.Decode(data, defaults, into)
}
