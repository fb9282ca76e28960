// Package targetstatus is the one writer of a ScaleTarget's status. The scale handler, the
// controller and the guard say what has happened, and it is stored here.
package targetstatus

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var resource = scalebridge.Resource("scaletargets")

// Writer changes the stored version of the ScaleTarget that it is given, unless that has been
// replaced by another of its name. After a race it calls change again.
type Writer func(ctx context.Context, target *scalebridgev1.ScaleTarget, change func(*scalebridgev1.ScaleTarget) error) error

// NewWriter goes to the storage directly, since nothing that a strategy or a policy checks can change.
func NewWriter(store *registry.Store) Writer {
	return func(ctx context.Context, target *scalebridgev1.ScaleTarget, change func(*scalebridgev1.ScaleTarget) error) error {
		key, err := store.KeyFunc(request.WithNamespace(ctx, target.Namespace), target.Name)
		if err != nil {
			return err
		}
		err = store.Storage.GuaranteedUpdate(ctx, key, store.NewFunc(), false, &storage.Preconditions{UID: &target.UID},
			storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
				stored, latest := obj.(*scalebridge.ScaleTarget), &scalebridgev1.ScaleTarget{}
				utilruntime.Must(scalebridgev1.Convert_scalebridge_ScaleTarget_To_v1_ScaleTarget(stored, latest, nil))
				if err := change(latest); err != nil {
					return nil, err
				}
				return stored, scalebridgev1.Convert_v1_ScaleTarget_To_scalebridge_ScaleTarget(latest, stored, nil)
			}), false, nil)
		return storageerrors.InterpretUpdateError(err, resource, target.Name)
	}
}

// Replace stores the status of target, and conflicts unless that is the latest version. So what was
// concluded from an old status never overwrites a write that has been recorded since.
func (w Writer) Replace(ctx context.Context, target *scalebridgev1.ScaleTarget) error {
	return w(ctx, target, func(latest *scalebridgev1.ScaleTarget) error {
		if latest.ResourceVersion != target.ResourceVersion {
			return apierrors.NewConflict(resource, target.Name, errors.New("its status has changed"))
		}
		latest.Status = target.Status
		return nil
	})
}
