package stored

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// slowEtcd reads at once and answers late, which is the worst for whoever would share an answer.
// The revision of a key, which is a number below 1000, is that number plus 1000 times the clock.
type slowEtcd struct {
	clientv3.KV
	delay    func(request int32) time.Duration
	requests atomic.Int32
}

type slowTxn struct {
	clientv3.Txn
	etcd *slowEtcd
	gets []clientv3.Op
}

func (e *slowEtcd) Txn(context.Context) clientv3.Txn { return &slowTxn{etcd: e} }

func (t *slowTxn) Then(gets ...clientv3.Op) clientv3.Txn {
	t.gets = gets
	return t
}

func (t *slowTxn) Commit() (*clientv3.TxnResponse, error) {
	answer := &clientv3.TxnResponse{}
	for _, get := range t.gets {
		key, err := strconv.ParseInt(string(get.KeyBytes()), 10, 64)
		if err != nil || len(t.gets) > largestBatch {
			return nil, strconv.ErrRange
		}
		answer.Responses = append(answer.Responses, &etcdserverpb.ResponseOp{Response: &etcdserverpb.ResponseOp_ResponseRange{
			ResponseRange: &etcdserverpb.RangeResponse{Kvs: []*mvccpb.KeyValue{{ModRevision: time.Now().UnixMicro()*1000 + key}}},
		}})
	}
	time.Sleep(t.etcd.delay(t.etcd.requests.Add(1)))
	return answer, nil
}

func TestReadsShareRequestsButNoneGetsAnAnswerFromBeforeItAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const readers = 1000
		etcd := &slowEtcd{delay: func(int32) time.Duration { return 5 * time.Millisecond }}
		r, random := &revisions{etcd: etcd}, rand.New(rand.NewPCG(1, 1))
		var running sync.WaitGroup
		for key := range int64(readers) {
			arrival := time.Duration(random.IntN(50_000)) * time.Microsecond
			running.Go(func() {
				time.Sleep(arrival)
				asked := time.Now().UnixMicro()
				if got := r.of(t.Context(), strconv.FormatInt(key, 10)); got%1000 != key || got/1000 < asked {
					t.Errorf("key %d, asked for at %d, got the revision %d", key, asked, got)
				}
			})
		}
		running.Wait()
		if n := etcd.requests.Load(); n > readers/10 {
			t.Errorf("%d reads took %d requests", readers, n)
		}
	})
}

func TestAFrozenMemberHoldsUpOnlyTheReadsThatWentToIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &revisions{etcd: &slowEtcd{delay: func(request int32) time.Duration {
			if request == 1 {
				return readTimeout
			}
			return 0
		}}}
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { r.of(t.Context(), "1") })
		synctest.Wait()
		start := time.Now()
		if got := r.of(t.Context(), "2"); got%1000 != 2 || time.Since(start) > batchPatience {
			t.Errorf("the next read got %d after %s", got, time.Since(start))
		}
	})
}
