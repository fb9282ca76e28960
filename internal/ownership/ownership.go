// Package ownership edits the record of who manages an object's fields.
package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Drop removes a manager from an object's record, and reports whether it was there. A field that
// nobody owns outlasts a server-side apply that lacks it, and yields without a conflict to one that has it.
func Drop(object metav1.Object, manager string) bool {
	all := object.GetManagedFields()
	others := slices.DeleteFunc(slices.Clone(all), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
	// The host takes an empty list for no change.
	if len(others) == len(all) || len(others) == 0 {
		return false
	}
	object.SetManagedFields(others)
	return true
}
