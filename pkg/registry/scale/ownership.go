package scale

import (
	"context"
	"fmt"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints/request"

	"scalebridge.dev/scalebridge/internal/kube/ownership"
)

// tracker owns a field that no Scale has. The field manager records nothing for an object without
// managers, so without it the first to scale an unowned count would not come to own it.
var tracker = metav1.ManagedFieldsEntry{
	Manager:    "scalebridge",
	Operation:  metav1.ManagedFieldsOperationApply,
	APIVersion: autoscalingv1.SchemeGroupVersion.String(),
	FieldsType: "FieldsV1",
	FieldsV1:   metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:scalebridge.dev/tracked":{}}}}`),
}

// owners carries the managers of a count from an object to its Scale, and back.
type owners struct {
	parent  []metav1.ManagedFieldsEntry
	version schema.GroupVersion
	paths   managedfields.ResourcePathMappings
	// ofScale are the managed fields of the Scale before the write.
	ofScale []metav1.ManagedFieldsEntry
}

func newOwners(ctx context.Context, state *State, paths managedfields.ResourcePathMappings) (*owners, error) {
	o := &owners{parent: state.Object.ManagedFields, version: state.Kind.GroupVersion(), paths: paths}
	if info, ok := request.RequestInfoFrom(ctx); ok {
		o.version = schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}
	}
	// Parsing the entry that owns a pod template costs more than the rest of a write.
	candidates := slices.DeleteFunc(slices.Clone(o.parent), func(entry metav1.ManagedFieldsEntry) bool {
		return !ownership.MayOwn(entry, paths[entry.APIVersion])
	})
	entries, err := managedfields.NewScaleHandler(candidates, o.version, paths).ToSubresource()
	if err != nil {
		return nil, fmt.Errorf("reading the managers of the count: %w", err)
	}
	if len(entries) == 0 {
		entries = append(entries, tracker)
	}
	o.ofScale = entries
	return o, nil
}

// after returns the object's managed fields given those of the written Scale, or nil if the count
// has the same managers as before.
func (o *owners) after(ofScale []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error) {
	if slices.Equal(countManagers(o.ofScale), countManagers(ofScale)) {
		return nil, nil
	}
	// A manager that lost the count but set some other field of the Scale must not keep it.
	ofScale = slices.DeleteFunc(slices.Clone(ofScale), func(entry metav1.ManagedFieldsEntry) bool { return !ownsCount(entry) })
	entries, err := managedfields.NewScaleHandler(o.parent, o.version, o.paths).ToParent(ofScale)
	if err != nil {
		return nil, fmt.Errorf("recording the managers of the count: %w", err)
	}
	if entries == nil {
		entries = []metav1.ManagedFieldsEntry{}
	}
	return entries, nil
}

func countManagers(ofScale []metav1.ManagedFieldsEntry) []string {
	var managers []string
	for _, entry := range ofScale {
		if ownsCount(entry) {
			managers = append(managers, string(entry.Operation)+"/"+entry.Subresource+"/"+entry.Manager)
		}
	}
	slices.Sort(managers)
	return managers
}

func ownsCount(entry metav1.ManagedFieldsEntry) bool {
	return ownership.Owns(entry, "spec", "replicas")
}
