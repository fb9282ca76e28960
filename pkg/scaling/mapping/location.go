package mapping

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// namedEntries is how many of a list's entries an error names.
const namedEntries = 20

// Location is the place of a count in one version of one object. It does not keep the object alive.
type Location struct {
	// pointer is the JSON pointer of the count, or of its first absent parent.
	pointer string
	// absent are the names of the fields below pointer that a write has to create.
	absent []string
	// value is what pointer leads to, or nil.
	value any
	// entries pin the entries that were chosen by key, which a reordering would move.
	entries []operation
	// replace is set for an entry of a list, to which "add" would mean "insert".
	replace              bool
	uid, resourceVersion string
	display              string
	fields               []string
	inList               bool
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// String returns the path with the component in its place.
func (l *Location) String() string { return l.display }

// Fields returns the names that lead to the count, as far as the first list. Whoever manages that
// field has set the count.
func (l *Location) Fields() []string { return l.fields }

// InList reports whether the count is inside an entry of a list.
func (l *Location) InList() bool { return l.inList }

// Count returns what is there, if that is a count.
func (l *Location) Count() (int32, bool) { return asCount(l.value) }

// Write returns the one step of a JSON patch that sets the count.
func (l *Location) Write(replicas int32) (op, pointer string, value any) {
	op, value = "add", replicas
	if l.replace {
		op = "replace"
	}
	for _, name := range slices.Backward(l.absent) {
		value = map[string]any{name: value}
	}
	return op, l.pointer, value
}

// Patch returns a JSON patch that sets the count and changes nothing else. It fails unless the
// object, the chosen entries of its lists and the count are still those that were read.
func (l *Location) Patch(replicas int32) ([]byte, error) {
	return l.patch(replicas, nil)
}

// PatchIfUnchanged is like Patch, but the patch fails after any change of the object. It suits a
// reading that came from a cache.
func (l *Location) PatchIfUnchanged(replicas int32) ([]byte, error) {
	return l.patch(replicas, []operation{{"test", "/metadata/resourceVersion", l.resourceVersion}})
}

func (l *Location) patch(replicas int32, operations []operation) ([]byte, error) {
	if l.uid != "" {
		operations = append(operations, operation{"test", "/metadata/uid", l.uid})
	}
	var write operation
	write.Op, write.Path, write.Value = l.Write(replicas)
	// To Kubernetes, a test for null is a test for absence.
	return json.Marshal(slices.Concat(operations, l.entries, []operation{{"test", l.pointer, l.value}, write}))
}

// Locate follows the mapping's replicasPath into an object.
func (m *Mapping) Locate(object *unstructured.Unstructured, component string) (*Location, error) {
	return m.path.locate(object, component)
}

// SamePath reports whether another mapping's path, for a component, leads where this one's does in any object.
func (m *Mapping) SamePath(other *Mapping, component string) bool {
	return slices.EqualFunc(m.path, other.path, func(a, b step) bool {
		return !a.inList() && !b.inList() && a.name.with(component) == b.name.with(component)
	})
}

// locate follows the path as far as the object goes. Absent fields can be created, but an absent
// entry of a list cannot, since only its author knows what else belongs in it.
func (p path) locate(object *unstructured.Unstructured, component string) (*Location, error) {
	l := &Location{value: object.Object, uid: string(object.GetUID()), resourceVersion: object.GetResourceVersion()}
	for _, s := range p {
		var err error
		if s.inList() {
			err = l.enterList(s, component)
		} else {
			err = l.enterField(s.name.with(component))
		}
		if err != nil {
			return nil, err
		}
	}
	for _, s := range p {
		if l.inList = s.inList(); l.inList {
			break
		}
		l.fields = append(l.fields, s.name.with(component))
	}
	return l, nil
}

func (l *Location) enterField(name string) error {
	switch parent := l.value.(type) {
	case nil:
		l.absent = append(l.absent, name)
	case map[string]any:
		l.pointer, l.value, l.replace = l.pointer+pointerTo(name), parent[name], false
	default:
		return fmt.Errorf("%s is %s, not an object", l.display, describe(parent))
	}
	l.display += displayNames(name)
	return nil
}

func (l *Location) enterList(s step, component string) error {
	list, ok := l.value.([]any)
	if !ok && l.value != nil {
		return fmt.Errorf("%s is %s, not a list", l.display, describe(l.value))
	}
	index := s.index
	if s.key == nil {
		if index >= len(list) {
			return fmt.Errorf("%s has no entry %d, since its length is %d", l.display, index, len(list))
		}
		l.display += fmt.Sprintf("[%d]", index)
	} else {
		key, value := make([]string, len(s.key)), s.value.with(component)
		for i, name := range s.key {
			key[i] = name.with(component)
		}
		var err error
		if index, err = findEntry(list, key, value); err != nil {
			return fmt.Errorf("%s has %w", l.display, err)
		}
		l.entries = append(l.entries, operation{"test", l.pointer + pointerTo(strconv.Itoa(index)) + pointerTo(key...), value})
		l.display += fmt.Sprintf("[?(@%s==%q)]", displayNames(key...), value)
	}
	l.pointer, l.value, l.replace = l.pointer+pointerTo(strconv.Itoa(index)), list[index], true
	return nil
}

// findEntry returns the index of the one entry whose key has the value.
func findEntry(list []any, key []string, value string) (int, error) {
	var matches []int
	var present []string
	for i, entry := range list {
		fields, _ := entry.(map[string]any)
		if name, found, _ := unstructured.NestedString(fields, key...); found {
			present = append(present, name)
			if name == value {
				matches = append(matches, i)
			}
		}
	}
	if len(matches) == 1 {
		return matches[0], nil
	}

	problem, names := "no entry", "none"
	if len(matches) > 1 {
		problem = fmt.Sprintf("%d entries", len(matches))
	}
	if len(present) > namedEntries {
		present = append(present[:namedEntries], fmt.Sprintf("and %d more", len(present)-namedEntries))
	}
	if len(present) > 0 {
		names = strings.Join(present, ", ")
	}
	return 0, fmt.Errorf("%s whose %s is %q, and needs exactly one; it has: %s", problem, strings.Join(key, "."), value, names)
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func pointerTo(names ...string) string {
	var pointer strings.Builder
	for _, name := range names {
		pointer.WriteString("/" + pointerEscapes.Replace(name))
	}
	return pointer.String()
}

func displayNames(names ...string) string {
	var display strings.Builder
	for _, name := range names {
		if name == "" || strings.ContainsAny(name, `.[]'" `) {
			fmt.Fprintf(&display, "[%q]", name)
		} else {
			display.WriteString("." + name)
		}
	}
	return display.String()
}
