// Package keepcount keeps an apply from resetting a count that an autoscaler sets.
//
// As a webhook it puts the live count into the incoming object, so that no watcher ever sees
// another. It answers from the request and from caches, and writes nothing because of a request.
package keepcount

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/warning"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Keeper knows which counts are kept.
type Keeper struct {
	Namespaces  corelisters.NamespaceLister
	Autoscalers *autoscalers.Index
	Kinds       *kinds.Resolver
	ScaleField  func(context.Context, schema.GroupVersionResource) Field
	// Targets returns the ScaleTargets that may write to an object, each with its Field, or nil for the ScaleField.
	Targets func(context.Context, schema.GroupResource, cache.ObjectName) iter.Seq2[*scalebridgev1.ScaleTarget, Field]
	// Self is the user as whom the server writes.
	Self string
}

// count is one count of an object that is kept.
type count struct {
	// field is nil for the count behind the object's own scale subresource.
	field Field
	// target is set if the count is kept against every writer, and not only against applies.
	target *scalebridgev1.ScaleTarget
}

// labelled reports whether a namespace's label keeps the count that these HPAs set.
func (k *Keeper) labelled(workload metav1.Object, hpas []*autoscalingv2.HorizontalPodAutoscaler) bool {
	return !optin.KeepCount.Exempts(workload) && optin.KeepCount.ForScaled(k.Namespaces, hpas) != ""
}

var replicasField = fieldpath.MakePathOrDie("spec", "replicas")

// KeepOwn reports whether the label keeps the count of one of the server's own kinds against an
// update to next by a field manager. If so, it gives next the count's owners back, and warns the writer.
func (k *Keeper) KeepOwn(ctx context.Context, s *subject.Subject, manager string, next *metav1.ObjectMeta) bool {
	if !k.labelled(next, k.Autoscalers.For(s.Target())) {
		return false
	}
	_, isApply := applierOf(manager, s.Object.ManagedFields, next.ManagedFields)
	if isApply {
		next.ManagedFields = ownership.Restore(s.Object.ManagedFields, next.ManagedFields, manager, replicasField.Equals)
		warning.AddWarning(ctx, "", keptWarning("spec.replicas", s.Replicas))
	}
	return isApply
}

// keepsTarget reports whether the label keeps the count that a ScaleTarget stands for.
func (k *Keeper) keepsTarget(target *scalebridgev1.ScaleTarget, workload metav1.Object) bool {
	return !optin.KeepCount.Exempts(workload) && k.labelled(target, k.Autoscalers.For(subject.Of(target).Target()))
}

func (k *Keeper) countsOf(ctx context.Context, request *admissionv1.AdmissionRequest, workload metav1.Object) (counts []count) {
	resource, name := resourceOf(request).GroupResource(), cache.NewObjectName(request.Namespace, request.Name)
	for target, field := range k.Targets(ctx, resource, name) {
		if target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert {
			counts = append(counts, count{field, target})
		} else if k.keepsTarget(target, workload) {
			counts = append(counts, count{field: field})
		}
	}
	if k.labelled(workload, k.Autoscalers.ForResource(ctx, k.Kinds, resource, name)) {
		counts = append(counts, count{})
	}
	return counts
}

func resourceOf(request *admissionv1.AdmissionRequest) schema.GroupVersionResource {
	return schema.GroupVersionResource(request.Resource)
}

