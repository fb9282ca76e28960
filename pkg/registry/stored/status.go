package stored

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Status is the status subresource of a store.
type Status struct {
	// These are all of the store that a subresource offers as it is.
	rest.Getter
	rest.ResetFieldsStrategy
	rest.TableConvertor
	store *registry.Store
}

var _ rest.Patcher = &Status{}

// NewStatus returns a subresource that updates parent's objects by another strategy, and without
// the parent's hooks, which are about the spec.
func NewStatus(parent *registry.Store, strategy rest.UpdateResetFieldsStrategy) *Status {
	store := *parent
	store.UpdateStrategy, store.ResetFieldsStrategy = strategy, strategy
	store.BeginUpdate, store.AfterUpdate = nil, nil
	return &Status{Getter: &store, ResetFieldsStrategy: &store, TableConvertor: &store, store: &store}
}

// New returns an empty object.
func (s *Status) New() runtime.Object { return s.store.New() }

// Destroy does nothing: the parent owns the storage.
func (s *Status) Destroy() {}

// Update changes the status of an object that exists.
func (s *Status) Update(ctx context.Context, name string, objInfo rest.UpdatedObjectInfo, createValidation rest.ValidateObjectFunc,
	updateValidation rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.store.Update(ctx, name, objInfo, createValidation, updateValidation, false, options)
}

// ResetField is the GetResetFields of a strategy that ignores one top-level field in every version.
func ResetField(name string, versions ...schema.GroupVersion) map[fieldpath.APIVersion]*fieldpath.Set {
	fields := map[fieldpath.APIVersion]*fieldpath.Set{}
	for _, version := range versions {
		fields[fieldpath.APIVersion(version.String())] = fieldpath.NewSet(fieldpath.MakePathOrDie(name))
	}
	return fields
}

// ByServer reports whether a request comes from one of the server's own controllers.
func ByServer(ctx context.Context) bool {
	requester, ok := request.UserFrom(ctx)
	return ok && requester.GetName() == user.APIServerUser
}
