package profiles

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/scale/bounds"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// sample is the content of testdata/<profile>.yaml.
type sample struct {
	Object map[string]any `json:"object"`
	// Pods are those that the operator makes for the object, of all its components.
	Pods []struct {
		Count  int32      `json:"count"`
		Labels labels.Set `json:"labels"`
	} `json:"pods"`
	Cases []sampleCase `json:"cases"`
}

type sampleCase struct {
	Component string `json:"component"`
	// Set varies the object first, by JSON pointers. Null removes a field.
	Set   map[string]any `json:"set"`
	scale `json:",inline"`
	// Allowed and Refused are counts that a person may and may not write.
	Allowed []int32 `json:"allowed"`
	Refused []int32 `json:"refused"`
	// Error is a part of the message, if there is to be no Scale.
	Error string `json:"error"`
}

type scale struct {
	Replicas       int32  `json:"replicas"`
	StatusReplicas int32  `json:"statusReplicas"`
	Selector       string `json:"selector"`
	Min            *int32 `json:"min"`
	Max            *int32 `json:"max"`
	PodsPerReplica int32  `json:"podsPerReplica"`
}

func TestEachBuiltInProfileYieldsTheScaleOfItsSample(t *testing.T) {
	all := builtIn(t)
	if names, _ := filepath.Glob("testdata/*.yaml"); len(names) != len(all) {
		t.Errorf("there are %d samples for %d profiles", len(names), len(all))
	}
	for _, profile := range all {
		t.Run(profile.Name, func(t *testing.T) {
			s := sampleOf(t, &profile)
			for i, c := range s.Cases {
				t.Run(strconv.Itoa(i), func(t *testing.T) { s.check(t, mapping.OfProfile(&profile.Spec, c.Component), c) })
			}
			for _, variant := range profile.Spec.Variants {
				if !slices.ContainsFunc(s.Cases, func(c sampleCase) bool { return c.Error == "" && slices.Contains(variant.Components, c.Component) }) {
					t.Errorf("no case reads the variant for %v", variant.Components)
				}
			}
			if !mapping.NeedsComponent(&profile.Spec) {
				return
			}
			for _, component := range []string{"", "misspelt"} {
				if r, err := compile(t, mapping.OfProfile(&profile.Spec, component)).Read(s.varied(t, nil), nil, component); err == nil {
					t.Errorf("the component %q reads as %d", component, r.Replicas)
				}
			}
		})
	}
}

func (s *sample) check(t *testing.T, spec scalebridgev1.Mapping, c sampleCase) {
	compiled, object := compile(t, spec), s.varied(t, c.Set)
	reading, err := compiled.Read(object, nil, c.Component)
	if c.Error != "" {
		if err == nil || !strings.Contains(err.Error(), c.Error) {
			t.Errorf("got the error %v, want one with %q", err, c.Error)
		}
		return
	}
	must(t, err)
	if compiled.UsesOwnScale() {
		t.Error("it leans on the kind's own Scale, which takes a right of its own")
	}
	c.PodsPerReplica = max(c.PodsPerReplica, 1)
	if diff := cmp.Diff(c.scale, s.scaleOf(reading)); diff != "" {
		t.Errorf("the Scale (-want +got):\n%s", diff)
	}
	if len(c.Set) == 0 && len(s.Pods) > 0 && c.StatusReplicas > 0 && s.selected(reading) == 0 {
		t.Error("the selector matches none of the pods")
	}
	limits := reading.Limits(bounds.Limits{})
	for _, count := range slices.Concat(c.Allowed, c.Refused) {
		if refusal := limits.Refusal(-1, count); (refusal == "") != slices.Contains(c.Allowed, count) {
			t.Errorf("a write of %d gets the refusal %q", count, refusal)
		}
	}
	if compiled.ReadOnly() {
		return
	}

	count, written := write(t, object, reading)
	wantLeaves := leaves(object.Object)
	paths := []string{spec.ReplicasPath}
	for _, also := range spec.AlsoSet {
		paths = append(paths, also.Path)
	}
	gotLeaves := leaves(written.Object)
	for i, path := range paths {
		pointer := pointerOf(t, written, path, c.Component)
		if wantLeaves[pointer] = gotLeaves[pointer]; i == 0 || spec.AlsoSet[i-1].Value == "replicas" {
			wantLeaves[pointer] = int64(count)
		}
	}
	if diff := cmp.Diff(wantLeaves, gotLeaves); diff != "" {
		t.Errorf("a write of %d (-want +got):\n%s", count, diff)
	}
	after, err := compiled.Read(written, nil, c.Component)
	must(t, err)
	// A target that a case has suspended keeps the count for later.
	suspended := spec.EffectiveReplicas != "" && len(c.Set) > 0 && c.Replicas == 0 && after.Replicas == 0
	if after.Unset || after.Replicas != count && !suspended {
		t.Errorf("a write of %d reads back as %+v", count, after)
	}
}

