package embeddedetcd

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	etcdstorage "go.etcd.io/etcd/server/v3/storage"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const upkeepPeriod = 2 * time.Second

// keepUp does what the operator of an etcd would. Compaction, which the API server asks for every
// five minutes, frees pages but never shrinks the file, and a full etcd stays read-only until told.
func (s *Server) keepUp(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.reclaimSpace(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not reclaim space in the embedded etcd")
		}
	}, upkeepPeriod)
}

func (s *Server) reclaimSpace(ctx context.Context) error {
	member := s.etcd.Server
	quota := cmp.Or(member.Cfg.QuotaBackendBytes, etcdstorage.DefaultQuotaBytes)
	full := slices.ContainsFunc(member.Alarms(), func(alarm *etcdserverpb.AlarmMember) bool {
		return alarm.Alarm == etcdserverpb.AlarmType_NOSPACE
	})
	// The API server's own compaction starts with a write, which a full etcd refuses.
	if revision := member.KV().Rev(); full && revision > member.KV().FirstRev() {
		if _, err := s.Client.Compact(ctx, revision, clientv3.WithCompactPhysical()); err != nil {
			return err
		}
	}
	if full {
		// Freed pages are counted at the next commit.
		member.Backend().ForceCommit()
	}

	if size, inUse := member.Backend().Size(), member.Backend().SizeInUse(); worthDefragmenting(size, inUse, quota, full) {
		if err := member.Defragment(); err != nil {
			return err
		}
		klog.FromContext(ctx).Info("Defragmented the embedded etcd", "bytesBefore", size, "bytesAfter", member.Backend().Size())
	}

	if full && member.Backend().Size() < quota/10*9 {
		alarm := &clientv3.AlarmMember{MemberID: uint64(member.MemberID()), Alarm: etcdserverpb.AlarmType_NOSPACE}
		if _, err := s.Client.AlarmDisarm(ctx, alarm); err != nil {
			return err
		}
		klog.FromContext(ctx).Info("The embedded etcd was full, and takes writes again")
	}
	return nil
}

// worthDefragmenting weighs the gain against the pause: no request is served while the file is rewritten.
func worthDefragmenting(size, inUse, quota int64, full bool) bool {
	free := size - inUse
	needed := full || free > inUse
	return needed && free > quota/32
}
