package embeddedetcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// These times are in heartbeats.
const (
	electionBeats = 10
	retryBeats    = 5
	// failureBeats is longer, since an attempt locks the directory, and the remedy may be a restore.
	failureBeats = 30
	watchBeats   = 20
	// silenceBeats is how long the first member of a new store waits for word from the others.
	silenceBeats = 100
)

// recordTimeout bounds a request to the host cluster.
const recordTimeout = 10 * time.Second

// A peer is a server's part in a cluster. It outlives the attempts to start an etcd.
type peer struct {
	Cluster
	self       Member
	dir        string
	quotaBytes int64

	listener  *http.Server
	transport *http.Transport
	running   atomic.Pointer[runningEtcd]
	admitting sync.Mutex

	// heard is what each of the others last said of its progress.
	hearing sync.Mutex
	heard   map[string]progress

	servingSince  atomic.Int64
	defragmenting atomic.Bool
	health        atomic.Pointer[Health]
}

// hopeless marks an error that no later attempt can mend.
type hopeless struct{ error }

// StartMember returns once this server's etcd has a vote in the cluster, and the cluster a quorum.
// Until then it waits, and logs what for. It runs until Close, whatever becomes of ctx.
func StartMember(ctx context.Context, config Config, cluster Cluster) (_ *Server, err error) {
	p := &peer{Cluster: cluster, dir: config.Dir, quotaBytes: config.QuotaBytes, heard: map[string]progress{}}
	p.heartbeat = cmp.Or(p.heartbeat, 100*time.Millisecond)
	var known bool
	if p.self, known = p.member(p.Name); !known {
		return nil, fmt.Errorf("%q is not among the members", p.Name)
	}
	// The listener closes a connection that is idle for a little longer.
	p.transport = &http.Transport{DialTLSContext: p.dial, IdleConnTimeout: 4 * time.Second}
	// A directory that is unusable should say so now, and not when the others are there.
	if err := checkUsable(p.dir); err != nil {
		return nil, err
	}
	if p.listener, err = p.listen(); err != nil {
		return nil, err
	}
	s, err := p.start(ctx)
	if err != nil {
		p.close()
		return nil, err
	}
	s.peer = p
	p.servingSince.Store(time.Now().UnixMicro())
	klog.FromContext(ctx).Info("This server is a member of the store", "name", p.Name, "id", s.etcd.Server.MemberID())
	s.background(ctx, s.keepUp)
	s.background(ctx, s.watchCluster)
	return s, nil
}

func (p *peer) close() {
	_ = p.listener.Close()
	p.transport.CloseIdleConnections()
}

func (p *peer) beats(n int) time.Duration { return time.Duration(n) * p.heartbeat }

// start does not lock the directory while it waits, so that a snapshot can be restored into it.
func (p *peer) start(ctx context.Context) (*Server, error) {
	began := time.Now()
	var log waitLog
	for {
		pause := p.beats(retryBeats)
		known, err := p.look(ctx)
		known.waitedForSilent = time.Since(began) > p.beats(silenceBeats)
		if next := known.next(); err == nil && next.action == stay {
			log.print(ctx, next.reason)
		} else if err == nil {
			klog.FromContext(ctx).Info("Starting the embedded etcd", "action", next.action, "reason", next.reason)
			var s *Server
			if s, err = p.take(ctx, known, next); s != nil {
				return s, nil
			}
			pause = 0
		}
		if _, ok := errors.AsType[hopeless](err); ok {
			return nil, err
		} else if err != nil && ctx.Err() == nil {
			log.print(ctx, err.Error())
			pause = p.beats(failureBeats)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		// Two that join at once get in each other's way, and must not do so again.
		case <-time.After(wait.Jitter(pause, 1)):
		}
	}
}

func (p *peer) look(ctx context.Context) (s situation, err error) {
	if s.own, err = readStanding(p.dir); err != nil {
		return s, hopeless{err}
	}
	s.first = p.self == p.Members[0]
	s.peers, s.silent = p.survey(ctx)
	s.identity, s.generation, s.shared, err = p.readRecord(ctx)
	return s, err
}

func (p *peer) readRecord(ctx context.Context) (identity string, generation int64, shared bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	return p.Record.Read(ctx)
}

// take returns neither a server nor an error if there is a further step to take.
func (p *peer) take(ctx context.Context, known situation, next step) (_ *Server, err error) {
	dir, err := openDirectory(p.dir)
	if err != nil {
		return nil, err
	}
	s := newServer(dir)
	serves := false
	defer func() {
		if !serves {
			p.running.Store(nil)
			s.Close()
		}
	}()
	if own, err := readStanding(p.dir); err != nil || own != known.own {
		// A restore has come between.
		return nil, err
	}

	switch next.action {
	case found, adopt:
		return nil, p.adopt(ctx, s, known)
	case join:
		err = p.join(ctx, s, known, next.sponsor)
	default:
		err = p.resume(ctx, s, known)
	}
	if serves = err == nil; !serves {
		return nil, err
	}
	return s, nil
}

