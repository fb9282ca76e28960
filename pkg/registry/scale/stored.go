package scale

import (
	"cmp"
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
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// StoredKind describes a kind that holds its count in its own spec.replicas.
type StoredKind struct {
	// Kind is the kind in its stored version.
	Kind schema.GroupVersionKind
	// Count points into an object.
	Count func(runtime.Object) Count
	// State returns the state of an object, or says why it has no Scale.
	State func(context.Context, runtime.Object) (*State, error)
	// CheckWrite, if set, can refuse every write to an object's Scale.
	CheckWrite func(obj runtime.Object) error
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
	return b.State(ctx, obj)
}

// Begin starts from the watch cache, so that a write which meets no race is one request to etcd.
func (b *storedBackend) Begin(ctx context.Context, name string, dryRun bool) (Transaction, error) {
	key, err := b.store.KeyFunc(ctx, name)
	if err != nil {
		return nil, err
	}
	t, obj := &storedTransaction{storedBackend: b, key: key, dryRun: dryRun}, b.store.NewFunc()
	if b.store.Storage.Get(ctx, key, storage.GetOptions{ResourceVersion: "0"}, obj) == nil && t.use(ctx, obj, false) == nil {
		return t, nil
	}
	if obj, err = b.reader.Get(ctx, b.store, name); err != nil {
		return nil, err
	}
	return t, t.use(ctx, obj, true)
}

type storedTransaction struct {
	*storedBackend
	key    string
	dryRun bool
	state  *State
	live   bool
}

func (t *storedTransaction) State() *State { return t.state }

func (t *storedTransaction) End() {}

func (t *storedTransaction) use(ctx context.Context, obj runtime.Object, live bool) (err error) {
	if t.CheckWrite != nil {
		if err := t.CheckWrite(obj); err != nil {
			return err
		}
	}
	t.state, err = t.StoredKind.State(ctx, obj)
	t.live = live
	return err
}

func (t *storedTransaction) Confirm(ctx context.Context) error {
	if t.live {
		return nil
	}
	obj, err := t.reader.Get(ctx, t.store, t.state.Object.Name)
	if err != nil || t.isCurrent(obj) {
		return err
	}
	return cmp.Or(t.use(ctx, obj, true), subject.ErrStale)
}

func (t *storedTransaction) isCurrent(obj runtime.Object) bool {
	return t.Count(obj).Meta.ResourceVersion == t.state.Version
}

// Store goes to the storage directly, since the strategy would only validate again a spec of
// which nothing but the count has changed.
func (t *storedTransaction) Store(ctx context.Context, change Change) error {
	if change.Entry == nil && change.ManagedFields == nil {
		return t.Confirm(ctx)
	}
	var live runtime.Object
	updated := t.store.NewFunc()
	err := t.store.Storage.GuaranteedUpdate(ctx, t.key, updated, false, nil, storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
		if !t.isCurrent(obj) {
			// The storage gives up only on the live object, which spares the next attempt a read.
			live = obj
			return nil, subject.ErrStale
		}
		t.Count(obj).apply(change)
		return obj, nil
	}), t.dryRun, nil)
	if errors.Is(err, subject.ErrStale) {
		return cmp.Or(t.use(ctx, live, true), err)
	}
	if err == nil {
		return t.use(ctx, updated, true)
	}
	err = storageerrors.InterpretUpdateError(err, stored.Resource(ctx), t.state.Object.Name)
	if status := apierrors.APIStatus(nil); !errors.As(err, &status) {
		err = stored.Unavailable(err)
	}
	return err
}

func (c Count) apply(change Change) {
	if change.Entry != nil && change.Entry.To == change.Entry.From {
		c.Log.History = history.Record(c.Log.History, *change.Entry)
	} else if change.Entry != nil {
		*c.Replicas = &change.Replicas
		c.Meta.Generation++
		recordIn(c.Log, *change.Entry, c.Meta.ResourceVersion)
	}
	if change.ManagedFields != nil {
		c.Meta.ManagedFields = change.ManagedFields
	}
}

// recordIn notes a change that replaces the object's present version.
func recordIn(log *scalebridge.CountLog, entry scalebridge.ScaleChange, version string) {
	*log = scalebridge.CountLog{History: history.Record(log.History, entry), CountChangedAfter: version}
}
