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
	store *registry.Store
}

var (
	_ rest.Patcher             = &Status{}
	_ rest.ResetFieldsStrategy = &Status{}
	_ rest.TableConvertor      = &Status{}
)

// NewStatus returns a subresource that updates parent's objects by another strategy, and without
// the parent's hooks, which are about the spec.
func NewStatus(parent *registry.Store, strategy rest.UpdateResetFieldsStrategy) *Status {
	store := *parent
	store.UpdateStrategy, store.ResetFieldsStrategy = strategy, strategy
	store.BeginUpdate, store.AfterUpdate = nil, nil
	return &Status{store: &store}
}

// New returns an empty object.
func (s *Status) New() runtime.Object { return s.store.New() }

// Destroy does nothing: the parent owns the storage.
func (s *Status) Destroy() {}

// Get returns the whole object.
func (s *Status) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return s.store.Get(ctx, name, options)
}

// Update changes the status of an object that exists.
func (s *Status) Update(ctx context.Context, name string, objInfo rest.UpdatedObjectInfo, createValidation rest.ValidateObjectFunc,
	updateValidation rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.store.Update(ctx, name, objInfo, createValidation, updateValidation, false, options)
}

// GetResetFields returns the fields that an update ignores.
func (s *Status) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.store.GetResetFields()
}

// ConvertToTable shows the object as its parent does.
func (s *Status) ConvertToTable(ctx context.Context, object, options runtime.Object) (*metav1.Table, error) {
	return s.store.ConvertToTable(ctx, object, options)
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
