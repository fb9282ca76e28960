package keepcount

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
)

// FieldManager is the name under which the server gives a count back. The chart's webhook knows it too.
const FieldManager = "scalebridge-keep-count"

var (
	// fluxManagers apply only if a dry run has shown a change.
	fluxManagers = []string{"kustomize-controller", "flux-operator"}
	// helmManagers leave no copy of their manifests on an object, unless they apply on the server's side.
	helmManagers = regexp.MustCompile(`^((terraform-provider-)?helm|fleetagent)`)
)

// originOf finds out where a write's count comes from. isDefault says that it is the schema's default.
func (w *write) originOf(field Field, at Place, isDefault bool) origin {
	asked, present := at.Count()
	if !present {
		return dropped
	}
	for _, entry := range w.entriesIn(w.next) {
		if entry.Operation == metav1.ManagedFieldsOperationApply {
			if ownsCount(entry, w.next, at) {
				return written
			}
			// The same manager may have updated the count since its last apply.
			if !ownsAtomicList(entry, at) && !slices.ContainsFunc(w.entriesIn(w.next), func(other metav1.ManagedFieldsEntry) bool { return covers(other, w.next, at) }) {
				return dropped
			}
		} else if given, known := inManifestCopy(entry, w.next, field); known {
			if given {
				return written
			}
			return dropped
		}
	}
	if isDefault && (asked == 0 || helmManagers.MatchString(w.manager)) {
		return unclear
	}
	return written
}

// inManifestCopy reports whether the manifest that a manager has left on an object gives the count.
func inManifestCopy(entry metav1.ManagedFieldsEntry, object *unstructured.Unstructured, field Field) (given, known bool) {
	for _, key := range traces.ManifestCopies {
		var manifest unstructured.Unstructured
		if !ownership.Owns(entry, "metadata", "annotations", key) || manifest.UnmarshalJSON([]byte(object.GetAnnotations()[key])) != nil {
			continue
		}
		if at, err := field.Locate(&manifest); err == nil {
			_, given = at.Count()
			return given, true
		}
	}
	return false, false
}

// entriesIn returns the writer's entries in an object's managed fields.
func (w *write) entriesIn(object *unstructured.Unstructured) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != w.manager || entry.Subresource != ""
	})
}

func ownsCount(entry metav1.ManagedFieldsEntry, object *unstructured.Unstructured, at Place) (owns bool) {
	if !at.InList() {
		return ownership.Owns(entry, at.Fields()...)
	}
	ownership.Fields(entry).Iterate(func(path fieldpath.Path) { owns = owns || at.IsManagedAs(object, path) })
	return owns
}

// ownsAtomicList is true where the managed fields say nothing of the list's entries.
func ownsAtomicList(entry metav1.ManagedFieldsEntry, at Place) bool {
	_, whole := ownership.Depth(entry, at.Fields()...)
	return whole
}

func covers(entry metav1.ManagedFieldsEntry, object *unstructured.Unstructured, at Place) bool {
	return ownsCount(entry, object, at) || ownsAtomicList(entry, at)
}

// managersOf returns who owns a count, or the atomic list that it is in.
func managersOf(object *unstructured.Unstructured, at Place) (managers []string) {
	for _, entry := range object.GetManagedFields() {
		if covers(entry, object, at) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}
