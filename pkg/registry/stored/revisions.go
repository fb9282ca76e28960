package stored

import (
	"context"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// largestBatch is half of etcd's default for --max-txn-ops.
	largestBatch = 64
	// batchPatience is how long a batch waits for the one before it, which may have gone to a frozen member.
	batchPatience = 20 * time.Millisecond
)

// revisions asks etcd for the present revisions of keys. Questions that come while one request is
// under way share the next. None joins a request that has left, so each answer is linearizable.
type revisions struct {
	etcd    clientv3.KV
	options []clientv3.OpOption

	mu sync.Mutex
	// last is the latest batch. It takes further keys while it is open.
	last *batch
}

type batch struct {
	gets []clientv3.Op
	open bool
	// done is closed once answer is set. That is nil after a failure.
	done   chan struct{}
	answer *clientv3.TxnResponse
}

// of returns the revision at which a key was last changed, or 0 if it does not exist or etcd has not told.
func (r *revisions) of(ctx context.Context, key string) int64 {
	r.mu.Lock()
	b := r.last
	if b == nil || !b.open || len(b.gets) == largestBatch {
		b = &batch{open: true, done: make(chan struct{})}
		go r.send(context.WithoutCancel(ctx), b, r.last)
		r.last = b
	}
	i := len(b.gets)
	b.gets = append(b.gets, clientv3.OpGet(key, r.options...))
	r.mu.Unlock()

	select {
	case <-b.done:
	case <-ctx.Done():
		return 0
	}
	if b.answer == nil {
		return 0
	}
	if found := b.answer.Responses[i].GetResponseRange().GetKvs(); len(found) == 1 {
		return found[0].ModRevision
	}
	return 0
}

func (r *revisions) send(ctx context.Context, b, previous *batch) {
	defer close(b.done)
	if previous != nil {
		select {
		case <-previous.done:
		case <-time.After(batchPatience):
		}
	}
	r.mu.Lock()
	b.open = false
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	// After a failure each reader asks the store, which tries again and has the error to tell.
	if answer, err := r.etcd.Txn(ctx).Then(b.gets...).Commit(); err == nil {
		b.answer = answer
	}
}
