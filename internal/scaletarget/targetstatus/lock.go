package targetstatus

import (
	"context"
	"errors"
	"net/url"
	"path"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// lockSeconds is for how long a server that has died keeps a lock.
	lockSeconds = 10
	// lockTimeout outlasts that, and a holder whose write meets the slowest admission webhook.
	lockTimeout = 40 * time.Second
)

var errLockLost = errors.New("the server has lost its lock on the target")

// Locks has a lock in etcd for each target, which all replicas share.
type Locks struct {
	Etcd *clientv3.Client
	// Prefix is that of all the server's keys.
	Prefix string
}

// Lock is held until Release, or until etcd has not heard from its holder for lockSeconds.
type Lock struct {
	session *concurrency.Session
	mutex   *concurrency.Mutex
}

// Acquire waits for the lock of the object that a ScaleTarget names. That takes a write, so an etcd
// which could not store a record fails here, before anything has changed.
func (l Locks) Acquire(ctx context.Context, target *scalebridgev1.ScaleTarget) (*Lock, error) {
	granting, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	lease, err := l.Etcd.Grant(granting, lockSeconds)
	if err != nil {
		return nil, err
	}
	session, err := concurrency.NewSession(l.Etcd, concurrency.WithLease(lease.ID), concurrency.WithTTL(lockSeconds))
	if err != nil {
		return nil, err
	}
	// The group is left out, since one kind may be served under several.
	ref := target.Spec.TargetRef
	lock := &Lock{session, concurrency.NewMutex(session, path.Join("/", l.Prefix, "locks", target.Namespace, url.PathEscape(ref.Kind+"."+ref.Name)))}
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if err := lock.mutex.Lock(waiting); err != nil {
		lock.Release()
		return nil, err
	}
	return lock, nil
}

// Release lets the next writer in.
func (l *Lock) Release() {
	_ = l.session.Close() // The lease then expires by itself.
}

// Fence returns a Writer that succeeds only if the lock is held throughout. So a server that has
// stalled overwrites nothing of the next holder's.
func (l *Lock) Fence(w Writer) Writer {
	return func(ctx context.Context, target *scalebridgev1.ScaleTarget, change func(*scalebridgev1.ScaleTarget) error) error {
		if err := w(ctx, target, func(latest *scalebridgev1.ScaleTarget) error {
			if err := l.check(ctx); err != nil {
				return err
			}
			return change(latest)
		}); err != nil {
			return err
		}
		return l.check(ctx)
	}
}

func (l *Lock) check(ctx context.Context) error {
	response, err := l.session.Client().Txn(ctx).If(l.mutex.IsOwner()).Commit()
	if err == nil && !response.Succeeded {
		return errLockLost
	}
	return err
}
