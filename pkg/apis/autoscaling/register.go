package autoscaling

import (
	"errors"

	appsv1beta1 "k8s.io/api/apps/v1beta1"
	appsv1beta2 "k8s.io/api/apps/v1beta2"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Versions lists the versions in which a Scale is accepted. The first is the one that is served.
func Versions() []schema.GroupVersion {
	return []schema.GroupVersion{
		autoscalingv1.SchemeGroupVersion,
		extensionsv1beta1.SchemeGroupVersion,
		appsv1beta1.SchemeGroupVersion,
		appsv1beta2.SchemeGroupVersion,
	}
}

// AddToScheme registers Scale in all of Versions.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(
		addVersion(scheme, autoscalingv1.SchemeGroupVersion, func(s *autoscalingv1.Scale) fields {
			return fields{&s.ObjectMeta, &s.Spec.Replicas, &s.Status.Replicas, &s.Status.Selector}
		}),
		addVersion(scheme, extensionsv1beta1.SchemeGroupVersion, func(s *extensionsv1beta1.Scale) fields {
			return fields{&s.ObjectMeta, &s.Spec.Replicas, &s.Status.Replicas, &s.Status.TargetSelector}
		}),
		addVersion(scheme, appsv1beta1.SchemeGroupVersion, func(s *appsv1beta1.Scale) fields {
			return fields{&s.ObjectMeta, &s.Spec.Replicas, &s.Status.Replicas, &s.Status.TargetSelector}
		}),
		addVersion(scheme, appsv1beta2.SchemeGroupVersion, func(s *appsv1beta2.Scale) fields {
			return fields{&s.ObjectMeta, &s.Spec.Replicas, &s.Status.Replicas, &s.Status.TargetSelector}
		}),
	)
}

// fields points at what all versions of Scale have in common.
type fields struct {
	meta                     *metav1.ObjectMeta
	replicas, statusReplicas *int32
	selector                 *string
}

func (f fields) copyFrom(from fields) {
	*f.meta, *f.replicas, *f.statusReplicas, *f.selector = *from.meta, *from.replicas, *from.statusReplicas, *from.selector
}

func (s *Scale) fields() fields {
	return fields{&s.ObjectMeta, &s.Replicas, &s.StatusReplicas, &s.Selector}
}

func addVersion[T any, P interface {
	*T
	runtime.Object
}](scheme *runtime.Scheme, version schema.GroupVersion, fieldsOf func(P) fields) error {
	external := P(new(T))
	scheme.AddKnownTypes(version, external)
	// The audit log encodes a body in the version in which it came, starting from that group's hub.
	scheme.AddKnownTypes(schema.GroupVersion{Group: version.Group, Version: runtime.APIVersionInternal}, &Scale{})
	return errors.Join(
		scheme.AddConversionFunc(external, &Scale{}, func(in, out any, _ conversion.Scope) error {
			out.(*Scale).fields().copyFrom(fieldsOf(in.(P)))
			return nil
		}),
		scheme.AddConversionFunc(&Scale{}, external, func(in, out any, _ conversion.Scope) error {
			fieldsOf(out.(P)).copyFrom(in.(*Scale).fields())
			return nil
		}),
	)
}
