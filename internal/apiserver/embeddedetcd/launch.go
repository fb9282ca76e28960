package embeddedetcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
)

type runningEtcd struct {
	server     *etcdserver.EtcdServer
	handler    http.Handler
	generation int64
	// alone is set while it is a founder.
	alone atomic.Bool
}

// startEtcd returns when etcd has caught up with a quorum. seats are those of a cluster to join.
func (p *peer) startEtcd(ctx context.Context, s *Server, own standing, seats []seat) error {
	s.ca = p.Credentials.CurrentCABundleContent()
	// An earlier copy of the directory can get past resume. Raft then panics, and the next start knows better.
	s.onLostLog = func() { _ = p.retire(nil) }
	err := s.launch(func(c *embed.Config) (err error) {
		c.QuotaBackendBytes, c.ListenClientUrls = p.quotaBytes, nil
		c.Name, c.AdvertisePeerUrls = p.Name, []url.URL{p.self.URL}
		c.ClusterState, c.InitialCluster = embed.ClusterStateFlagExisting, p.initialCluster(seats)
		c.TickMs, c.ElectionMs = uint(p.heartbeat.Milliseconds()), uint(p.beats(electionBeats).Milliseconds())
		// A member that restarts catches up from the log, if it has missed no more than this.
		c.SnapshotCatchUpEntries = 1000
		// See admit.
		c.StrictReconfigCheck, c.MaxLearners = false, len(p.Members)
		c.PeerTLSInfo, err = s.shareCredentials(ctx, p)
		return err
	})
	if err != nil {
		return err
	}
	server := s.etcd.Server
	if want := seatAt(seats, own.URL); own.Phase == joining && server.MemberID() != want {
		return fmt.Errorf("etcd took the seat %s, and not %s", server.MemberID(), want)
	}
	running := &runningEtcd{server: server, handler: etcdhttp.NewPeerHandler(s.etcd.GetLogger(), server), generation: own.Generation}
	running.alone.Store(own.Phase == founder)
	p.running.Store(running)
	if err := s.serveSocket(); err != nil {
		return err
	}

	// etcd's own sign of readiness rests on a proposal, which is often dropped, and repeated only after 7 s.
	var log waitLog
	for checked := time.Now(); ; {
		if seats, err := confirmedSeats(ctx, server); err == nil && seatAt(seats, own.URL) == server.MemberID() {
			s.open()
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-server.StopNotify():
			return cmp.Or(p.checkSeat(ctx, s, own), errors.New("etcd stopped while it was starting"))
		case <-time.After(p.heartbeat):
		}
		if time.Since(checked) > p.beats(watchBeats) {
			if err := p.checkSeat(ctx, s, own); err != nil {
				return err
			}
			checked = time.Now()
			log.print(ctx, "most members must be running, and reach each other"+describeSilent(p.health.Load().silent))
		}
	}
}

func (p *peer) initialCluster(seats []seat) string {
	pairs := []string{p.Name + "=" + p.self.URL.String()}
	for _, other := range seats {
		if other.URL != p.self.URL.String() {
			pairs = append(pairs, other.ID.String()+"="+other.URL)
		}
	}
	return strings.Join(pairs, ",")
}

// getVote has a learner promoted, which the leader refuses until it has caught up.
func (p *peer) getVote(ctx context.Context, s *Server, own standing) error {
	server := s.etcd.Server
	var log waitLog
	for {
		if self := server.Cluster().Member(server.MemberID()); self != nil && !self.IsLearner {
			return nil
		}
		attempt, cancel := context.WithTimeout(ctx, changeTimeout)
		_, err := server.PromoteMember(attempt, uint64(server.MemberID()))
		cancel()
		if err != nil && !errors.Is(err, membership.ErrMemberNotLearner) {
			log.print(ctx, "this member has no vote yet: "+err.Error())
			if err := p.checkSeat(ctx, s, own); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-server.StopNotify():
			return errors.New("etcd stopped before it had a vote")
		case <-time.After(p.heartbeat):
		}
	}
}
