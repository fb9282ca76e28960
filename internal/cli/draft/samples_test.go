package draft

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// The floors are shares of the samples, a little under what is reached, so that a new sample may be a miss.
const pathFloor, podsFloor = 0.78, 0.72

type sample struct {
	Object *unstructured.Unstructured
	Pods   []struct {
		Count  int
		Labels labels.Set
	}
	Cases []struct {
		Component, Error string
		Set              map[string]any
	}
}

// The draft sees a sample's object and all its pods, and no schema. It is held to the sample's first plain
// case: some component of the first guess must lead to the same field, and then select the same pods.
func TestTheFirstGuessIsRightForMostBuiltInKinds(t *testing.T) {
	builtIn, err := profiles.BuiltIn()
	must(t, err)
	var tried, paths, pods int
	kinds := map[schema.GroupKind]bool{}
	for _, profile := range builtIn {
		content, err := os.ReadFile("../../scaletarget/profiles/testdata/" + profile.Name + ".yaml")
		must(t, err)
		var sample sample
		must(t, utilyaml.Unmarshal(content, &sample))
		s := Workload{Object: sample.Object}
		for _, pod := range sample.Pods {
			s.Pods = append(s.Pods, slices.Repeat([]labels.Set{pod.Labels}, pod.Count)...)
		}
		var want *mapping.Reading
		for _, c := range sample.Cases {
			if want == nil && c.Error == "" && len(c.Set) == 0 {
				want, err = read(t, mapping.OfProfile(&profile.Spec, c.Component), s, c.Component)
				must(t, err)
			}
		}
		if want == nil || want.Location == nil {
			t.Logf("%s: left out, since it has no path or no plain case", profile.Name)
			continue
		}
		tried, kinds[sample.Object.GroupVersionKind().GroupKind()] = tried+1, true
		d, err := Guess(s, "")
		if err != nil {
			t.Logf("%s: %v", profile.Name, err)
			continue
		}
		var got *mapping.Reading
		for _, component := range d.Components {
			if reading, err := read(t, d.Mapping, s, component); err == nil && pointerOf(reading) == pointerOf(want) {
				got = reading
			}
		}
		if got == nil {
			t.Logf("%s: the path is %s, not %s", profile.Name, want.Location, d.Mapping.ReplicasPath)
			continue
		}
		if paths++; slices.ContainsFunc(s.Pods, func(pod labels.Set) bool { return got.Selector.Matches(pod) != want.Selector.Matches(pod) }) {
			t.Logf("%s: the pods are %s, not %s", profile.Name, want.Selector, got.Selector)
			continue
		}
		pods++
	}
	t.Logf("Of %d samples of %d kinds, the path is right for %d, and the pods too for %d.", tried, len(kinds), paths, pods)
	if tried == 0 || float64(paths) < pathFloor*float64(tried) || float64(pods) < podsFloor*float64(tried) {
		t.Errorf("want the shares %v and %v at least", pathFloor, podsFloor)
	}
}

func read(t *testing.T, spec scalebridgev1.Mapping, s Workload, component string) (*mapping.Reading, error) {
	t.Helper()
	compiled, errs := mapping.Compile(spec, nil)
	must(t, errs.ToAggregate())
	return compiled.Read(s.Object, nil, component)
}

// pointerOf names a field however its path is spelt.
func pointerOf(reading *mapping.Reading) string {
	writes, err := reading.Location.Writes(1)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(writes[0])
}
