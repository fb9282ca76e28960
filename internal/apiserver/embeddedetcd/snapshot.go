package embeddedetcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// memberName is the directory, inside a data directory, that holds all of etcd's files.
const memberName = "member"

// Snapshot writes a consistent copy of the store in dir, in etcd's own format. It asks the server
// that is running there, or else opens the store itself.
func Snapshot(ctx context.Context, dir string, out io.Writer) error {
	if _, err := os.Stat(filepath.Join(dir, memberName)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no store in %s: %w", dir, err)
	}
	server, err := Start(ctx, Config{Dir: dir})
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
	stream, err := client.SnapshotWithVersion(ctx)
	if err != nil {
		return fmt.Errorf("asking for a snapshot: %w", err)
	}
	return errors.Join(copySnapshot(out, stream.Snapshot), stream.Snapshot.Close())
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

	member := filepath.Join(dir, memberName)
	previous = member + time.Now().UTC().Format(".before-20060102T150405.000Z")
	if err := os.Rename(member, previous); errors.Is(err, fs.ErrNotExist) {
		previous = ""
	} else if err != nil {
		return "", err
	}
	return previous, os.Rename(filepath.Join(restored, memberName), member)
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
		SnapshotPath:        file.Name(),
		OutputDataDir:       filepath.Join(staging, "data"),
		Name:                defaults.Name,
		PeerURLs:            []string{embed.DefaultInitialAdvertisePeerURLs},
		InitialCluster:      defaults.InitialCluster,
		InitialClusterToken: defaults.InitialClusterToken,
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
