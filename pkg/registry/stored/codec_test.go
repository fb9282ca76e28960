package stored

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/install"
)

func TestTheCodecReadsAndWritesAsTheLibrarysDoes(t *testing.T) {
	scheme := install.NewScheme()
	library := serializer.NewCodecFactory(scheme).LegacyCodec(appsv1.SchemeGroupVersion)
	codec := NewCodec(scheme, schema.GroupVersions{appsv1.SchemeGroupVersion})
	const kind, version, metadata = `"kind":"DeploymentConfig"`, `"apiVersion":"apps.scalebridge.dev/v1"`, `"metadata":{"labels":{"a":"b"},"managedFields":[{"fieldsV1":{"f:spec":{}}},{"fieldsV1":{"f:status":{}}}]}`

	for _, data := range []string{
		`{` + kind + `,` + version + `,` + metadata + `}`,
		`{` + kind + `,` + metadata + `,` + version + `}`,
		`{` + metadata + `,` + version + `,` + kind + `}`,
		`{"spec":{"template":{"spec":{},"metadata":{}}},` + kind + `,` + version + `,` + metadata + `}`,
	} {
		want, err := runtime.Decode(library, []byte(data))
		if err != nil {
			t.Fatal(err)
		}
		for _, into := range []runtime.Object{nil, &apps.DeploymentConfig{}, nil} {
			got, _, err := codec.Decode([]byte(data), nil, into)
			if err != nil || into != nil && got != into {
				t.Fatalf("%s: got %p for %p, and %v", data, got, into, err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s:\n%s", data, diff)
			}
			if diff := cmp.Diff(runtime.EncodeOrDie(library, want), runtime.EncodeOrDie(codec, got)); diff != "" {
				t.Fatalf("%s is encoded differently:\n%s", data, diff)
			}
			// The next caller must not see these.
			got.(*apps.DeploymentConfig).ResourceVersion = "7"
			if into != nil {
				got.(*apps.DeploymentConfig).Labels["a"] = "changed"
			}
		}
	}

	for range 2 {
		if _, err := runtime.Decode(codec, []byte(`{`+kind+`,`+version+`,`+metadata)); err == nil {
			t.Error("a truncated value was decoded")
		}
	}
}
