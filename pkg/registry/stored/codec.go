package stored

import (
	"bytes"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/utils/lru"
)

// These two bound the memory that recent objects take.
const (
	recentObjects = 512
	largestRecent = 32 << 10
)

// NewCodec returns the codec of etcd's values: the library's JSON, in the given versions.
//
// The library decodes what it has written three times: to answer the write, for the watch cache,
// and as the previous value of the next write. This codec decodes it once and hands out copies.
func NewCodec(scheme *runtime.Scheme, versions schema.GroupVersions) runtime.Codec {
	plain := json.NewSerializerWithOptions(leadingKind{}, scheme, scheme, json.SerializerOptions{})
	codec := serializer.NewCodecFactory(scheme).CodecForVersions(plain, plain, versions, runtime.InternalGroupVersioner)
	return &onceCodec{Codec: codec, recent: lru.New(recentObjects)}
}

type onceCodec struct {
	runtime.Codec
	mu     sync.Mutex
	recent *lru.Cache
}

// decoding is shared, so that two callers who come at the same moment do the work once.
type decoding struct {
	once sync.Once
	obj  runtime.Object
	kind *schema.GroupVersionKind
	err  error
}

func (c *onceCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if defaults != nil || len(data) > largestRecent {
		return c.Codec.Decode(data, defaults, into)
	}
	d := c.decodingOf(string(data))
	d.once.Do(func() { d.obj, d.kind, d.err = c.Codec.Decode(data, nil, nil) })
	if d.err != nil || into != nil && reflect.TypeOf(into) != reflect.TypeOf(d.obj) {
		return c.Codec.Decode(data, nil, into)
	}
	obj := d.obj.DeepCopyObject()
	if into != nil {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(obj).Elem())
		obj = into
	}
	return obj, new(*d.kind), nil
}

func (c *onceCodec) decodingOf(data string) *decoding {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.recent.Get(data); ok {
		return known.(*decoding)
	}
	d := &decoding{}
	c.recent.Add(data, d)
	return d
}

// leadingKind finds the kind where the encoder puts it, before the metadata. The library's own
// MetaFactory parses the whole object for that, which is a third of the cost of decoding it.
type leadingKind struct{}

func (leadingKind) Interpret(data []byte) (*schema.GroupVersionKind, error) {
	if head, _, found := bytes.Cut(data, []byte(`,"metadata":`)); found {
		kind, err := json.DefaultMetaFactory.Interpret(append(bytes.Clone(head), '}'))
		if err == nil && kind.Kind != "" && kind.Version != "" {
			return kind, nil
		}
	}
	return json.DefaultMetaFactory.Interpret(data)
}
