package scalegroup

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
)

var countPaths = managedfields.ResourcePathMappings{
	scalebridgev1.SchemeGroupVersion.String(): fieldpath.MakePathOrDie("spec", "replicas"),
}

var storedKind = scale.StoredKind{
	Kind: subject.ScaleGroup,
	Count: func(obj runtime.Object) scale.Count {
		group := obj.(*scalebridge.ScaleGroup)
		return scale.Count{
			Meta:     &group.ObjectMeta,
			Replicas: &group.Spec.Replicas,
			Log:      &group.Status.CountLog,
			Limits:   subject.Limits(group),
		}
	},
	State:      stateOf,
	CheckWrite: checkWrite,
}

// stateOf relies on summarize: a group that is Ready has its total, its sums and its selector.
func stateOf(_ context.Context, obj runtime.Object) (*scale.State, error) {
	group := obj.(*scalebridge.ScaleGroup)
	if ready := meta.FindStatusCondition(group.Status.Conditions, scalebridgev1.ConditionReady); ready.Status != metav1.ConditionTrue {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("ScaleGroup %s/%s has no Scale: %s", group.Namespace, group.Name, ready.Message))
	}
	return subject.Of(group), nil
}

func checkWrite(obj runtime.Object) error {
	group := obj.(*scalebridge.ScaleGroup)
	if group.Spec.Policy != scalebridge.GroupPolicyObserve {
		return nil
	}
	err := apierrors.NewMethodNotSupported(resource, "update")
	err.ErrStatus.Message = fmt.Sprintf("ScaleGroup %s/%s only sums its members, since its spec.policy is Observe; scale a member, or choose Weighted or Priority", group.Namespace, group.Name)
	return err
}
