package scaletarget

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/memo"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// defaultScaleDown leaves the field empty while its profile is yet to come, and never stores an Allow
// that a change of the target could make wrong. While it is empty, the mapping decides at each write.
func (a admission) defaultScaleDown(ctx context.Context, target *scalebridge.ScaleTarget) error {
	if target.Spec.ScaleDown != "" {
		return nil
	}
	base, profileExists, err := a.profileMapping(ctx, target)
	if !profileExists {
		return err
	}
	policy := mapping.ScaleDownOf(override(base, target.Spec.Mapping))
	if !policy.Varies() {
		target.Spec.ScaleDown = scalebridge.ScaleDownPolicy(policy.For(nil, target.Spec.Component))
	} else if object := a.peek(ctx, target); object != nil && policy.For(object, target.Spec.Component) == scalebridgev1.ScaleDownDeny {
		// Pods still hold their data for a while after the spec has stopped saying so.
		target.Spec.ScaleDown = scalebridge.ScaleDownDeny
	}
	return nil
}

// updateScaleDown defaults the field again if it was removed, or if an Allow that nobody asked for
// would pass from the count that it was the default of to another.
func (a admission) updateScaleDown(ctx context.Context, target, old *scalebridge.ScaleTarget) error {
	spec, was := &target.Spec, &old.Spec
	if spec.ScaleDown == "" && was.ScaleDown != "" {
		return a.defaultScaleDown(ctx, target)
	}
	stillAllows := spec.ScaleDown == scalebridge.ScaleDownAllow && was.ScaleDown == scalebridge.ScaleDownAllow
	sameCount := spec.Component == was.Component && spec.Profile == was.Profile && equality.Semantic.DeepEqual(spec.Mapping, was.Mapping)
	if !stillAllows || sameCount || statesScaleDown(target) {
		return nil
	}
	spec.ScaleDown = ""
	if err := a.defaultScaleDown(ctx, target); err != nil {
		return err
	}
	if spec.ScaleDown != scalebridge.ScaleDownAllow {
		warning.AddWarning(ctx, "", "spec.scaleDown: Allow was only a default, and gives way to that of the new component, profile or mapping; to keep Allow, set it again")
	}
	return nil
}

// statesScaleDown reports whether a user has written the field. A default has no field manager. Nor does a
// client-side apply become one by repeating the stored value, but it leaves its manifest.
func statesScaleDown(target *scalebridge.ScaleTarget) bool {
	var applied scalebridgev1.ScaleTarget
	_ = json.Unmarshal([]byte(target.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) // It stays empty without a manifest.
	return applied.Spec.ScaleDown != "" ||
		slices.ContainsFunc(target.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return ownership.Owns(entry, "spec", "scaleDown") })
}

// peek returns the target, or nil if it cannot be read. checkAuthor tells of a kind that cannot be looked up.
func (a admission) peek(ctx context.Context, target *scalebridge.ScaleTarget) *unstructured.Unstructured {
	ref := scalebridgev1.TargetReference(target.Spec.TargetRef)
	found, err := a.kindOf(ctx, ref)
	if err != nil || !found.Namespaced {
		return nil
	}
	object, _ := memo.Do(ctx, ref, func() (*unstructured.Unstructured, error) {
		return a.Targets.Peek(ctx, found.Resource, cache.NewObjectName(target.Namespace, ref.Name)), nil
	})
	return object
}
