package mapping

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"scalebridge.dev/scalebridge/internal/kube/webhook"
)

// Location is the place of a count in one version of one object. It does not keep the object alive.
type Location struct {
	// pointer is the JSON pointer of the count, or of its first absent parent.
	pointer string
	// absent are the names of the fields below pointer that a write has to create.
	absent []string
	// value is what pointer leads to, or nil.
	value any
	// entries pin the entries that were chosen by key, which a reordering would move.
	entries []webhook.Operation
	// replace is set for an entry of a list, to which "add" would mean "insert".
	replace              bool
	uid, resourceVersion string
	display              string
	fields               []string
	inList               bool
	// companions keep the object alive after all, since their values are made of it.
	companions []companion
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

// Locate follows the mapping's replicasPath, and the paths of alsoSet, into an object.
func (m *Mapping) Locate(object *unstructured.Unstructured, component string) (*Location, error) {
	l, err := m.path.locate(object, component)
	if err != nil {
		return nil, err
	}
	for _, also := range m.alsoSet {
		at, err := also.path.locate(object, component)
		if err != nil {
			return nil, fmt.Errorf("alsoSet: %w", err)
		}
		if at.display == l.display {
			return nil, fmt.Errorf("alsoSet names %s, which is the count itself; remove that entry", at)
		}
		l.companions = append(l.companions, companion{at, also.value, variablesOf(object, component)})
	}
	return l, nil
}

// Path returns the path of the count as a Location shows it, which is the same however the mapping spells it.
func (m *Mapping) Path(component string) (path string) {
	for _, s := range m.path {
		path += s.display(component)
	}
	return path
}

func (s step) display(component string) string {
	switch {
	case !s.inList():
		return displayNames(s.name.with(component))
	case s.filter == nil:
		return fmt.Sprintf("[%d]", s.index)
	}
	var shown []string
	for _, m := range s.matches(component) {
		shown = append(shown, fmt.Sprintf("@%s==%q", displayNames(m.key...), m.value))
	}
	return "[?(" + strings.Join(shown, " && ") + ")]"
}

func (s step) matches(component string) []match {
	matches := make([]match, len(s.filter))
	for i, c := range s.filter {
		matches[i].value = c.value.with(component)
		for _, name := range c.key {
			matches[i].key = append(matches[i].key, name.with(component))
		}
	}
	return matches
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
	if s.filter == nil {
		if index >= len(list) {
			return fmt.Errorf("%s has no entry %d, since its length is %d", l.display, index, len(list))
		}
	} else {
		matches := s.matches(component)
		var err error
		if index, err = findEntry(list, matches); err != nil {
			return fmt.Errorf("%s has %w", l.display, err)
		}
		for _, m := range matches {
			l.entries = append(l.entries, webhook.Test(l.pointer+pointerTo(strconv.Itoa(index))+pointerTo(m.key...), m.value))
		}
	}
	l.display += s.display(component)
	l.pointer, l.value, l.replace = l.pointer+pointerTo(strconv.Itoa(index)), list[index], true
	return nil
}

// match is a condition of a filter, with the component in its place.
type match struct {
	key   []string
	value string
}

// findEntry returns the index of the one entry whose keys have the values.
func findEntry(list []any, matches []match) (int, error) {
	var fitting []int
	var present []string
	for i, entry := range list {
		fields, _ := entry.(map[string]any)
		fits, named, values := true, false, make([]string, len(matches))
		for j, m := range matches {
			var found bool
			values[j], found, _ = unstructured.NestedString(fields, m.key...)
			fits, named = fits && found && values[j] == m.value, named || found
		}
		if named {
			present = append(present, strings.Join(values, "/"))
		}
		if fits {
			fitting = append(fitting, i)
		}
	}
	if len(fitting) == 1 {
		return fitting[0], nil
	}

	problem := "no entry"
	if len(fitting) > 1 {
		problem = fmt.Sprintf("%d entries", len(fitting))
	}
	var wanted []string
	for _, m := range matches {
		wanted = append(wanted, fmt.Sprintf("%s is %q", strings.Join(m.key, "."), m.value))
	}
	return 0, fmt.Errorf("%s whose %s, and needs exactly one; it has: %s", problem, strings.Join(wanted, " and "), someOf(present))
}

func pointerTo(names ...string) string {
	var pointer strings.Builder
	for _, name := range names {
		pointer.WriteString("/" + jsonpointer.Escape(name))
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