// Admit is the webhook, for workloads and for their scale subresources.
func (k *Keeper) Admit(ctx context.Context, request *admissionv1.AdmissionRequest) (mutation webhook.Mutation) {
	var old, next unstructured.Unstructured
	if old.UnmarshalJSON(request.OldObject.Raw) != nil || next.UnmarshalJSON(request.Object.Raw) != nil {
		return mutation
	}
	counts := k.countsOf(ctx, request, &next)
	if request.SubResource != "" {
		return k.admitScale(ctx, request, counts, &old, &next)
	}
	if len(counts) == 0 || request.UserInfo.Username == k.Self {
		return mutation
	}
	var options metav1.UpdateOptions
	_ = json.Unmarshal(request.Options.Raw, &options) // Without options, the managed fields name the manager.
	applier, isApply := applierOf(options.FieldManager, old.GetManagedFields(), next.GetManagedFields())

	var kept []Place
	for _, c := range counts {
		if c.field == nil {
			if c.field = k.ScaleField(ctx, resourceOf(request)); c.field == nil {
				continue
			}
		}
		before, beforeErr := c.field.Locate(&old)
		after, afterErr := c.field.Locate(&next)
		if beforeErr != nil || afterErr != nil {
			// The component is being added or removed.
			continue
		}
		live, known := before.Count()
		wanted, given := after.Count()
		switch {
		case !known, given && wanted == live, !c.keeps(live):
		case c.target == nil && (!isApply || given && wanted == 0 && c.isExplicit(&next, after, applier)):
		default:
			writes, err := after.Writes(live)
			if err == nil && !slices.ContainsFunc(mutation.Patch, func(o webhook.Operation) bool { return o.Path == writes[0].Path }) {
				mutation.Patch = append(mutation.Patch, writes...)
				mutation.Warnings = append(mutation.Warnings, c.warning(after.String(), live))
				kept = append(kept, after)
			}
		}
	}
	if len(kept) > 0 && len(next.GetManagedFields()) > 0 {
		isCount := func(path fieldpath.Path) bool {
			return slices.ContainsFunc(kept, func(at Place) bool { return at.IsManagedAs(&next, path) })
		}
		mutation.Patch = append(mutation.Patch, setOwners(ownership.Restore(old.GetManagedFields(), next.GetManagedFields(), options.FieldManager, isCount)))
	}
	return mutation
}

// keeps is false for a count of 0 that nobody has chosen, since no HPA would ever raise it.
func (c count) keeps(live int32) bool {
	return live > 0 || c.target != nil && c.target.Status.LastWrittenReplicas != nil
}

// isExplicit is false if a 0 is seen to come from the schema's default, and not from the manifest.
func (c count) isExplicit(next *unstructured.Unstructured, at Place, applier []metav1.ManagedFieldsEntry) bool {
	for _, entry := range applier {
		if entry.Operation == metav1.ManagedFieldsOperationApply {
			return ownership.Owns(entry, at.Fields()...) || at.InList()
		}
		var manifest unstructured.Unstructured
		if ownership.Owns(entry, lastApplied...) && manifest.UnmarshalJSON([]byte(next.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) == nil {
			if written, err := c.field.Locate(&manifest); err == nil {
				_, given := written.Count()
				return given
			}
		}
	}
	return true
}

func (c count) warning(field string, live int32) string {
	if c.target != nil {
		return fmt.Sprintf("%s stays at %d, because a ScaleTarget with externalChanges: Revert sets it; scale that instead", field, live)
	}
	return keptWarning(field, live)
}

// keptWarning tells whoever applies that the namespace's label has kept a count.
func keptWarning(field string, live int32) string {
	return fmt.Sprintf("%s stays at %d, because a HorizontalPodAutoscaler sets it and the namespace is labelled %s", field, live, scalebridgev1.KeepCountLabel)
}

// admitScale keeps a count that only the server may write. The server's own write leaves it unowned,
// so that a server-side apply meets no conflict.
func (k *Keeper) admitScale(ctx context.Context, request *admissionv1.AdmissionRequest, counts []count, old, next *unstructured.Unstructured) webhook.Mutation {
	i := slices.IndexFunc(counts, func(c count) bool {
		if c.target == nil || c.field == nil {
			return c.target != nil
		}
		own := k.ScaleField(ctx, resourceOf(request))
		return own != nil && own.SamePath(c.field)
	})
	live, liveErr := scaleclient.Parse(request.OldObject.Raw)
	wanted, err := scaleclient.Parse(request.Object.Raw)
	switch {
	case i < 0, liveErr != nil, err != nil:
	case request.UserInfo.Username == k.Self:
		others := slices.DeleteFunc(append([]metav1.ManagedFieldsEntry{}, next.GetManagedFields()...), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Subresource == request.SubResource
		})
		return webhook.Mutation{Patch: []webhook.Operation{setOwners(others)}}
	case wanted.Spec.Replicas != live.Spec.Replicas && counts[i].keeps(live.Spec.Replicas):
		return webhook.Mutation{
			Patch:    []webhook.Operation{webhook.Set("/spec/replicas", live.Spec.Replicas), setOwners(append([]metav1.ManagedFieldsEntry{}, old.GetManagedFields()...))},
			Warnings: []string{counts[i].warning("the count", live.Spec.Replicas)},
		}
	}
	return webhook.Mutation{}
}

func setOwners(entries []metav1.ManagedFieldsEntry) webhook.Operation {
	return webhook.Set("/metadata/managedFields", entries)
}
