package scaletarget

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge/validation"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// strategy governs writes of the whole object. By the time it runs, admission has settled
// spec.profile and replaced status.access.
type strategy struct {
	stored.Strategy
}

var (
	_ rest.CreateUpdateResetFieldsStrategy = strategy{}
	_ rest.UpdateResetFieldsStrategy       = statusStrategy{}
)

func (strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return stored.ResetField("status", scalebridgev1.SchemeGroupVersion)
}

func (strategy) PrepareForCreate(_ context.Context, obj runtime.Object) {
	target := obj.(*scalebridge.ScaleTarget)
	target.Generation = 1
	target.Status = scalebridge.ScaleTargetStatus{Access: target.Status.Access}
}

func (strategy) PrepareForUpdate(_ context.Context, obj, oldObj runtime.Object) {
	target, old := obj.(*scalebridge.ScaleTarget), oldObj.(*scalebridge.ScaleTarget)
	grants := target.Status.Access
	target.Status = old.Status
	target.Status.Access = grants
	if !equality.Semantic.DeepEqual(target.Spec, old.Spec) {
		target.Generation++
	}
}

func (strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	target := obj.(*scalebridge.ScaleTarget)
	return append(validation.ValidateScaleTarget(target), validateMapping(target.Spec.Mapping)...)
}

func (strategy) ValidateUpdate(_ context.Context, obj, oldObj runtime.Object) field.ErrorList {
	target, old := obj.(*scalebridge.ScaleTarget), oldObj.(*scalebridge.ScaleTarget)
	errs := validation.ValidateScaleTargetUpdate(target, old)
	// A stored mapping stays valid, so that nothing can block the removal of a finalizer.
	if !equality.Semantic.DeepEqual(target.Spec.Mapping, old.Spec.Mapping) {
		errs = append(errs, validateMapping(target.Spec.Mapping)...)
	}
	return errs
}

func validateMapping(spec *scalebridge.Mapping) field.ErrorList {
	_, errs := compileOver(scalebridgev1.Mapping{}, spec)
	return errs
}

// compileOver compiles base with a ScaleTarget's overrides, which may be nil.
func compileOver(base scalebridgev1.Mapping, spec *scalebridge.Mapping) (*mapping.Mapping, field.ErrorList) {
	return mapping.Compile(override(base, spec), field.NewPath("spec", "mapping"))
}

func override(base scalebridgev1.Mapping, spec *scalebridge.Mapping) scalebridgev1.Mapping {
	var overrides scalebridgev1.Mapping
	if spec != nil {
		utilruntime.Must(scalebridgev1.Convert_scalebridge_Mapping_To_v1_Mapping(spec, &overrides, nil))
	}
	return mapping.Override(base, &overrides)
}

// statusStrategy governs writes of the status subresource, which are the server's alone: forging
// lastWrittenReplicas would scale a target, and forging access would unlock one.
type statusStrategy struct {
	strategy
}

func (statusStrategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return stored.ResetField("spec", scalebridgev1.SchemeGroupVersion)
}

func (statusStrategy) PrepareForUpdate(ctx context.Context, obj, oldObj runtime.Object) {
	target, old := obj.(*scalebridge.ScaleTarget), oldObj.(*scalebridge.ScaleTarget)
	metav1.ResetObjectMetaForStatus(target, old)
	// The managers of status.desiredReplicas are those of the Scale, and to report a count is not to set it.
	target.ManagedFields = old.ManagedFields
	target.Spec = old.Spec
	target.Status.Access = old.Status.Access
	if !stored.ByServer(ctx) {
		target.Status = old.Status
	}
}

func (statusStrategy) ValidateUpdate(_ context.Context, obj, _ runtime.Object) field.ErrorList {
	return validation.ValidateScaleTargetStatus(&obj.(*scalebridge.ScaleTarget).Status)
}
