package keepcount

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
)

// revertsTo is false for a count of 0 that nobody has chosen, since no HPA would ever raise it.
func (c count) revertsTo(live int32) bool {
	return live > 0 || c.target.Status.LastWrittenReplicas != nil
}

func revertWarning(field string, live int32) string {
	return fmt.Sprintf("%s stays at %d, because a ScaleTarget with externalChanges: Revert sets it; scale that instead", field, live)
}

// admitScale keeps a count that only the server may write. Under Revert, or when it gives a count
// back, the server's own write leaves the count unowned, so that a server-side apply meets no conflict.
func (k *Keeper) admitScale(ctx context.Context, w *write, request *admissionv1.AdmissionRequest) webhook.Mutation {
	old, oldErr := scaleclient.Parse(request.OldObject.Raw)
	scale, err := scaleclient.Parse(request.Object.Raw)
	if oldErr != nil || err != nil {
		return webhook.Mutation{}
	}
	bySelf := w.user == k.Self
	if bySelf && w.manager == FieldManager && w.dryRun {
		return webhook.Mutation{Warnings: []string{probeAnswer}}
	}
	c, reverts := k.revertedScale(ctx, w.workload)
	switch {
	case bySelf && (reverts || w.manager == FieldManager):
		others := slices.DeleteFunc(ownersIn(request.Object.Raw), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == request.SubResource })
		return webhook.Mutation{Patch: []webhook.Operation{setOwners(others)}}
	case reverts && scale.Spec.Replicas != old.Spec.Replicas && c.revertsTo(old.Spec.Replicas):
		return webhook.Mutation{
			Patch:    []webhook.Operation{webhook.Set("/spec/replicas", old.Spec.Replicas), setOwners(ownersIn(request.OldObject.Raw))},
			Warnings: []string{revertWarning("the count", old.Spec.Replicas)},
		}
	}
	return webhook.Mutation{}
}

func ownersIn(scale []byte) []metav1.ManagedFieldsEntry {
	var object metav1.PartialObjectMetadata
	_ = json.Unmarshal(scale, &object) // What is malformed has no owners.
	return object.ManagedFields
}

// revertedScale returns the count behind a workload's scale subresource, if a ScaleTarget reverts changes to it.
func (k *Keeper) revertedScale(ctx context.Context, w workload) (count, bool) {
	for target, field := range k.Targets(ctx, w.resource().GroupResource(), w.target().ObjectName) {
		c := count{target: target}
		if c.reverts() && (field == nil || k.definitions.of(ctx, w.resource(), true).scales(field)) {
			return c, true
		}
	}
	return count{}, false
}
