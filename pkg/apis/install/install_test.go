package install

import (
	"math/rand"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const seeds = 200

var (
	scheme = NewScheme()
	codecs = serializer.NewCodecFactory(scheme)
)

// validValues keeps the fuzzer to what validation lets through, where conversion depends on it.
func validValues(serializer.CodecFactory) []any {
	return []any{
		func(n *int32, c randfill.Continue) { *n = c.Int31() },
		func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31()) },
		func(mode *scalebridge.RolloutGuardMode, c randfill.Continue) {
			*mode = []scalebridge.RolloutGuardMode{"", scalebridge.RolloutGuardEnabled, scalebridge.RolloutGuardObserve, scalebridge.RolloutGuardDisabled}[c.Intn(4)]
		},
	}
}

// random returns an internal object with every field filled in by chance, and then defaulted.
func random(t *testing.T, kind schema.GroupVersionKind, seed int64) runtime.Object {
	t.Helper()
	hub := schema.GroupVersion{Group: kind.Group, Version: runtime.APIVersionInternal}
	obj, err := scheme.New(hub.WithKind(kind.Kind))
	if err != nil {
		t.Fatal(err)
	}
	fuzzer.FuzzerFor(fuzzer.MergeFuzzerFuncs(metafuzzer.Funcs, validValues), rand.NewSource(seed), codecs).Fill(obj)
	external, err := scheme.ConvertToVersion(obj, kind.GroupVersion())
	if err != nil {
		t.Fatal(err)
	}
	scheme.Default(external)
	if obj, err = scheme.ConvertToVersion(external, hub); err != nil {
		t.Fatal(err)
	}
	return obj
}

// throughTheWire encodes obj in a version and decodes it again, and checks that encoding leaves obj alone.
func throughTheWire(t *testing.T, obj runtime.Object, version schema.GroupVersion) runtime.Object {
	t.Helper()
	before := obj.DeepCopyObject()
	codec := codecs.LegacyCodec(version)
	data, err := runtime.Encode(codec, obj)
	if err != nil {
		t.Fatal(err)
	}
	if !equality.Semantic.DeepEqual(before, obj) {
		t.Fatalf("encoding as %s changed the object:\n%s", version, cmp.Diff(before, obj))
	}
	decoded, err := runtime.Decode(codec, data)
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestEveryKindSurvivesARoundTrip(t *testing.T) {
	configKinds := []string{"DeploymentConfig", "DeploymentConfigList", "DeploymentRequest", "DeploymentConfigRollback", "DeploymentLogOptions"}
	kinds := map[schema.GroupVersion][]string{
		appsv1.SchemeGroupVersion:          configKinds,
		openshiftappsv1.SchemeGroupVersion: configKinds,
		scalebridgev1.SchemeGroupVersion:   {"ScaleTarget", "ScaleTargetList", "ScaleProfile", "ScaleProfileList", "ScaleGroup", "ScaleGroupList"},
	}
	for _, version := range autoscaling.Versions() {
		kinds[version] = []string{"Scale"}
	}
	for version, names := range kinds {
		for _, name := range names {
			t.Run(version.String()+"/"+name, func(t *testing.T) {
				for seed := range int64(seeds) {
					want := random(t, version.WithKind(name), seed)
					if got := throughTheWire(t, want, version); !equality.Semantic.DeepEqual(want, got) {
						t.Fatalf("seed %d:\n%s", seed, cmp.Diff(want, got))
					}
				}
			})
		}
	}
}

func TestAConfigLosesOnlyTheServersRecordsInTheOpenShiftView(t *testing.T) {
	for seed := range int64(seeds) {
		want := random(t, appsv1.SchemeGroupVersion.WithKind("DeploymentConfig"), seed).(*apps.DeploymentConfig)
		got := throughTheWire(t, want, openshiftappsv1.SchemeGroupVersion)
		want.Status.CountLog, want.Status.Rollout = scalebridge.CountLog{}, nil
		if !equality.Semantic.DeepEqual(want, got) {
			t.Fatalf("seed %d:\n%s", seed, cmp.Diff(runtime.Object(want), got))
		}
	}
}

func TestAbsentTriggersDifferFromAnEmptyList(t *testing.T) {
	for _, version := range []schema.GroupVersion{appsv1.SchemeGroupVersion, openshiftappsv1.SchemeGroupVersion} {
		for spec, want := range map[string]int{`{}`: 1, `{"triggers":null}`: 1, `{"triggers":[]}`: 0} {
			sent, err := runtime.Decode(codecs.UniversalDecoder(), []byte(`{"apiVersion":"`+version.String()+`","kind":"DeploymentConfig","spec":`+spec+`}`))
			if err != nil {
				t.Fatal(err)
			}
			stored := throughTheWire(t, sent.DeepCopyObject(), appsv1.SchemeGroupVersion).(*apps.DeploymentConfig)
			if got := len(stored.Spec.Triggers); got != want {
				t.Errorf("%s with spec %s is stored with %d triggers, want %d", version, spec, got, want)
			}
		}
	}
}
