package mapping

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// namedEntries is how many components or entries of a list an error names.
const namedEntries = 20

// CheckComponent fails if the mapping says which components an object has, and this is none of them.
func (m *Mapping) CheckComponent(object *unstructured.Unstructured, component string) error {
	if m.components == nil {
		return nil
	}
	existing, err := m.components.names(variablesOf(object, component))
	switch {
	case err != nil || slices.Contains(existing, component):
		return err
	case component == "":
		return fmt.Errorf("the mapping needs a component, but none is set; it has: %s", someOf(existing))
	}
	return fmt.Errorf("it has no component %q; it has: %s", component, someOf(existing))
}

func (e *expression) names(variables map[string]any) ([]string, error) {
	value, err := e.evaluate(variables)
	if err != nil || value == nil {
		return nil, err
	}
	names, err := value.ConvertToNative(reflect.TypeFor[[]string]())
	if err != nil {
		return nil, fmt.Errorf("%s must give a list of strings", e.field)
	}
	// The keys of a map come in any order, and a condition's message should not change with it.
	return slices.Sorted(slices.Values(names.([]string))), nil
}

func someOf(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	if len(names) > namedEntries {
		names = append(slices.Clone(names[:namedEntries]), fmt.Sprintf("and %d more", len(names)-namedEntries))
	}
	return fmt.Sprintf("%.*s", 4*maxErrorLength, strings.Join(names, ", "))
}
