// Package ownership reads and edits managed fields, the record of who owns each field of an object.
package ownership

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Fields returns what an entry owns. That is nothing for an entry that the host would not have stored.
func Fields(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if fields.FromJSON(bytes.NewReader(raw(entry))) != nil {
		return fieldpath.NewSet()
	}
	return fields
}

// Owns reports whether an entry owns the field that the names lead to.
func Owns(entry metav1.ManagedFieldsEntry, names ...string) bool {
	path := make(fieldpath.Path, len(names))
	for i := range names {
		path[i].FieldName = &names[i]
	}
	return Fields(entry).Has(path)
}

// MayOwn rules out most entries that do not own a field, without the cost of parsing them. The path
// must consist of names that JSON does not escape.
func MayOwn(entry metav1.ManagedFieldsEntry, path fieldpath.Path) bool {
	return !slices.ContainsFunc(path, func(step fieldpath.PathElement) bool {
		return !bytes.Contains(raw(entry), []byte(`"f:`+*step.FieldName+`"`))
	})
}

// Depth returns how many of the names an entry has on the way to a field, and whether it owns the
// last of those as a whole.
func Depth(entry metav1.ManagedFieldsEntry, names ...string) (depth int, whole bool) {
	fields := Fields(entry)
	for i := range names {
		step := fieldpath.PathElement{FieldName: &names[i]}
		if inner, found := fields.Children.Get(step); found {
			fields = inner
		} else if fields.Members.Has(step) {
			return i + 1, true
		} else {
			return i, false
		}
	}
	return len(names), false
}

// Writer returns the manager whose entry an update has added, renewed or enlarged. The others can only lose fields.
func Writer(before, after []metav1.ManagedFieldsEntry) string {
	for _, entry := range after {
		if !slices.ContainsFunc(before, func(old metav1.ManagedFieldsEntry) bool {
			return old.Manager == entry.Manager && old.Operation == entry.Operation && old.Time.Equal(entry.Time) && len(raw(old)) >= len(raw(entry))
		}) {
			return entry.Manager
		}
	}
	return ""
}

func raw(entry metav1.ManagedFieldsEntry) []byte {
	if entry.FieldsV1 == nil {
		return nil
	}
	return entry.FieldsV1.GetRawBytes()
}
