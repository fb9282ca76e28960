package ownership

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Restore returns the managed fields of a write whose count is kept: after, but with the count
// owned as it was before. An applier that has left the count out of its manifest still loses it, or
// its next apply would remove the field.
func Restore(before, after []metav1.ManagedFieldsEntry, writer string, isCount func(fieldpath.Path) bool) []metav1.ManagedFieldsEntry {
	restored := []metav1.ManagedFieldsEntry{}
	add := func(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) {
		if raw, err := fields.ToJSON(); err == nil && !fields.Empty() {
			entry.FieldsV1 = metav1.NewFieldsV1(string(raw))
			restored = append(restored, entry)
		}
	}
	// The host sees that a write changes nothing only if the entries stay in their order.
	added := slices.Clone(after)
	for _, entry := range before {
		count, _ := splitFields(entry, isCount)
		next := entry
		next.FieldsV1 = nil
		if i := slices.IndexFunc(added, func(other metav1.ManagedFieldsEntry) bool { return sameManager(entry, other) }); i >= 0 {
			next = added[i]
			added = slices.Delete(added, i, i+1)
		}
		claimed, others := splitFields(next, isCount)
		if entry.Manager == writer && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" {
			count = count.Intersection(claimed)
		}
		next.Time = cmp.Or(next.Time, entry.Time)
		add(next, others.Union(count))
	}
	for _, entry := range added {
		_, others := splitFields(entry, isCount)
		add(entry, others)
	}
	return restored
}

// sameManager follows the host, to which an applier is the same in every version.
func sameManager(a, b metav1.ManagedFieldsEntry) bool {
	sameVersion := a.APIVersion == b.APIVersion || a.Operation == metav1.ManagedFieldsOperationApply
	return a.Manager == b.Manager && a.Operation == b.Operation && a.Subresource == b.Subresource && sameVersion
}

func splitFields(entry metav1.ManagedFieldsEntry, isCount func(fieldpath.Path) bool) (count, others *fieldpath.Set) {
	all, count := Fields(entry), fieldpath.NewSet()
	all.Iterate(func(path fieldpath.Path) {
		if isCount(path) {
			count.Insert(path.Copy())
		}
	})
	return count, all.Difference(count)
}
