package profiles

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// resourceAnnotation gives the plural of a profile's kind, which RBAC needs and the profile does not.
	resourceAnnotation = "scalebridge.dev/resource"
	testedOnAnnotation = "scalebridge.dev/tested-on"
)

func builtIn(t *testing.T) []scalebridgev1.ScaleProfile {
	t.Helper()
	all, err := BuiltIn()
	must(t, err)
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachBuiltInProfileIsValidAndSaysWhatItIs(t *testing.T) {
	for _, profile := range builtIn(t) {
		if errs := mapping.ValidateProfile(&profile.Spec, nil); len(errs) > 0 {
			t.Errorf("%s: %v", profile.Name, errs)
		}
		if _, err := fs.Stat(files, "builtin/"+profile.Name+".yaml"); err != nil {
			t.Errorf("%s is not in a file of its name", profile.Name)
		}
		for _, key := range []string{resourceAnnotation, testedOnAnnotation, "kubernetes.io/description"} {
			if profile.Annotations[key] == "" {
				t.Errorf("%s lacks the annotation %s", profile.Name, key)
			}
		}
		if why := WhyNone(profile.Spec.Group, profile.Spec.Kind); why != "" {
			t.Errorf("%s is for a kind that is said to have no profile: %s", profile.Name, why)
		}
	}
}

func TestAKindThatIsLeftOutOnPurposeHasARemedy(t *testing.T) {
	for _, kind := range []string{"RayJob", "RayService"} {
		if why := WhyNone("ray.io", kind); !strings.Contains(why, "target the RayCluster") {
			t.Errorf("%s: got %q", kind, why)
		}
		if why := WhyNone("example.com", kind); why != "" {
			t.Errorf("%s of another group: got %q", kind, why)
		}
	}
}

func TestTheFittingProfileFollowsKindAndComponent(t *testing.T) {
	profile := func(name, kind, path string) scalebridgev1.ScaleProfile {
		return scalebridgev1.ScaleProfile{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       scalebridgev1.ScaleProfileSpec{Group: "example.com", Kind: kind, Mapping: scalebridgev1.Mapping{ReplicasPath: path}},
		}
	}
	all := []scalebridgev1.ScaleProfile{
		profile("whole", "Both", ".spec.size"), profile("part", "Both", ".spec.$(component).size"),
		profile("parts", "Parts", ".spec.$(component).size"),
		profile("one", "Twice", ".spec.a"), profile("other", "Twice", ".spec.b"),
	}
	for _, test := range []struct {
		apiVersion, kind, component, ownPath string
		want                                 []string
	}{
		{"example.com/v1", "Both", "", "", []string{"whole"}},
		{"example.com/v2", "Both", "web", "", []string{"part"}},
		{"example.org/v1", "Both", "", "", nil},
		{"example.com/v1", "Parts", "", "", []string{"parts"}},
		{"example.com/v1", "Parts", "", ".spec.dashboards.size", nil},
		{"example.com/v1", "Twice", "", "", []string{"one", "other"}},
	} {
		var got []string
		for _, fitting := range Fitting(all, &scalebridgev1.ScaleTargetSpec{
			TargetRef: scalebridgev1.TargetReference{APIVersion: test.apiVersion, Kind: test.kind},
			Component: test.component,
			Mapping:   &scalebridgev1.Mapping{ReplicasPath: test.ownPath},
		}) {
			got = append(got, fitting.Name)
		}
		if !cmp.Equal(test.want, got) {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
