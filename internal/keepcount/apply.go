package keepcount

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/kube/ownership"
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
		manager = ownership.Writer(before, after)
	}
	entries = slices.DeleteFunc(slices.Clone(after), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != manager || entry.Subresource != "" })
	return entries, !byHand.MatchString(manager) && (appliers.MatchString(manager) || slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply || ownership.Owns(entry, lastApplied...)
	}))
}