func sampleOf(t *testing.T, profile *scalebridgev1.ScaleProfile) *sample {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", profile.Name+".yaml"))
	must(t, err)
	content, err = yaml.YAMLToJSONStrict(content)
	must(t, err)
	// Unlike the YAML library, this keeps whole numbers whole, as an API server does.
	s := &sample{}
	unknown, err := kjson.UnmarshalStrict(content, s)
	must(t, errors.Join(append(unknown, err)...))
	if kind := s.varied(t, nil).GroupVersionKind(); kind.Group != profile.Spec.Group || kind.Kind != profile.Spec.Kind {
		t.Fatalf("the sample is a %s", kind)
	}
	if !slices.ContainsFunc(s.Cases, func(c sampleCase) bool { return c.Error == "" }) {
		t.Fatal("no case of the sample yields a Scale")
	}
	return s
}

func compile(t *testing.T, spec scalebridgev1.Mapping) *mapping.Mapping {
	t.Helper()
	compiled, errs := mapping.Compile(spec, nil)
	must(t, errs.ToAggregate())
	return compiled
}

func (s *sample) varied(t *testing.T, set map[string]any) *unstructured.Unstructured {
	t.Helper()
	object := runtime.DeepCopyJSON(s.Object)
	for _, pointer := range slices.Sorted(maps.Keys(set)) {
		setAt(t, object, strings.Split(pointer, "/")[1:], runtime.DeepCopyJSONValue(set[pointer]))
	}
	return &unstructured.Unstructured{Object: object}
}

// setAt returns parent with the value at the end of the steps. It creates the objects on the way.
func setAt(t *testing.T, parent any, steps []string, value any) any {
	if len(steps) == 0 {
		return value
	}
	if list, ok := parent.([]any); ok {
		i, err := strconv.Atoi(steps[0])
		must(t, err)
		list[i] = setAt(t, list[i], steps[1:], value)
		return list
	}
	fields, ok := parent.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	name := strings.NewReplacer("~1", "/", "~0", "~").Replace(steps[0])
	if fields[name] = setAt(t, fields[name], steps[1:], value); fields[name] == nil {
		delete(fields, name)
	}
	return fields
}

func (s *sample) selected(r *mapping.Reading) (count int32) {
	for _, pods := range s.Pods {
		if r.Selector.Matches(pods.Labels) {
			count += pods.Count
		}
	}
	return count
}

func (s *sample) scaleOf(r *mapping.Reading) scale {
	got := scale{r.Replicas, r.Observed(s.selected(r)), r.Selector.String(), r.MinReplicas, r.MaxReplicas, r.PodsPerReplica}
	if r.Unset {
		got.Replicas = got.StatusReplicas
	}
	return got
}

// write applies the patch for another count, as far as the target's bounds leave one.
func write(t *testing.T, object *unstructured.Unstructured, r *mapping.Reading) (count int32, written *unstructured.Unstructured) {
	t.Helper()
	limits := r.Limits(bounds.Limits{})
	if count, _ = limits.Fit(r.Replicas, r.Replicas+1); count == r.Replicas {
		count, _ = limits.Fit(r.Replicas, max(r.Replicas-1, 0))
	}
	encoded, err := r.Location.Patch(count)
	must(t, err)
	patch, err := jsonpatch.DecodePatch(encoded)
	must(t, err)
	document, err := json.Marshal(object)
	must(t, err)
	document, err = patch.Apply(document)
	must(t, err)
	written = &unstructured.Unstructured{}
	must(t, written.UnmarshalJSON(document))
	return count, written
}

// pointerOf returns the JSON pointer of a field that is there.
func pointerOf(t *testing.T, object *unstructured.Unstructured, path, component string) string {
	t.Helper()
	location, err := compile(t, scalebridgev1.Mapping{ReplicasPath: path}).Locate(object, component)
	must(t, err)
	writes, err := location.Writes(0)
	must(t, err)
	return writes[0].Path
}

// leaves returns each scalar by its JSON pointer.
func leaves(value any) map[string]any {
	children := map[string]any{}
	switch parent := value.(type) {
	case map[string]any:
		children = parent
	case []any:
		for i, child := range parent {
			children[strconv.Itoa(i)] = child
		}
	default:
		return map[string]any{"": value}
	}
	all := map[string]any{}
	for name, child := range children {
		for pointer, leaf := range leaves(child) {
			all["/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(name)+pointer] = leaf
		}
	}
	return all
}
