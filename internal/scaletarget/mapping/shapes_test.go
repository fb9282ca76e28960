package mapping

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"scalebridge.dev/scalebridge/internal/scale/bounds"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func mustRead(t *testing.T, s spec, object *unstructured.Unstructured, component string) *Reading {
	t.Helper()
	s.Selector = `"app=web"`
	reading, err := mustCompile(t, s).Read(object, nil, component)
	if err != nil {
		t.Fatal(err)
	}
	return reading
}

func written(t *testing.T, reading *Reading, object *unstructured.Unstructured, replicas int32) *unstructured.Unstructured {
	t.Helper()
	patch, err := reading.Location.Patch(replicas)
	if err == nil {
		object, err = apply(t, object, patch)
	}
	if err != nil {
		t.Fatalf("%s: %v", patch, err)
	}
	return object
}

func TestFieldsThatAreSetTogetherShareTheirAbsentParents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The cases have to repeat.
	for range 500 {
		object, want := decode(t, "{spec: {other: 1}}"), decode(t, "{spec: {other: 1}}")
		s := spec{DefaultReplicas: "1"}
		for i := range 1 + random.IntN(5) {
			names := []string{"spec"}
			for range random.IntN(4) {
				names = append(names, []string{"a", "b"}[random.IntN(2)])
			}
			names = append(names, fmt.Sprint("field", i))
			path := "." + strings.Join(names, ".")
			if i == 0 {
				s.ReplicasPath = path
			} else {
				s.AlsoSet = append(s.AlsoSet, scalebridgev1.FieldValue{Path: path, Value: fmt.Sprint("replicas + ", i)})
			}
			if random.IntN(4) == 0 {
				_ = unstructured.SetNestedField(object.Object, int64(2), names...)
			}
			_ = unstructured.SetNestedField(want.Object, int64(5+i), names...)
		}
		if diff := cmp.Diff(want, written(t, mustRead(t, s, object, ""), object, 5)); diff != "" {
			t.Fatalf("%+v (-want +got):\n%s", s, diff)
		}
	}
}

func TestAWriteFailsIfAFieldOfAlsoSetHasChanged(t *testing.T) {
	s := spec{ReplicasPath: ".spec.min", AlsoSet: []scalebridgev1.FieldValue{{Path: ".spec.max", Value: "self.spec.max > replicas ? self.spec.max : replicas"}}}
	patch, err := mustRead(t, s, decode(t, "{spec: {min: 2, max: 2}}"), "").Location.Patch(5)
	if err != nil {
		t.Fatal(err)
	}
	_, err = apply(t, decode(t, "{spec: {min: 2, max: 9}}"), patch)
	wantError(t, err, "/spec/max")
}

func TestAnEntryIsPickedBySeveralKeys(t *testing.T) {
	const pools = "{spec: {pools: [{cell: a, type: rdonly, n: 1}, {cell: b, type: replica, n: 2}, {cell: a, type: replica, n: %d}]}}"
	s := spec{ReplicasPath: `.spec.pools[?(@.cell=="$(component)" && @.type=="replica")].n`, Selector: `"a=b"`}
	object := decode(t, strings.ReplaceAll(fmt.Sprintf(pools, 3), "n:", "'n':"))
	if diff := cmp.Diff(decode(t, strings.ReplaceAll(fmt.Sprintf(pools, 7), "n:", "'n':")), written(t, mustRead(t, s, object, "a"), object, 7)); diff != "" {
		t.Error(diff)
	}
	_, err := mustCompile(t, s).Read(object, nil, "c")
	wantError(t, err, `no entry whose cell is "c" and type is "replica"`, "a/rdonly, b/replica, a/replica")
}

func TestTheCountIsWhatTheOperatorMakesOfTheStoredOne(t *testing.T) {
	s := spec{ReplicasPath: ".spec.size", DefaultReplicas: "0", EffectiveReplicas: "replicas < 0 ? null : dyn(replicas < 2 ? 2 : replicas)"}
	for object, want := range map[string]Reading{
		"{spec: {}}":         {Replicas: 2, Blank: true},
		"{spec: {size: 0}}":  {Replicas: 2, Blank: true},
		"{spec: {size: 5}}":  {Replicas: 5},
		"{spec: {size: -1}}": {Unset: true},
	} {
		if got := mustRead(t, s, decode(t, object), ""); got.Replicas != want.Replicas || got.Blank != want.Blank || got.Unset != want.Unset {
			t.Errorf("%s reads as %+v, want %+v", object, got, want)
		}
	}
	_, err := mustCompile(t, s).Read(decode(t, "{spec: {size: 1.5}}"), nil, "")
	wantError(t, err, ".spec.size is 1.5")
}

