package limits

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge/validation"
)

// Admission refuses an object that patches have grown past a limit. It is a mutating plugin only
// so that it can come before the webhooks and the validation, whose work it bounds.
type Admission struct{}

var _ admission.MutationInterface = Admission{}

// Handles implements admission.Interface.
func (Admission) Handles(operation admission.Operation) bool {
	return operation == admission.Create || operation == admission.Update
}

// Admit implements admission.MutationInterface.
func (Admission) Admit(_ context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if requester := a.GetUserInfo(); requester != nil && requester.GetName() == user.APIServerUser {
		return nil
	}
	object, err := meta.Accessor(a.GetObject())
	storesBody := a.GetSubresource() == "" || a.GetSubresource() == "status"
	if err != nil || !storesBody {
		return nil //nolint:nilerr // Nothing of such a body is stored as it is.
	}
	errs := floodOfMetadataErrors(object)
	if len(errs) == 0 && a.GetOperation() == admission.Update {
		if errs, err = growth(a, o); err != nil {
			return apierrors.NewInternalError(err)
		}
	}
	if len(errs) > 0 {
		return apierrors.NewInvalid(a.GetKind().GroupKind(), a.GetName(), errs)
	}
	return nil
}

// floodOfMetadataErrors forestalls the library, which reports every one of them, in quadratic time.
// A few are left to it, so that they are reported together with those of the spec.
func floodOfMetadataErrors(object metav1.Object) field.ErrorList {
	path := field.NewPath("metadata")
	errs := slices.Concat(
		metavalidation.ValidateLabels(object.GetLabels(), path.Child("labels")),
		apivalidation.ValidateAnnotations(object.GetAnnotations(), path.Child("annotations")),
		apivalidation.ValidateOwnerReferences(object.GetOwnerReferences(), path.Child("ownerReferences")),
		apivalidation.ValidateFinalizers(object.GetFinalizers(), path.Child("finalizers")))
	if len(errs) <= 5 {
		return nil
	}
	return validation.Brief(errs)
}

// growth judges metadata, spec and status apart, so that one that is too large does not freeze the others.
func growth(a admission.Attributes, o admission.ObjectInterfaces) (field.ErrorList, error) {
	parts, err := partsOf(a.GetObject(), a, o)
	if err != nil {
		return nil, err
	}
	var errs field.ErrorList
	for _, name := range []string{"metadata", "spec", "status"} {
		check := func(bound shape) *field.Error {
			return (&shapeValidator{bound: bound, path: []string{name}}).json(parts[name])
		}
		if check(documented) == nil {
			continue
		}
		old, err := partsOf(a.GetOldObject(), a, o)
		if err != nil {
			return nil, err
		}
		present := measureStored(old[name])
		present.depth++
		if fault := check(documented.admitting(present)); fault != nil {
			errs = append(errs, fault)
		}
	}
	return errs, nil
}

// partsOf returns an object's top-level fields as its client knows them, without managedFields.
func partsOf(object runtime.Object, a admission.Attributes, o admission.ObjectInterfaces) (parts map[string]json.RawMessage, err error) {
	external, err := o.GetObjectConvertor().ConvertToVersion(object.DeepCopyObject(), a.GetKind().GroupVersion())
	if err != nil {
		return nil, err
	}
	if accessor, ok := external.(metav1.Object); ok {
		accessor.SetManagedFields(nil)
	}
	encoded, err := json.Marshal(external)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(encoded, &parts)
	return parts, err
}
