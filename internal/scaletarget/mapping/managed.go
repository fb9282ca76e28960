package mapping

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// IsManagedAs reports whether a path of an object's managed fields names the count, or a field of
// alsoSet. No path names a count in an atomic list, which is owned only as a whole.
func (l *Location) IsManagedAs(object *unstructured.Unstructured, path fieldpath.Path) bool {
	pointer, found := pointerOf(object.Object, path)
	is := func(at *Location) bool { return at.pointer+pointerTo(at.absent...) == pointer }
	return found && (is(l) || slices.ContainsFunc(l.companions, func(c companion) bool { return is(c.Location) }))
}

func pointerOf(at any, path fieldpath.Path) (pointer string, found bool) {
	for _, step := range path {
		if step.FieldName != nil {
			fields, _ := at.(map[string]any)
			pointer, at = pointer+pointerTo(*step.FieldName), fields[*step.FieldName]
			continue
		}
		list, _ := at.([]any)
		i := slices.IndexFunc(list, func(entry any) bool { return step.Key != nil && hasKey(entry, *step.Key) })
		if i < 0 {
			return "", false
		}
		pointer, at = pointer+pointerTo(strconv.Itoa(i)), list[i]
	}
	return pointer, true
}

func hasKey(entry any, key value.FieldList) bool {
	fields, _ := entry.(map[string]any)
	return !slices.ContainsFunc(key, func(f value.Field) bool { return !value.Equals(f.Value, value.NewValueInterface(fields[f.Name])) })
}
