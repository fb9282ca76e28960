package keepcount

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
			return old.Manager == entry.Manager && old.Operation == entry.Operation && old.Time.Equal(entry.Time) && sizeOf(old) >= sizeOf(entry)
		}) {
			return entry.Manager
		}
	}
	return ""
}

func sizeOf(entry metav1.ManagedFieldsEntry) int {
	if entry.FieldsV1 == nil {
		return 0
	}
	return len(entry.FieldsV1.GetRawBytes())
}
