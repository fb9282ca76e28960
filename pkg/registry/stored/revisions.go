package stored

import (
	"context"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"scalebridge.dev/scalebridge/internal/kube/stack"
)

const (
	// mostKeys is half of what etcd allows in a transaction by default.
	mostKeys = 64
	// longestQueuing keeps a question that went to a frozen member from holding up the next.
	longestQueuing = 20 * time.Millisecond
)

// revisions asks etcd when keys last changed. Those who ask while a question is out share the
// next one, which is sent after all of them came, and so is as fresh as one of their own.
type revisions struct {
	etcd    clientv3.KV
	options []clientv3.OpOption

	mu sync.Mutex
	// last is the newest question.
	last *question
}

type question struct {
	reads []clientv3.Op
	sent  bool
	// answer is set before done is closed, and stays nil after a failure.
	answer *clientv3.TxnResponse
	done   chan struct{}
}

// of returns 0 if the key does not exist, or etcd does not say.
func (r *revisions) of(ctx context.Context, key string) int64 {
	r.mu.Lock()
	q := r.last
	if q == nil || q.sent || len(q.reads) == mostKeys {
		q = &question{done: make(chan struct{})}
		go r.ask(q, r.last)
		r.last = q
	}
	at := len(q.reads)
	q.reads = append(q.reads, clientv3.OpGet(key, r.options...))
	r.mu.Unlock()

	select {
	case <-q.done:
	case <-ctx.Done():
		return 0
	}
	if q.answer == nil {
		return 0
	}
	if found := q.answer.Responses[at].GetResponseRange().GetKvs(); len(found) == 1 {
		return found[0].ModRevision
	}
	return 0
}

func (r *revisions) ask(q, previous *question) {
	defer close(q.done)
	stack.Grow()
	if previous != nil {
		select {
		case <-previous.done:
		case <-time.After(longestQueuing):
		}
	}
	r.mu.Lock()
	q.sent = true
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	// A transaction that only reads is not written to the log.
	q.answer, _ = r.etcd.Txn(ctx).Then(q.reads...).Commit() // Each reader then goes to the store, which has the error to tell.
}
