package embeddedetcd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/types"
	clientv3 "go.etcd.io/etcd/client/v3"
	etcdstorage "go.etcd.io/etcd/server/v3/storage"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const upkeepPeriod = 2 * time.Second

// keepUp does what the operator of an etcd would. Compaction, which the API server asks for every
// five minutes, frees pages but never shrinks the file, and a full etcd stays read-only until told.
func (s *Server) keepUp(ctx context.Context) {
	// The jitter parts two members that have both given way to the other.
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if err := s.reclaimSpace(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not reclaim space in the embedded etcd")
		}
	}, upkeepPeriod, 0.25, true)
}

func (s *Server) reclaimSpace(ctx context.Context) error {
	member := s.etcd.Server
	quota := cmp.Or(member.Cfg.QuotaBackendBytes, etcdstorage.DefaultQuotaBytes)
	full := slices.ContainsFunc(member.Alarms(), func(alarm *etcdserverpb.AlarmMember) bool {
		return alarm.Alarm == etcdserverpb.AlarmType_NOSPACE
	})
	// The API server's own compaction starts with a write, which a full etcd refuses.
	if revision := member.KV().Rev(); full && revision > member.KV().FirstRev() {
		if _, err := s.Client.Compact(ctx, revision, clientv3.WithCompactPhysical()); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
	}
	if full {
		// Freed pages are counted at the next commit.
		member.Backend().ForceCommit()
	}

	if size, inUse := member.Backend().Size(), member.Backend().SizeInUse(); worthDefragmenting(size, inUse, quota, full) {
		if done, err := s.defragmentInTurn(ctx, full); !done {
			return err
		}
		klog.FromContext(ctx).Info("Defragmented the embedded etcd", "bytesBefore", size, "bytesAfter", member.Backend().Size())
	}

	for _, alarm := range member.Alarms() {
		// Each member answers for its own alarm, and any for that of a member which has been replaced.
		raiser := types.ID(alarm.MemberID)
		mayDisarm := raiser == member.MemberID() || member.Cluster().Member(raiser) == nil
		if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE && mayDisarm && member.Backend().Size() < quota/10*9 {
			if _, err := s.Client.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: alarm.MemberID, Alarm: alarm.Alarm}); err != nil {
				return err
			}
			klog.FromContext(ctx).Info("The embedded etcd was full, and takes writes again")
		}
	}
	return nil
}

// defragmentInTurn gives way to any other member that is at it. A lock in etcd would not do, since
// a full one takes no writes. Each says that it will before it asks, so of two at least one hears of the other.
func (s *Server) defragmentInTurn(ctx context.Context, full bool) (done bool, err error) {
	if p := s.peer; p != nil {
		p.defragmenting.Store(true)
		defer p.defragmenting.Store(false)
		if others, silent := p.survey(ctx); ctx.Err() != nil || !mayDefragment(others, len(silent), full) {
			return false, nil
		}
	}
	err = s.etcd.Server.Defragment()
	return err == nil, err
}

// mayDefragment does not pause a second server while one is out, unless nothing can be written until it does.
func mayDefragment(others []report, silent int, full bool) bool {
	if slices.ContainsFunc(others, func(r report) bool { return r.Defragmenting }) {
		return false
	}
	return full || (silent == 0 && !slices.ContainsFunc(others, func(r report) bool { return !r.Quorum }))
}

// worthDefragmenting weighs the gain against the pause: no request is served while the file is rewritten.
func worthDefragmenting(size, inUse, quota int64, full bool) bool {
	free := size - inUse
	needed := full || free > inUse
	return needed && free > quota/32
}
