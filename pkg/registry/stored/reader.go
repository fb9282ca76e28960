package stored

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage"
)

// readTimeout outlasts an election in etcd, and leaves an HPA's worker time for other targets.
const readTimeout = 5 * time.Second

// Reader reads single objects as etcd has them now, without the cost of decoding them: it asks
// etcd for the key's revision alone, and takes the object from the watch cache if that has it.
type Reader struct {
	prefix    string
	revisions revisions
}

// NewReader returns a Reader for the stores under prefix. soleMember says that etcd has one member
// and can never have another.
func NewReader(etcd clientv3.KV, prefix string, soleMember bool) *Reader {
	r := &Reader{prefix: path.Join("/", prefix), revisions: revisions{etcd: etcd, options: []clientv3.OpOption{clientv3.WithKeysOnly()}}}
	if soleMember {
		// That member applies each write before it acknowledges it, so it need not ask raft whether it is behind.
		r.revisions.options = append(r.revisions.options, clientv3.WithSerializable())
	}
	return r
}

// Get is a linearizable read. The result shares its maps and slices with the watch cache, so the
// caller must not change it.
func (r *Reader) Get(ctx context.Context, store *registry.Store, name string) (runtime.Object, error) {
	key, err := store.KeyFunc(ctx, name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	// After a failure the store is asked, which tries again and has the error to tell.
	if current := r.revisions.of(ctx, path.Join(r.prefix, key)); current != 0 {
		cached := store.NewFunc()
		if store.Storage.Get(ctx, key, storage.GetOptions{ResourceVersion: "0"}, cached) == nil &&
			cached.(metav1.Object).GetResourceVersion() == strconv.FormatInt(current, 10) {
			return cached, nil
		}
	}
	// Only the store itself may say "not found".
	obj, err := store.Get(ctx, name, &metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, Unavailable(err)
	}
	return obj, err
}

// Unavailable is the answer when etcd fails.
func Unavailable(cause error) error {
	return apierrors.NewServiceUnavailable(fmt.Sprintf("Scalebridge's etcd is not answering: %v", cause))
}

// Resource names the requested resource under the group that the client used, for errors.
func Resource(ctx context.Context) schema.GroupResource {
	info, ok := request.RequestInfoFrom(ctx)
	if !ok {
		return schema.GroupResource{}
	}
	return schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
}
