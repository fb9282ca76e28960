// Package embeddedetcd runs an etcd inside the process, looks after its size, and takes and restores
// its snapshots. Clients reach it on a private unix socket, and on no TCP port.
//
// It is alone (Start), or one member of a cluster (StartMember). A cluster always begins as one
// member's store, which the others join as learners. plan.go decides what a starting member does,
// member.go does it, and peers.go is what members say to each other beside raft.
package embeddedetcd

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/logutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"k8s.io/klog/v2"
)

// Config says where an etcd keeps its data, and how much of it.
type Config struct {
	Dir string
	// QuotaBytes is the size at which writes are refused. Zero is etcd's default of 2 GiB.
	QuotaBytes int64
}

// Server is a running etcd.
type Server struct {
	// Endpoint is the URL of the socket.
	Endpoint string
	// Client calls the etcd directly, without the socket.
	Client *clientv3.Client
	// Restored is when a single server's store was made from a snapshot, in microseconds, or zero.
	Restored int64

	etcd     *embed.Etcd
	dir      *directory
	logLevel zap.AtomicLevel

	// These are set only in a member of a cluster.
	peer      *peer
	socket    *grpc.Server
	ca        []byte
	onLostLog func()
	failed    chan error

	lifetime context.Context
	stop     context.CancelFunc
	tasks    sync.WaitGroup
}

func newServer(dir *directory) *Server {
	s := &Server{dir: dir, logLevel: zap.NewAtomicLevelAt(zap.PanicLevel), failed: make(chan error, 1)}
	s.lifetime, s.stop = context.WithCancel(context.Background())
	return s
}

// Start returns once the etcd of a single server serves. It runs until Close, whatever becomes of ctx.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	dir, err := openDirectory(config.Dir)
	if err != nil {
		return nil, err
	}
	s := newServer(dir)
	defer func() {
		if err != nil {
			s.Close()
		}
	}()

	own, err := readStanding(dir.path)
	if err != nil {
		return nil, err
	}
	if own.Phase != sole && own.Phase != empty {
		return nil, fmt.Errorf("the store in %s is shared with other servers; give --etcd-members, or to go back to one server restore a snapshot", config.Dir)
	}
	s.Restored = own.Restored
	if err := s.startAlone(ctx, func(c *embed.Config) { c.QuotaBackendBytes = config.QuotaBytes }); err != nil {
		return nil, err
	}
	s.background(ctx, s.keepUp)
	return s, nil
}

func (s *Server) startAlone(ctx context.Context, configure func(*embed.Config)) error {
	if err := s.dir.checkDatabase(); err != nil {
		return err
	}
	if err := s.launch(func(c *embed.Config) error { configure(c); return nil }); err != nil {
		return err
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
		s.open()
		return nil
	case <-s.etcd.Server.StopNotify():
		return fmt.Errorf("the store in %s stopped while it was starting", s.dir.path)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// launch starts etcd with a single server's configuration, as configure leaves it, and does not wait.
func (s *Server) launch(configure func(*embed.Config) error) error {
	socket, err := s.dir.newSocket()
	if err != nil {
		return withRemedy(err)
	}
	s.Endpoint = "unix://" + socket
	logger, err := s.newLogger()
	if err != nil {
		return err
	}
	config := etcdConfig(s.dir.path, socket, logger)
	if err := configure(config); err != nil {
		return err
	}
	if s.etcd, err = embed.StartEtcd(config); err != nil {
		return fmt.Errorf("opening the store in %s: %w", s.dir.path, withRemedy(err))
	}
	return nil
}

// open follows once etcd is ready.
func (s *Server) open() {
	// A new store logs an error about its version until it has been committed once.
	s.etcd.Server.Backend().ForceCommit()
	// Until now errors were returned, and logging them would have said everything twice.
	s.logLevel.SetLevel(zap.ErrorLevel)
	s.Client = v3client.New(s.etcd.Server)
}

// serveSocket takes the place of etcd's own listener, which serves nothing before there is a quorum.
// The last member's snapshot is needed just when there is none.
func (s *Server) serveSocket() error {
	listener, err := net.Listen("unix", socketOf(s.Endpoint))
	if err != nil {
		return err
	}
	s.socket = v3rpc.Server(s.etcd.Server, nil, nil, grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: embed.DefaultGRPCKeepAliveMinTime}))
	go func() { _ = s.socket.Serve(listener) }()
	return nil
}

// background runs a task until Close, with the logger of ctx.
func (s *Server) background(ctx context.Context, task func(context.Context)) {
	s.tasks.Go(func() { task(klog.NewContext(s.lifetime, klog.FromContext(ctx))) })
}

// Close stops the etcd and unlocks its directory.
func (s *Server) Close() {
	s.stop()
	s.tasks.Wait()
	// etcd logs the closing of its own listeners as errors.
	s.logLevel.SetLevel(zap.PanicLevel)
	if s.Client != nil {
		_ = s.Client.Close()
	}
	if s.socket != nil {
		s.socket.Stop()
	}
	if s.etcd != nil {
		// A leader first hands over, for which it needs the peer port.
		s.etcd.Close()
	}
	if s.peer != nil {
		s.peer.close()
	}
	if s.Endpoint != "" {
		_ = os.RemoveAll(filepath.Dir(socketOf(s.Endpoint)))
	}
	s.dir.unlock()
}

func etcdConfig(dir, socket string, logger *zap.Logger) *embed.Config {
	c := embed.NewConfig()
	c.Dir = dir
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(logger)
	c.ListenPeerUrls, c.ListenClientUrls = nil, []url.URL{{Scheme: "unix", Path: socket}}
	c.EnableGRPCGateway = false
	// There is nobody to wait for in an election, and no follower to keep raft entries in memory for.
	c.TickMs, c.ElectionMs = 50, 250
	c.SnapshotCount, c.SnapshotCatchUpEntries = 1000, 10
	c.MaxSnapFiles, c.MaxWalFiles = 2, 2
	// Progress lets the watch caches of idle kinds send bookmarks.
	c.WatchProgressNotifyInterval = 5 * time.Second
	return c
}

func (s *Server) newLogger() (*zap.Logger, error) {
	config := logutil.DefaultZapLoggerConfig
	config.Level, config.DisableStacktrace = s.logLevel, true
	return config.Build(zap.Hooks(func(entry zapcore.Entry) error {
		if entry.Level == zap.PanicLevel && s.onLostLog != nil && strings.Contains(entry.Message, "raft log corrupted, truncated, or lost") {
			s.onLostLog()
		}
		return nil
	}))
}
