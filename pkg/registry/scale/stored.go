package scale

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"

	"scalebridge.dev/scalebridge/internal/scale/bounds"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// StoredKind describes a kind that holds its count in its own spec.replicas.
type StoredKind struct {
	// Kind is the kind in its stored version.
	Kind schema.GroupVersionKind
	// Count points into an object.
	Count func(runtime.Object) Count
	// Describe fills in StatusReplicas, Selector and Rollout, or says why the object has no Scale.
	// The rest of the state is set when it is called; Replicas is 0 if the count is absent.
	Describe func(ctx context.Context, obj runtime.Object, state *State) error
	// CheckWrite, if set, can refuse every write to an object's Scale.
	CheckWrite func(ctx context.Context, obj runtime.Object) error
}

// Count points at the parts of a stored object that concern its count.
type Count struct {
	Meta     *metav1.ObjectMeta
	Replicas **int32
	Log      *scalebridge.CountLog
	Limits   bounds.Limits
}

type storedBackend struct {
	StoredKind
	config *Config
	store  *registry.Store
	reader *stored.Reader
}

// NewStoredBackend returns the Backend of a stored kind. It also hooks into store, so that writes
// of the whole object follow the same rules as writes of its Scale: an absent count is kept, the
// bounds hold, and the history is recorded. The store's strategies must keep the CountLog that
// they are handed when they reset the rest of the status.
func NewStoredBackend(config *Config, reader *stored.Reader, store *registry.Store, kind StoredKind) Backend {
	b := &storedBackend{StoredKind: kind, config: config, store: store, reader: reader}
	store.BeginCreate, store.BeginUpdate = b.beginCreate, b.beginUpdate
	return b
}

func (b *storedBackend) Get(ctx context.Context, name string) (*State, error) {
	obj, err := b.reader.Get(ctx, b.store, name)
	if err != nil {
		return nil, err
	}
	return b.stateOf(ctx, obj)
}

// Update goes to the storage directly, since the strategy would only validate again a spec of
// which nothing but the count has changed.
func (b *storedBackend) Update(ctx context.Context, name string, decide Decide, dryRun bool) (*State, error) {
	key, err := b.store.KeyFunc(ctx, name)
	if err != nil {
		return nil, err
	}
	updated := b.store.NewFunc()
	var refusal error
	err = b.store.Storage.GuaranteedUpdate(ctx, key, updated, false, nil, storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
		refusal = b.change(ctx, obj, decide)
		return obj, refusal
	}), dryRun, nil)
	if err == nil {
		return b.stateOf(ctx, updated)
	}
	if refusal != nil && errors.Is(err, refusal) {
		return nil, err
	}
	err = storageerrors.InterpretUpdateError(err, stored.Resource(ctx), name)
	if status := apierrors.APIStatus(nil); !errors.As(err, &status) {
		err = stored.Unavailable(err)
	}
	return nil, err
}

func (b *storedBackend) change(ctx context.Context, obj runtime.Object, decide Decide) error {
	if b.CheckWrite != nil {
		if err := b.CheckWrite(ctx, obj); err != nil {
			return err
		}
	}
	current, err := b.stateOf(ctx, obj)
	if err != nil {
		return err
	}
	change, err := decide(ctx, current)
	if err != nil {
		return err
	}
	count := b.Count(obj)
	if change.Entry != nil {
		*count.Replicas = &change.Replicas
		count.Meta.Generation++
		recordIn(count.Log, *change.Entry, count.Meta.ResourceVersion)
	}
	if change.ManagedFields != nil {
		count.Meta.ManagedFields = change.ManagedFields
	}
	return nil
}

func (b *storedBackend) stateOf(ctx context.Context, obj runtime.Object) (*State, error) {
	count := b.Count(obj)
	state := &State{
		Kind:              b.Kind,
		Object:            count.Meta,
		Version:           count.Meta.ResourceVersion,
		CountChangedAfter: count.Log.CountChangedAfter,
		Limits:            count.Limits,
	}
	if *count.Replicas != nil {
		state.Replicas = **count.Replicas
	}
	if err := b.Describe(ctx, obj, state); err != nil {
		return nil, err
	}
	return state, nil
}

// recordIn notes a change that replaces the object's present version.
func recordIn(log *scalebridge.CountLog, entry scalebridge.ScaleChange, version string) {
	*log = scalebridge.CountLog{History: history.Record(log.History, entry), CountChangedAfter: version}
}
