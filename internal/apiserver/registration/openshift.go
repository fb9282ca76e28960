package registration

import (
	"context"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

// ErrOpenShiftGroupTaken means that the group was left to the server that has it.
var ErrOpenShiftGroupTaken = errors.New("another server has apps.openshift.io in this cluster and keeps it; start with --serve-openshift-group=false")

// RegisterOpenShiftGroup gives apps.openshift.io the registration that apps.scalebridge.dev has,
// unless another server has that group. No manifest can do this: applying one would replace
// OpenShift's own APIService, and every DeploymentConfig there would lose its pods.
func (r *Registrar) RegisterOpenShiftGroup(ctx context.Context) error {
	// A change made after this read fails the write, so a stale model never undoes a newer bundle.
	current, err := r.get(ctx, openShiftAPIService)
	if err != nil {
		return err
	}
	if current != nil && !r.owns(current) {
		return ErrOpenShiftGroupTaken
	}
	model, err := r.get(ctx, appsAPIService)
	if err != nil || !r.owns(model) || model.DeletionTimestamp != nil {
		return err
	}

	kind := metav1.TypeMeta{APIVersion: apiregistrationv1.SchemeGroupVersion.String(), Kind: "APIService"}
	wanted := &apiregistrationv1.APIService{TypeMeta: kind, Spec: model.Spec}
	wanted.Name, wanted.Spec.Group = openShiftAPIService, apps.OpenShiftGroupName
	// The group comes first, as on OpenShift, when a client asks for plain "deploymentconfigs".
	wanted.Spec.GroupPriorityMinimum++
	// Whatever uninstalls the server removes the model, and the garbage collector then removes this.
	wanted.OwnerReferences = []metav1.OwnerReference{{APIVersion: kind.APIVersion, Kind: kind.Kind, Name: model.Name, UID: model.UID}}
	if current != nil {
		if equality.Semantic.DeepEqual(current.Spec, wanted.Spec) && equality.Semantic.DeepEqual(current.OwnerReferences, wanted.OwnerReferences) {
			return nil
		}
		wanted.ResourceVersion = current.ResourceVersion
	}
	patch, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	// Unlike a create, an apply can be granted for one name. Unforced, it fails if another server came first.
	_, err = r.APIServices.Patch(ctx, wanted.Name, types.ApplyPatchType, patch, metav1.PatchOptions{FieldManager: name, Force: new(current != nil)})
	return err
}
