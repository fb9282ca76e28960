package embeddedetcd

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
)

// memberName is the directory, inside a data directory, that holds all of etcd's files.
const memberName = "member"

// Snapshot writes a consistent copy of the store in dir, in etcd's own format. It asks the server
// that is running there, or else opens the store itself.
func Snapshot(ctx context.Context, dir string, out io.Writer) error {
	if _, err := os.Stat(filepath.Join(dir, memberName)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no store in %s: %w", dir, err)
	}
	server, err := openForSnapshot(ctx, dir)
	if err == nil {
		defer server.Close()
	} else if !errors.Is(err, errLocked) {
		return err
	}

	socket := recordedSocket(dir)
	if _, err := os.Stat(socket); err != nil {
		return fmt.Errorf("cannot reach the server that uses %s; run this as its user, in its container: %w", dir, err)
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"unix://" + socket}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	// A read makes a member catch up with all that was acknowledged. With no quorum, it gives what it has.
	catchingUp, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	_, _ = client.Get(catchingUp, "any")
	stream, err := client.SnapshotWithVersion(ctx)
	if err != nil {
		return fmt.Errorf("asking for a snapshot: %w", err)
	}
	return errors.Join(copySnapshot(out, stream.Snapshot), stream.Snapshot.Close())
}

// openForSnapshot opens a member's store as far as that member knew it, with no need of the others.
func openForSnapshot(ctx context.Context, path string) (_ *Server, err error) {
	switch own, err := readStanding(path); {
	case err != nil:
		return nil, err
	case own.Phase == joining:
		return nil, fmt.Errorf("the member in %s has not finished copying the store; take the snapshot on another", path)
	case !own.wasMember():
		return Start(ctx, Config{Dir: path})
	}
	dir, err := openDirectory(path)
	if err != nil {
		return nil, err
	}
	s := newServer(dir)
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	log, err := dir.inspect()
	if err != nil {
		return nil, err
	}
	// With no certificate, it is heard by no other member.
	if err := s.launch(func(c *embed.Config) error { c.ListenClientUrls, c.MaxLearners = nil, math.MaxInt; return nil }); err != nil {
		return nil, err
	}
	if err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return max(s.etcd.Server.AppliedIndex(), log.snapshot) >= log.committed, nil
	}); err != nil {
		return nil, fmt.Errorf("replaying the log in %s: %w", path, err)
	}
	return s, s.serveSocket()
}

// Restore makes a snapshot the store in dir. It moves a store that is there aside, and returns where to.
func Restore(dir string, in io.Reader) (previous string, err error) {
	locked, err := lockDirectory(dir)
	if err != nil {
		return "", err
	}
	defer locked.unlock()
	defer func() { err = withRemedy(err) }()

	staging := filepath.Join(dir, "restoring")
	if err := os.RemoveAll(staging); err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	restored, err := unpack(staging, in)
	if err != nil {
		return "", err
	}

	if err := (standing{Phase: sole, Restored: time.Now().UnixMicro()}).write(restored); err != nil {
		return "", err
	}
	if previous, err = locked.setAside(); err != nil {
		return "", err
	}
	return previous, os.Rename(filepath.Join(restored, memberName), filepath.Join(dir, memberName))
}

// unpack builds a data directory under staging, and returns its path.
func unpack(staging string, in io.Reader) (string, error) {
	if err := os.Mkdir(staging, 0o700); err != nil {
		return "", err
	}
	file, err := os.Create(filepath.Join(staging, "snapshot"))
	if err != nil {
		return "", err
	}
	if err := errors.Join(copySnapshot(file, in), file.Close()); err != nil {
		return "", err
	}
	manager := snapshot.NewV3(zap.NewNop())
	status, err := manager.Status(file.Name())
	if err != nil {
		return "", fmt.Errorf("reading the snapshot: %w", err)
	}
	defaults := embed.NewConfig()
	config := snapshot.RestoreConfig{
		SnapshotPath:   file.Name(),
		OutputDataDir:  filepath.Join(staging, "data"),
		Name:           defaults.Name,
		PeerURLs:       []string{embed.DefaultInitialAdvertisePeerURLs},
		InitialCluster: defaults.InitialCluster,
		// Members of the store that it replaces must not take it for one of them.
		InitialClusterToken: rand.Text(),
		// Clients have seen resourceVersions that are newer than the snapshot, and must not see them
		// again. The clock is ahead of them all, however many restores there have been.
		RevisionBump:  uint64(max(time.Now().UnixMicro()-status.Revision, 1_000_000)),
		MarkCompacted: true,
	}
	if err := manager.Restore(config); err != nil {
		return "", fmt.Errorf("restoring the snapshot: %w", err)
	}
	return config.OutputDataDir, nil
}

// copySnapshot fails unless what it has copied ends with the SHA-256 of the rest, as a snapshot does.
func copySnapshot(out io.Writer, in io.Reader) error {
	hash := sha256.New()
	var tail []byte
	var size int
	for chunk := make([]byte, 64<<10); ; {
		n, err := in.Read(chunk)
		if _, err := out.Write(chunk[:n]); err != nil {
			return fmt.Errorf("writing the snapshot: %w", err)
		}
		size, tail = size+n, append(tail, chunk[:n]...)
		if body := len(tail) - sha256.Size; body > 0 {
			hash.Write(tail[:body])
			tail = append(tail[:0], tail[body:]...)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("reading the snapshot: %w", err)
		}
	}
	if !bytes.Equal(tail, hash.Sum(nil)) {
		return fmt.Errorf("these %d bytes are not a whole snapshot: the checksum does not match (a terminal, as with kubectl exec -t, or PowerShell's > alters the bytes)", size)
	}
	return nil
}