func TestAComponentThatDoesNotExistHasNoDefaultCount(t *testing.T) {
	object := decode(t, "{spec: {web: {}, api: {}}}")
	s := spec{ReplicasPath: ".spec.$(component).size", DefaultReplicas: "1", Selector: `"a=b"`}
	_, err := mustCompile(t, s).Read(object, nil, "")
	wantError(t, err, "needs a component")
	s.Components = "self.spec.map(name, name)"
	for component, want := range map[string]string{"": "needs a component", "wbe": `no component "wbe"`} {
		_, err := mustCompile(t, s).Read(object, nil, component)
		wantError(t, err, want, "it has: api, web")
	}
	if got := mustRead(t, s, object, "web").Replicas; got != 1 {
		t.Errorf("got %d, want the default, 1", got)
	}
}

func TestAReadingInPodsHasWholeReplicas(t *testing.T) {
	s := spec{ReplicasPath: ".spec.size", PodsPerReplica: "self.spec.hosts", MaxReplicas: "5", AllowedReplicas: "replicas != 3"}
	replicas := mustRead(t, s, decode(t, "{spec: {size: 2, hosts: 4}}"), "")
	pods := replicas.InUnit(scalebridgev1.ScaleUnitPods)
	fitted, _ := pods.Limits(bounds.Limits{}).Fit(8, 9)
	got := []int32{replicas.Replicas, replicas.Observed(7), pods.Replicas, pods.Observed(7), *pods.MaxReplicas, pods.Stored(5), fitted}
	if diff := cmp.Diff([]int32{2, 2, 8, 7, 20, 2, 16}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAllowedReplicasHasASmallBudget(t *testing.T) {
	object := decode(t, fmt.Sprintf("{spec: {size: 1, text: %s}}", strings.Repeat("a", 2*searchBudget)))
	_, err := mustCompile(t, spec{ReplicasPath: ".spec.size", Selector: `"a=b"`, AllowedReplicas: `self.spec.text.upperAscii() != ""`}).Read(object, nil, "")
	wantError(t, err, "allowedReplicas", "cost limit exceeded", "0.1 MB")
}

func TestOnlySomeExpressionsKnowOfReplicas(t *testing.T) {
	_, errs := Compile(spec{MinReplicas: "replicas", AllowedReplicas: "replicas", Components: `"web"`}, nil)
	wantError(t, errs.ToAggregate(), "undeclared reference to 'replicas'", "must give a bool", "must give a list of strings")
}

func TestAVariantOverridesItsProfile(t *testing.T) {
	profile := &scalebridgev1.ScaleProfileSpec{
		Mapping: spec{Selector: `"a=b"`, RevisionLabels: []string{"example.com/$(component)-hash"}},
		Variants: []scalebridgev1.MappingVariant{
			{Components: []string{"decode"}, Mapping: spec{ReplicasPath: ".spec.size"}},
			{Components: []string{"prefill"}, Mapping: spec{ReplicasPath: ".spec.prefill.size"}},
		},
	}
	object := decode(t, "{spec: {size: 2, prefill: {size: 3}}}")
	if got := mustRead(t, OfProfile(profile, "prefill"), object, "prefill").Replicas; got != 3 || !NeedsComponent(profile) {
		t.Errorf("got %d, want 3, of a profile that needs a component", got)
	}
	other := mustCompile(t, OfProfile(profile, "other"))
	wantError(t, other.CheckComponent(object, "other"), "it has: decode, prefill")
	if diff := cmp.Diff([]string{"example.com/other-hash"}, other.RevisionLabelsOf("other")); diff != "" {
		t.Error(diff)
	}
	profile.Variants = append(profile.Variants, scalebridgev1.MappingVariant{Components: []string{"decode"}, Mapping: spec{MinReplicas: "("}})
	wantError(t, ValidateProfile(profile, field.NewPath("spec")).ToAggregate(), "spec.variants[2].components[0]: Duplicate", "spec.variants[2].mapping.minReplicas")
}
