package mapping

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// apply patches an object with the library that the Kubernetes API server uses.
func apply(t testing.TB, object *unstructured.Unstructured, patch []byte) (*unstructured.Unstructured, error) {
	t.Helper()
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := json.Marshal(object.Object)
	if err != nil {
		t.Fatal(err)
	}
	if encoded, err = operations.Apply(encoded); err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	return patched, utiljson.Unmarshal(encoded, &patched.Object)
}

// awkward are names that would be syntax in a path, a JSON pointer or a patch.
var awkward = []string{"a", "size", "a.b", "a/b", "~0", "~1", "0", "-", "it's", `"`, `\`, "$(component)", `x")].other[?(@.k=="y`, "ü ñ", "*", "<&>"}

// scenario builds, from the inside out, a path and an object as it is before and after a write.
type scenario struct {
	*rand.Rand
	component     string
	path          string
	before, after any
}

func (s *scenario) quote(text string) string {
	if text == s.component && s.IntN(2) == 0 {
		return `"$(component)"`
	}
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`, "$", `\$`).Replace(text) + "'"
}

func (s *scenario) wrapInField() {
	names := s.Perm(len(awkward))
	name, sibling := awkward[names[0]], awkward[names[1]]
	s.path = "[" + s.quote(name) + "]" + s.path
	if s.before == nil && s.IntN(2) == 0 {
		s.after = map[string]any{name: s.after}
		return
	}
	before := map[string]any{sibling: int64(77)}
	if s.before != nil {
		before[name] = s.before
	}
	s.before, s.after = before, map[string]any{sibling: int64(77), name: s.after}
}

func (s *scenario) wrapInList() {
	const key = "the/key"
	names := s.Perm(len(awkward))[:1+s.IntN(4)]
	index := s.IntN(len(names))
	var before, after []any
	for _, i := range names {
		other := map[string]any{key: awkward[i], "size": int64(77)}
		before, after = append(before, other), append(after, other)
	}
	if entry, ok := s.before.(map[string]any); ok && s.IntN(3) > 0 {
		value := awkward[names[index]]
		entry[key], s.after.(map[string]any)[key] = value, value
		s.path = fmt.Sprintf("[?(@.%s==%s)]", key, s.quote(value)) + s.path
	} else {
		s.path = fmt.Sprintf("[%d]", index) + s.path
	}
	before[index], after[index] = s.before, s.after
	s.before, s.after = before, after
}

func TestAWriteSetsThatCountAndChangesNothingElse(t *testing.T) {
	for seed := range uint64(3000) {
		s := &scenario{Rand: rand.New(rand.NewPCG(seed, 0))}
		s.component = awkward[s.IntN(len(awkward))]
		replicas := s.Int32()
		s.after = int64(replicas)
		if s.IntN(2) == 0 {
			s.before = s.Int64N(10)
		}
		for range 1 + s.IntN(4) {
			if s.before != nil && s.IntN(2) == 0 {
				s.wrapInList()
			} else {
				s.wrapInField()
			}
		}
		parsed, err := parsePath(".spec" + s.path)
		if err != nil {
			t.Fatalf("seed %d: .spec%s: %v", seed, s.path, err)
		}
		object := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"uid": "u"}, "spec": s.before}}
		location, err := parsed.locate(object, s.component)
		if err != nil {
			t.Fatalf("seed %d: .spec%s: %v", seed, s.path, err)
		}
		patch, err := location.Patch(replicas)
		if err != nil {
			t.Fatal(err)
		}
		patched, err := apply(t, object, patch)
		if err != nil {
			t.Fatalf("seed %d: %s: %v", seed, patch, err)
		}
		if diff := cmp.Diff(map[string]any{"metadata": map[string]any{"uid": "u"}, "spec": s.after}, patched.Object); diff != "" {
			t.Fatalf("seed %d: .spec%s (-want +got):\n%s", seed, s.path, diff)
		}
		if got, err := (&Mapping{path: parsed}).Count(patched, s.component); err != nil || got != replicas {
			t.Fatalf("seed %d: .spec%s: read %d, %v after writing %d", seed, s.path, got, err, replicas)
		}
	}
}

