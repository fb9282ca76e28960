package stored

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// slowEtcd reads at once, and takes its time to answer. A key is a number, and its revision that many more than the store's.
type slowEtcd struct {
	etcdserverpb.KVClient
	revision, questions, delay atomic.Int64
}

func newRevisions(delay time.Duration) (*revisions, *slowEtcd) {
	etcd := &slowEtcd{}
	etcd.revision.Store(1000)
	etcd.delay.Store(int64(delay))
	return &revisions{etcd: clientv3.NewKVFromKVClient(etcd, nil)}, etcd
}

func (e *slowEtcd) Txn(ctx context.Context, txn *etcdserverpb.TxnRequest, _ ...grpc.CallOption) (*etcdserverpb.TxnResponse, error) {
	e.questions.Add(1)
	if len(txn.GetSuccess()) > 128 {
		return nil, errors.New("too many operations")
	}
	answer := &etcdserverpb.TxnResponse{}
	for _, op := range txn.GetSuccess() {
		found := &etcdserverpb.RangeResponse{}
		if n, err := strconv.ParseInt(string(op.GetRequestRange().GetKey()), 10, 64); err == nil {
			found.Kvs = []*mvccpb.KeyValue{{ModRevision: e.revision.Load() + n}}
		}
		answer.Responses = append(answer.Responses, &etcdserverpb.ResponseOp{Response: &etcdserverpb.ResponseOp_ResponseRange{ResponseRange: found}})
	}
	select {
	case <-time.After(time.Duration(e.delay.Load())):
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestReadersShareAQuestionButNeverOneThatWasSentBeforeTheyCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, etcd := newRevisions(time.Millisecond)
		var readers sync.WaitGroup
		read := func(key string, want int64) {
			readers.Go(func() {
				if got := r.of(t.Context(), key); got != want {
					t.Errorf("the key %s has the revision %d, want %d", key, got, want)
				}
			})
		}
		read("0", 1000)
		synctest.Wait()
		etcd.revision.Store(2000)
		read("missing", 0)
		for n := range 3*mostKeys - 1 {
			read(strconv.Itoa(n), 2000+int64(n))
		}
		if readers.Wait(); etcd.questions.Load() != 4 {
			t.Errorf("etcd was asked %d times, want 4", etcd.questions.Load())
		}
	})
}

func TestAQuestionThatHangsHoldsUpNoOtherReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, etcd := newRevisions(time.Hour)
		start, hung := time.Now(), make(chan int64)
		go func() { hung <- r.of(t.Context(), "1") }()
		synctest.Wait()
		etcd.delay.Store(0)
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if got := r.of(gone, "2"); got != 0 {
			t.Errorf("a reader that has gone got %d", got)
		}
		if got := r.of(t.Context(), "3"); got != 1003 || time.Since(start) != longestQueuing {
			t.Errorf("got %d after %s, want 1003 after %s", got, time.Since(start), longestQueuing)
		}
		if got := <-hung; got != 0 || time.Since(start) != readTimeout {
			t.Errorf("the first reader got %d after %s, want 0 after %s", got, time.Since(start), readTimeout)
		}
	})
}
