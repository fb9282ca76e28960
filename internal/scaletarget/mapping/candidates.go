package mapping

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Components returns the names that may be components of an object: those that the mapping lists, or else
// those that stand where its path has the component. Read says whether one is.
func (m *Mapping) Components(object *unstructured.Unstructured) []string {
	if m.components != nil {
		names, _ := m.components.names(variablesOf(object, "")) // Read fails for each name then.
		return names
	}
	first := slices.IndexFunc(m.path, func(s step) bool { return path{s}.usesComponent() })
	if first < 0 {
		return nil
	}
	parent, err := m.path[:first].locate(object, "")
	if err != nil {
		return nil
	}
	var names []string
	add := func(pattern text, value string) {
		if name := strings.TrimSuffix(strings.TrimPrefix(value, pattern[0]), pattern[len(pattern)-1]); len(pattern) > 1 && pattern.with(name) == value {
			names = append(names, name)
		}
	}
	switch value, s := parent.value, m.path[first]; value := value.(type) {
	case map[string]any:
		if !s.inList() {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				add(s.name, key)
			}
		}
	case []any:
		for _, c := range s.filter {
			var key []string
			for _, name := range c.key {
				key = append(key, name.with(""))
			}
			for _, entry := range value {
				fields, _ := entry.(map[string]any)
				if name, found, _ := unstructured.NestedString(fields, key...); found {
					add(c.value, name)
				}
			}
		}
	}
	return names
}
