package storeidentity

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// readTimeout outlasts an election in etcd.
	readTimeout = 3 * time.Second
	watchPeriod = 2 * time.Second
)

// Store is a claimed store. An external etcd can be wiped or restored under a running server, so
// the claim is checked again for as long as the server runs.
type Store struct {
	etcd clientv3.KV
	key  string

	identity string
	cluster  uint64
	// revision is one that the store has had. A linearizable read never returns an earlier one.
	revision atomic.Int64
	// unreachable is whether the last check got no answer.
	unreachable atomic.Bool

	// replaced ends, with the cause, when the store turns out to have been replaced.
	replaced     context.Context
	markReplaced context.CancelCauseFunc
}

// Watch returns nil when ctx ends, or an error as soon as the store has been replaced. Only a new
// start, which protects the workloads that the store no longer knows, can mend that.
func (s *Store) Watch(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.replaced.Done():
			return context.Cause(s.replaced)
		case <-time.After(watchPeriod):
			_, _ = s.verify(ctx)
		}
	}
}

// verify returns the store's present revision, if it answers and is still the one that was claimed.
func (s *Store) verify(ctx context.Context) (int64, error) {
	if err := context.Cause(s.replaced); err != nil {
		return 0, err
	}
	earlier := s.revision.Load()
	response, err := s.read(ctx)
	if ctx.Err() == nil {
		s.unreachable.Store(err != nil)
	}
	if err != nil {
		return 0, fmt.Errorf("etcd is not answering: %w", err)
	}

	switch identity, header := identityIn(response), response.Header; {
	case identity != s.identity:
		return 0, s.lose("it " + describe(identity))
	case header.ClusterId != s.cluster:
		return 0, s.lose("another etcd cluster answers")
	case header.Revision < earlier:
		return 0, s.lose(fmt.Sprintf("it went back from revision %d to %d", earlier, header.Revision))
	default:
		s.revision.CompareAndSwap(earlier, header.Revision)
		return header.Revision, nil
	}
}

func (s *Store) read(ctx context.Context) (*clientv3.GetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return s.etcd.Get(ctx, s.key)
}

func (s *Store) lose(how string) error {
	s.markReplaced(fmt.Errorf("the store with identity %s was replaced under the running server: %s", s.identity, how))
	return context.Cause(s.replaced)
}
