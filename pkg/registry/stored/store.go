package stored

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
)

// NewStore opens the store of a kind, given an empty object and an empty list of it.
func NewStore(options generic.RESTOptionsGetter, resource schema.GroupResource, object, list runtime.Object,
	strategy rest.RESTCreateUpdateStrategy, table rest.TableConvertor,
) (*registry.Store, error) {
	store := &registry.Store{
		NewFunc:                   object.DeepCopyObject,
		NewListFunc:               list.DeepCopyObject,
		DefaultQualifiedResource:  resource,
		SingularQualifiedResource: schema.GroupResource{Group: resource.Group, Resource: strings.TrimSuffix(resource.Resource, "s")},
		CreateStrategy:            strategy,
		UpdateStrategy:            strategy,
		DeleteStrategy:            strategy,
		TableConvertor:            table,
	}
	store.ResetFieldsStrategy, _ = strategy.(rest.ResetFieldsStrategy)
	if err := store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options}); err != nil {
		return nil, fmt.Errorf("opening the store of %s: %w", resource, err)
	}
	return store, nil
}

// Strategy has the answers that a kind's strategy gives unless it says otherwise.
type Strategy struct{ runtime.ObjectTyper }

func (Strategy) GenerateName(base string) string                                  { return names.SimpleNameGenerator.GenerateName(base) }
func (Strategy) NamespaceScoped() bool                                            { return true }
func (Strategy) AllowCreateOnUpdate(context.Context) bool                         { return false }
func (Strategy) AllowUnconditionalUpdate(context.Context) bool                    { return false }
func (Strategy) Canonicalize(runtime.Object)                                      {}
func (Strategy) WarningsOnCreate(context.Context, runtime.Object) []string        { return nil }
func (Strategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }

// FinishNothing is the registry.FinishFunc of a hook that leaves nothing to do after the write.
func FinishNothing(context.Context, bool) {}
