package ownership

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Drop removes managers from an object's record, and reports whether any was there. A field that
// nobody owns outlasts a server-side apply that lacks it, and yields without a conflict to one that has it.
func Drop(object metav1.Object, managers ...string) bool {
	all := object.GetManagedFields()
	others := slices.DeleteFunc(slices.Clone(all), func(entry metav1.ManagedFieldsEntry) bool { return slices.Contains(managers, entry.Manager) })
	if len(others) == len(all) {
		return false
	}
	if len(others) == 0 {
		// The host ignores an empty list, and would give all fields of an object without owners to "before-first-apply".
		others = append(others, metav1.ManagedFieldsEntry{
			Manager: managers[0] + "-placeholder", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: all[0].APIVersion,
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:name":{}}}`),
		})
	}
	object.SetManagedFields(others)
	return true
}

// Patcher is the typed or dynamic client of a resource.
type Patcher[T metav1.Object] interface {
	Patch(ctx context.Context, name string, patchType types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// Disown drops managers from an object and stores that, in the name of the first. It takes a write
// of its own, since a write owns whatever it changes, and conflicts unless object is the latest version.
func Disown[T metav1.Object](ctx context.Context, client Patcher[T], object T, managers ...string) error {
	if !Drop(object, managers...) {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": object.GetResourceVersion(), "managedFields": object.GetManagedFields()}})
	if err == nil {
		_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: managers[0]})
	}
	return err
}
