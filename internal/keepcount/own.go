package keepcount

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// KeepOwn is Admit for the server's own kinds. It returns the count that next is to have, and changes
// the annotations and managed fields of its Object to match. old is nil in a creation.
func (k *Keeper) KeepOwn(ctx context.Context, old, next *subject.Subject, manager string, dryRun bool) int32 {
	mode := k.modeIn(next.Object.Namespace)
	requester, known := request.UserFrom(ctx)
	if mode == "" || !known || requester.GetName() == user.APIServerUser || requester.GetName() == k.Self {
		return next.Replicas
	}
	resource, _ := meta.UnsafeGuessKindToResource(next.Kind)
	w := &write{
		workload: workload{next.Kind.GroupVersion().String(), next.Kind.Kind, resource.Resource, next.Object.Namespace, next.Object.Name},
		user:     requester.GetName(), manager: manager, dryRun: dryRun, next: outlineOf(next),
	}
	if old != nil {
		w.old = outlineOf(old)
	}
	// An outline has no other count, and a ScaleTarget's controller does the reverting here.
	counts := slices.DeleteFunc(k.countsOf(ctx, w.workload), func(c count) bool { return c.field != nil || c.reverts() })
	// There is no default to be unclear about: the registry keeps a count that is left out.
	a := k.review(ctx, w, mode, counts, &definition{scaleField: k.definitions.builtIn().scaleField})

	if owners, ok := a.owners(w); ok {
		next.Object.ManagedFields = owners
	}
	if len(a.records) > 0 {
		metav1.SetMetaDataAnnotation(next.Object, scalebridgev1.KeptCountsAnnotation, a.records.String())
	} else if a.records != nil {
		delete(next.Object.Annotations, scalebridgev1.KeptCountsAnnotation)
	}
	if len(a.kept) == 0 {
		return next.Replicas
	}
	warning.AddWarning(ctx, "", a.kept[0].warning)
	return a.kept[0].replicas
}

// outlineOf returns as much of an object as a review reads.
func outlineOf(s *subject.Subject) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"replicas": int64(s.Replicas)}}}
	object.SetAnnotations(s.Object.Annotations)
	object.SetManagedFields(s.Object.ManagedFields)
	return object
}
