package storeidentity

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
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
	// shared is Config.Shared.
	shared bool
	// available ends when a check gets no answer, and another takes its place.
	available atomic.Pointer[spell]

	// replaced ends, with the cause, when the store turns out to have been replaced.
	replaced     context.Context
	markReplaced context.CancelCauseFunc
}

// A spell is a time without an outage.
type spell struct {
	context.Context
	end context.CancelFunc
}

func newSpell() *spell {
	ctx, end := context.WithCancel(context.Background())
	return &spell{ctx, end}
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
		if s.unreachable.Store(err != nil); err != nil {
			s.available.Swap(newSpell()).end()
		}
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
	for {
		// The client that calls an embedded etcd directly does not try again by itself.
		if response, err := s.etcd.Get(ctx, s.key); !errors.Is(err, rpctypes.ErrLeaderChanged) {
			return response, err
		}
	}
}

func (s *Store) lose(how string) error {
	s.markReplaced(fmt.Errorf("the store with identity %s was replaced under the running server: %s", s.identity, how))
	return context.Cause(s.replaced)
}