func TestAPatchFailsOnceItsReadingIsOutOfDate(t *testing.T) {
	const keyed, nested = `.spec.jobs[?(@.name == 'workers')].size`, "{.spec.web.size}"
	const jobs = "{metadata: {uid: u}, spec: {jobs: [{name: driver, size: 2}, {name: workers, size: 2}]}}"
	for _, test := range []struct {
		change, path, read, live string
		applies                  bool
	}{
		{"a sibling", keyed, jobs, "{metadata: {uid: u}, spec: {jobs: [{name: driver, size: 9}, {name: workers, size: 2}]}, status: {}}", true},
		{"the order", keyed, jobs, "{metadata: {uid: u}, spec: {jobs: [{name: workers, size: 2}, {name: driver, size: 2}]}}", false},
		{"the count", keyed, jobs, "{metadata: {uid: u}, spec: {jobs: [{name: driver, size: 2}, {name: workers, size: 3}]}}", false},
		{"the object", keyed, jobs, strings.Replace(jobs, "uid: u", "uid: v", 1), false},
		{"an absent count", nested, "spec: {web: {}}", "spec: {web: {size: 3}}", false},
		{"an absent parent", nested, "spec: {}", "spec: {web: {image: a}}", false},
	} {
		r, err := mustCompile(t, spec{ReplicasPath: test.path, DefaultReplicas: "1", Selector: `"a=b"`}).Read(decode(t, test.read), nil, "")
		if err != nil {
			t.Fatal(err)
		}
		patch, err := r.Location.Patch(5)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := apply(t, decode(t, test.live), patch); (err == nil) != test.applies {
			t.Errorf("after a change of %s: got the error %v, want the patch to apply: %t", test.change, err, test.applies)
		}
	}
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{
		".spec.size", "{$.spec.a.b}", `.spec.a\.b`, ".spec['a.b']", ".spec.list[1].size", ".spec.counts[0]", ".spec.$(component).size",
		`.spec.list[?(@.name=="$(component)")].size`, `.spec.list[?( @.meta['n'] == 'x' )].new.size`, ".spec[", `.spec.\`,
	} {
		f.Add(seed, "web")
	}
	object := decode(f, `{metadata: {uid: u}, status: {size: 1}, spec: {size: 1, a.b: 2, counts: [1, 2], list: [{name: web, size: 1}, {meta: {"n": x}, size: 2}]}}`)
	f.Fuzz(func(t *testing.T, source, component string) {
		parsed, err := parsePath(source)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "at position ") {
				t.Fatalf("the error %q has no position", err)
			}
			return
		}
		// A component arrives as JSON, so it is valid text.
		component = strings.ToValidUTF8(component, "")
		m := &Mapping{path: parsed}
		location, err := parsed.locate(object, component)
		if err != nil {
			return
		}
		if _, isCount := asCount(location.value); location.value != nil && !isCount {
			return
		}
		patch, err := location.Patch(12345)
		if err != nil {
			t.Fatal(err)
		}
		patched, err := apply(t, object, patch)
		if err != nil {
			t.Fatalf("%s: %v", patch, err)
		}
		if got, err := m.Count(patched, component); err != nil || got != 12345 {
			t.Fatalf("%s: read %d, %v", patch, got, err)
		}
		before, after := leaves("", object.Object), leaves("", patched.Object)
		lost := slices.DeleteFunc(slices.Clone(before), func(leaf string) bool { return slices.Contains(after, leaf) })
		gained := slices.DeleteFunc(after, func(leaf string) bool { return slices.Contains(before, leaf) })
		if len(gained) != 1 || !strings.HasPrefix(gained[0], "/spec/") || len(lost) > 1 {
			t.Fatalf("%s: lost %v and gained %v", patch, lost, gained)
		}
	})
}

// leaves lists the scalars of a value, each with its pointer.
func leaves(pointer string, value any) []string {
	var all []string
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			all = append(all, leaves(pointer+pointerTo(name), inner)...)
		}
	case []any:
		for i, inner := range value {
			all = append(all, leaves(fmt.Sprintf("%s/%d", pointer, i), inner)...)
		}
	default:
		all = append(all, fmt.Sprintf("%s=%v", pointer, value))
	}
	return all
}
