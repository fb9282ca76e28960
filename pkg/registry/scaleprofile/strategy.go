package scaleprofile

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge/validation"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

type strategy struct {
	stored.Strategy
}

var _ rest.RESTCreateUpdateStrategy = strategy{}

func (strategy) NamespaceScoped() bool { return false }

func (strategy) PrepareForCreate(_ context.Context, obj runtime.Object) {
	obj.(*scalebridge.ScaleProfile).Generation = 1
}

func (strategy) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	if profile := obj.(*scalebridge.ScaleProfile); !equality.Semantic.DeepEqual(profile.Spec, old.(*scalebridge.ScaleProfile).Spec) {
		profile.Generation++
	}
}

func (strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	profile := obj.(*scalebridge.ScaleProfile)
	var spec scalebridgev1.ScaleProfileSpec
	utilruntime.Must(scalebridgev1.Convert_scalebridge_ScaleProfileSpec_To_v1_ScaleProfileSpec(&profile.Spec, &spec, nil))
	return append(validation.ValidateScaleProfile(profile), mapping.ValidateProfile(&spec, field.NewPath("spec"))...)
}

func (s strategy) ValidateUpdate(ctx context.Context, obj, _ runtime.Object) field.ErrorList {
	return s.Validate(ctx, obj)
}
