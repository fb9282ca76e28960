package embeddedetcd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"k8s.io/klog/v2"
)

// Health is the cluster as one member last saw it.
type Health struct {
	// Quorum says that this member can read and write the store.
	Quorum bool
	// Up says for each member, this one too, whether it answers and has a quorum.
	Up map[string]bool

	silent []string
}

// Health returns nil for a single server, and until a member has looked.
func (s *Server) Health() *Health {
	if s.peer == nil {
		return nil
	}
	return s.peer.health.Load()
}

// Wait returns nil when ctx ends, or an error once this member's etcd has stopped for good. A new
// start then finds its way back into the cluster.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.failed:
		return err
	}
}

// watchCluster stops a member that has no place in the cluster any more.
func (s *Server) watchCluster(ctx context.Context) {
	p := s.peer
	own, err := readStanding(p.dir)
	for err == nil {
		if err = p.checkSeat(ctx, s, own); err != nil {
			break
		}
		select {
		case <-ctx.Done():
			return
		case <-s.etcd.Server.StopNotify():
			err = cmp.Or(p.checkSeat(ctx, s, own), errors.New("the embedded etcd has stopped"))
		case <-time.After(p.beats(watchBeats)):
		}
	}
	// The server drains for a while yet, and must not answer from this copy.
	s.stop()
	s.socket.Stop()
	s.etcd.Server.HardStop()
	s.failed <- err
}

// checkSeat fails if the running etcd is of no more use. It also notes the cluster's health.
func (p *peer) checkSeat(ctx context.Context, s *Server, own standing) error {
	if !bytes.Equal(s.ca, p.Credentials.CurrentCABundleContent()) {
		return errors.New("the members' CA has been replaced, and etcd must start again to trust it")
	}
	peers, silent := p.survey(ctx)
	if p.running.Load().alone.Load() && anyJoined(peers, own.Generation) {
		return p.retire(errors.New("this directory is from before the others joined"))
	}
	health := &Health{Quorum: p.report(ctx).Quorum, Up: map[string]bool{}, silent: silent}
	for _, member := range p.Members {
		health.Up[member.Name] = member == p.self && health.Quorum
	}
	peers = slices.DeleteFunc(peers, func(r report) bool { return !r.Quorum || r.Generation != own.Generation })
	for _, r := range peers {
		health.Up[r.Name] = true
		if seatAt(r.Seats, own.URL) != s.etcd.Server.MemberID() {
			return p.retire(errors.New("the others have replaced this member"))
		}
	}
	p.health.Store(health)
	if own.Phase == joining && len(peers) == 0 {
		// The store may have to be restored, into this very directory.
		return errors.New("the others have lost their quorum")
	}
	return p.checkRecord(ctx, s, own, health.Quorum)
}

// checkRecord fails if the host has recorded a later generation. It also adds what the record lacks.
func (p *peer) checkRecord(ctx context.Context, s *Server, own standing, quorum bool) error {
	_, generation, shared, err := p.readRecord(ctx)
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	switch {
	case err != nil:
		// Raft needs no host cluster.
		klog.FromContext(ctx).V(2).Info("Could not read the store's generation", "err", err)
	case generation == 0 && quorum:
		// The record has been deleted, and a member that starts empty relies on it.
		if err := p.Record.Advance(ctx, s.Client, 0, own.Generation); err != nil {
			klog.FromContext(ctx).Error(err, "Could not record the store again")
		}
	case generation == own.Generation && !shared && s.hasSeveralVoters():
		if err := p.Record.Share(ctx, generation); err != nil {
			klog.FromContext(ctx).Error(err, "Could not record that the store has several members")
		}
	case generation > own.Generation:
		return errors.New("the store was replaced under the running server: a snapshot has been restored on another member")
	}
	return nil
}

func (s *Server) hasSeveralVoters() bool {
	isLearner := func(m *membership.Member) bool { return m.IsLearner }
	return len(slices.DeleteFunc(s.etcd.Server.Cluster().Members(), isLearner)) > 1
}
