// Package embeddedetcd runs a one-member etcd inside the process, looks after its size, and takes
// and restores its snapshots. It listens on a private unix socket and on no TCP port.
package embeddedetcd

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/logutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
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

	etcd     *embed.Etcd
	dir      *directory
	logLevel zap.AtomicLevel

	stopUpkeep context.CancelFunc
	upkeep     sync.WaitGroup
}

// Start returns once the etcd serves. It runs until Close, whatever becomes of ctx.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	dir, err := lockDirectory(config.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, logLevel: zap.NewAtomicLevelAt(zap.FatalLevel), stopUpkeep: func() {}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()

	if err := dir.checkWritable(); err != nil {
		return nil, fmt.Errorf("the store cannot be written: %w", withRemedy(err))
	}
	if err := dir.checkDatabase(); err != nil {
		return nil, err
	}
	socket, err := dir.newSocket()
	if err != nil {
		return nil, withRemedy(err)
	}
	s.Endpoint = "unix://" + socket
	logger, err := newLogger(s.logLevel)
	if err != nil {
		return nil, err
	}
	if s.etcd, err = embed.StartEtcd(etcdConfig(config, socket, logger)); err != nil {
		return nil, fmt.Errorf("opening the store in %s: %w", config.Dir, withRemedy(err))
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
	case <-s.etcd.Server.StopNotify():
		return nil, fmt.Errorf("the store in %s stopped while it was starting", config.Dir)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// A new store logs an error about its version until it has been committed once.
	s.etcd.Server.Backend().ForceCommit()
	// Until now errors were returned, and logging them would have said everything twice.
	s.logLevel.SetLevel(zap.ErrorLevel)
	s.Client = v3client.New(s.etcd.Server)

	ctx, s.stopUpkeep = context.WithCancel(context.WithoutCancel(ctx))
	s.upkeep.Go(func() { s.keepUp(ctx) })
	return s, nil
}

// Close stops the etcd and unlocks its directory.
func (s *Server) Close() {
	s.stopUpkeep()
	s.upkeep.Wait()
	// etcd logs the closing of its own listeners as errors.
	s.logLevel.SetLevel(zap.FatalLevel)
	if s.Client != nil {
		_ = s.Client.Close()
	}
	if s.etcd != nil {
		s.etcd.Close()
	}
	if s.Endpoint != "" {
		_ = os.RemoveAll(filepath.Dir(socketOf(s.Endpoint)))
	}
	s.dir.unlock()
}

func etcdConfig(config Config, socket string, logger *zap.Logger) *embed.Config {
	c := embed.NewConfig()
	c.Dir, c.QuotaBackendBytes = config.Dir, config.QuotaBytes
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

func newLogger(level zap.AtomicLevel) (*zap.Logger, error) {
	config := logutil.DefaultZapLoggerConfig
	config.Level, config.DisableStacktrace = level, true
	return config.Build()
}
