package keepcount

import (
	"bytes"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	// appliers are the field managers of the tools that apply on the client's side, under the names of their builds too.
	appliers = regexp.MustCompile(`^(kubectl-client-side-apply$|argocd|kustomize-controller|(terraform-provider-)?helm)`)
	// byHand are the commands with which a person means the count.
	byHand = regexp.MustCompile(`^kubectl-(edit|patch|replace)$`)

	lastApplied = []string{"metadata", "annotations", corev1.LastAppliedConfigAnnotation}
)

// applierOf returns the entries of whoever makes an update, if the update is an apply. manager is
// the one in the request's options, which a client need not name.
func applierOf(manager string, before, after []metav1.ManagedFieldsEntry) (entries []metav1.ManagedFieldsEntry, isApply bool) {
	if manager == "" {
		manager = writerOf(before, after)
	}
	entries = slices.DeleteFunc(slices.Clone(after), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != manager || entry.Subresource != "" })
	return entries, !byHand.MatchString(manager) && (appliers.MatchString(manager) || slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply || owns(entry, lastApplied)
	}))
}

// writerOf finds the manager whose entry an update has added, renewed or enlarged. The others can only lose fields.
func writerOf(before, after []metav1.ManagedFieldsEntry) string {
	for _, entry := range after {
		if !slices.ContainsFunc(before, func(old metav1.ManagedFieldsEntry) bool {
			return old.Manager == entry.Manager && old.Operation == entry.Operation && old.Time.Equal(entry.Time) && len(fieldsOf(old)) >= len(fieldsOf(entry))
		}) {
			return entry.Manager
		}
	}
	return ""
}

func fieldsOf(entry metav1.ManagedFieldsEntry) []byte {
	if entry.FieldsV1 == nil {
		return nil
	}
	return entry.FieldsV1.GetRawBytes()
}

func owns(entry metav1.ManagedFieldsEntry, names []string) bool {
	path := make(fieldpath.Path, len(names))
	for i := range names {
		path[i].FieldName = &names[i]
	}
	var fields fieldpath.Set
	return fields.FromJSON(bytes.NewReader(fieldsOf(entry))) == nil && fields.Has(path)
}

// Appliers returns those managers of a Scale's count that apply it. If a write leaves the count to
// them, a server-side apply meets no conflict, which would come before any webhook is asked.
func Appliers(ofScale []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(append([]metav1.ManagedFieldsEntry{}, ofScale...), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource != "" || entry.Operation != metav1.ManagedFieldsOperationApply
	})
}
