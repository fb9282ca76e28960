package profiles

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// readBinding reads a ResourceBinding by the profile that a ScaleTarget with that component gets.
func readBinding(t *testing.T, component, fields string) (int32, error) {
	t.Helper()
	content, err := yaml.YAMLToJSON([]byte("{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, " + fields + "}"))
	must(t, err)
	binding := &unstructured.Unstructured{}
	must(t, binding.UnmarshalJSON(content))
	ofKind := slices.DeleteFunc(builtIn(t), func(profile scalebridgev1.ScaleProfile) bool { return profile.Spec.Kind != binding.GetKind() })
	fitting := Fitting(ofKind, &scalebridgev1.ScaleTargetSpec{
		TargetRef: scalebridgev1.TargetReference{APIVersion: binding.GetAPIVersion(), Kind: binding.GetKind()}, Component: component,
	})
	if len(fitting) != 1 {
		t.Fatalf("%d profiles fit the component %q", len(fitting), component)
	}
	reading, err := compile(t, fitting[0].Spec.Mapping).Read(binding, nil, component)
	if err != nil {
		return 0, err
	}
	return reading.Replicas, nil
}

func TestBothKarmadaProfilesTellAZeroFromAnUnknownCount(t *testing.T) {
	const unknown = -1
	for name, test := range map[string]struct {
		entry string
		want  int32
	}{
		"not applied":                     {"applied: false", unknown},
		"a null status":                   {"status: null", unknown},
		"an empty status":                 {"status: {}", unknown},
		"not observed":                    {"status: {generation: 1, resourceTemplateGeneration: 1}", unknown},
		"observed before its first pod":   {"status: {generation: 1, observedGeneration: 1, unavailableReplicas: 2}", unknown},
		"in the middle of a Recreate":     {"health: Unhealthy, status: {generation: 2, observedGeneration: 2}", unknown},
		"raised from 0, and not observed": {"status: {generation: 3, observedGeneration: 2}", unknown},
		"scaled to 0":                     {"health: Healthy, status: {generation: 2, observedGeneration: 2}", 0},
		"running, with no ready pod":      {"health: Unhealthy, status: {generation: 2, observedGeneration: 1, replicas: 2, unavailableReplicas: 2}", 2},
		"a new StatefulSet":               {"health: Unhealthy, status: {generation: 1, replicas: 0}", unknown},
		"a StatefulSet at 0":              {"health: Healthy, status: {generation: 2, replicas: 0}", 0},
		"a StatefulSet that runs":         {"health: Healthy, status: {generation: 2, replicas: 2}", 2},
	} {
		for _, component := range []string{"east", ""} {
			got, err := readBinding(t, component, fmt.Sprintf("spec: {replicas: 5, clusters: [{name: east, replicas: 5}]}, status: {aggregatedStatus: [{clusterName: east, %s}]}", test.entry))
			if err != nil {
				got = unknown
			}
			if got != test.want {
				t.Errorf("%s, with the component %q: got %d and %v, want %d", name, component, got, err, test.want)
			}
		}
	}
}

func TestABindingOfAThousandClustersIsSummed(t *testing.T) {
	var clusters, reports string
	for i := range 1000 {
		clusters += fmt.Sprintf("{name: member-%d, replicas: %d},", i, i/990)
		reports += fmt.Sprintf("{clusterName: member-%d, health: Healthy, status: {generation: 1, observedGeneration: 1, replicas: 2}},", i)
	}
	if got, err := readBinding(t, "", "spec: {clusters: ["+clusters+"]}, status: {aggregatedStatus: ["+reports+"]}"); got != 2000 {
		t.Errorf("got %d and %v", got, err)
	}
}