// adopt gives a sole store, or a new one, this member's URL and a generation.
func (p *peer) adopt(ctx context.Context, s *Server, known situation) error {
	own := known.own
	if !own.hasStore() {
		own = standing{Phase: sole}
		if err := s.dir.discard(ctx, known.own); err != nil {
			return err
		}
	}
	if err := s.startAlone(ctx, func(c *embed.Config) {
		c.QuotaBackendBytes = p.quotaBytes
		c.Name, c.AdvertisePeerUrls = p.Name, []url.URL{p.self.URL}
		c.InitialCluster, c.InitialClusterToken = p.Name+"="+p.self.URL.String(), rand.Text()
		// Those who join then get a snapshot, and not a log that begins with a single server's made-up URL.
		c.SnapshotCount = 1
	}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	self := membership.Member{ID: s.etcd.Server.MemberID(), RaftAttributes: membership.RaftAttributes{PeerURLs: []string{p.self.URL.String()}}}
	if !slices.Equal(s.etcd.Server.Cluster().Member(self.ID).PeerURLs, self.PeerURLs) {
		if _, err := s.etcd.Server.UpdateMember(ctx, self); err != nil {
			return fmt.Errorf("giving the store this member's URL: %w", err)
		}
	}
	own.URL, own.Generation = p.self.URL.String(), max(time.Now().UnixMicro(), own.Restored+1, known.generation+1)
	if err := own.write(p.dir); err != nil {
		return err
	}
	return p.Record.Advance(ctx, s.Client, known.generation, own.Generation)
}

// join takes a learner's seat, in place of any that this server has had, and copies the store.
func (p *peer) join(ctx context.Context, s *Server, known situation, sponsor report) error {
	seats, err := p.apply(ctx, sponsor)
	if err != nil {
		return err
	}
	if err := s.dir.discard(ctx, known.own); err != nil {
		return err
	}
	own := standing{Phase: joining, Generation: sponsor.Generation, Identity: known.identity, URL: p.self.URL.String()}
	if err := own.write(p.dir); err != nil {
		return err
	}
	if err := p.startEtcd(ctx, s, own, seats); err != nil {
		return err
	}
	// Only this server asks for its vote, and only once the directory says that it may have one.
	own.Phase = joined
	if err := own.write(p.dir); err != nil {
		return err
	}
	return p.getVote(ctx, s, own)
}

func (p *peer) resume(ctx context.Context, s *Server, known situation) error {
	own := known.own
	if own.URL != p.self.URL.String() {
		return hopeless{fmt.Errorf("the store in %s is that of the member at %s, not %s; give each server its own volume and its old URL, or restore a snapshot", p.dir, own.URL, &p.self.URL)}
	}
	switch log, err := s.dir.inspect(); {
	case err != nil && len(known.serving()) == 0:
		// The trouble may pass, and the others cannot do without this copy.
		return err
	case err != nil:
		return p.retire(err)
	default:
		for _, other := range known.peers {
			if other.Heard.Generation == own.Generation && other.Heard.Index > log.last {
				return p.retire(fmt.Errorf("this directory ends at entry %d, but %s knows that this member had entry %d", log.last, other.Name, other.Heard.Index))
			}
		}
	}
	if own.Phase == sole {
		own.Phase, own.Identity = founder, known.identity
		if err := own.write(p.dir); err != nil {
			return err
		}
	}
	if err := p.startEtcd(ctx, s, own, nil); err != nil {
		return err
	}
	if known.shared && known.generation == own.Generation && !s.hasSeveralVoters() {
		return p.retire(errors.New("this directory is from before another member had a vote"))
	}
	return p.getVote(ctx, s, own)
}

// retire sees to it that the directory is not resumed again.
func (p *peer) retire(cause error) error {
	own, err := readStanding(p.dir)
	if err != nil || !own.wasMember() {
		return errors.Join(cause, err)
	}
	own.Phase = outdated
	return errors.Join(cause, own.write(p.dir))
}

// discard empties the directory. It deletes only what a join has left unfinished.
func (d *directory) discard(ctx context.Context, own standing) error {
	if own.Phase == joining {
		// The standing goes last, or what a crash leaves would pass for a sole store.
		for _, name := range []string{"wal", "snap", ""} {
			if err := os.RemoveAll(filepath.Join(d.path, memberName, name)); err != nil {
				return withRemedy(err)
			}
		}
		return nil
	}
	aside, err := d.setAside()
	if aside != "" {
		klog.FromContext(ctx).Info("Moved an earlier copy of the store aside", "path", aside)
	}
	return withRemedy(err)
}

// A waitLog says what is being waited for, without repeating itself at each look.
type waitLog struct {
	last string
	at   time.Time
}

func (l *waitLog) print(ctx context.Context, reason string) {
	if since := time.Since(l.at); since > time.Minute || (reason != l.last && since > 5*time.Second) {
		klog.FromContext(ctx).Info("Waiting for the store", "reason", reason)
		l.last, l.at = reason, time.Now()
	}
}
