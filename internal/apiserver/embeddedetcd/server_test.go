package embeddedetcd

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// with runs use against an etcd, and stops it.
func with(t *testing.T, config Config, use func(*Server)) {
	t.Helper()
	s, err := Start(t.Context(), config)
	must(t, err)
	defer s.Close()
	use(s)
}

func put(t *testing.T, s *Server, value string) (revision int64) {
	t.Helper()
	response, err := s.Client.Put(t.Context(), "key", value)
	must(t, err)
	return response.Header.Revision
}

func expectValue(t *testing.T, client *clientv3.Client, want string) (revision int64) {
	t.Helper()
	response, err := client.Get(t.Context(), "key")
	must(t, err)
	if len(response.Kvs) != 1 || string(response.Kvs[0].Value) != want {
		t.Fatalf("the store has %v, want %q", response.Kvs, want)
	}
	return response.Header.Revision
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func TestAnyDirectoryIsServedOnASocketAlone(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("long ", 40)+"100%#?é")
	var socket string
	with(t, Config{Dir: dir}, func(s *Server) {
		put(t, s, "kept")
		for _, listener := range s.etcd.Clients {
			if network := listener.Addr().Network(); network != "unix" {
				t.Errorf("it listens on %s", network)
			}
		}
		if len(s.etcd.Peers) > 0 {
			t.Error("it listens for peers")
		}
		socket = socketOf(s.Endpoint)
	})
	if _, err := os.Stat(filepath.Dir(socket)); !os.IsNotExist(err) {
		t.Errorf("the socket's directory was left behind: %v", err)
	}
	with(t, Config{Dir: dir}, func(s *Server) {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.Endpoint}, Logger: zap.NewNop()})
		must(t, err)
		expectValue(t, client, "kept")
		must(t, client.Close())
	})
}

func TestADirectoryInUseIsRefused(t *testing.T) {
	t.Parallel()
	config := Config{Dir: t.TempDir()}
	with(t, config, func(*Server) {
		if _, err := Start(t.Context(), config); !errors.Is(err, errLocked) {
			t.Errorf("a second start: %v", err)
		}
		if _, err := Restore(config.Dir, strings.NewReader("")); !errors.Is(err, errLocked) {
			t.Errorf("a restore: %v", err)
		}
	})
}

func TestADamagedStoreIsAnErrorAndNoPanic(t *testing.T) {
	t.Parallel()
	config := Config{Dir: t.TempDir()}
	with(t, config, func(s *Server) { put(t, s, "value") })
	must(t, os.WriteFile(filepath.Join(config.Dir, memberName, "snap", "db"), bytes.Repeat([]byte("damage"), 1<<14), 0o600))
	if _, err := Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "restore a snapshot") {
		t.Errorf("got %v, want advice to restore", err)
	}
}

func TestAFullStoreMakesRoomByItself(t *testing.T) {
	t.Parallel()
	with(t, Config{Dir: t.TempDir(), QuotaBytes: 4 << 20}, func(s *Server) {
		eventually(t, "the store is full", func() bool {
			_, err := s.Client.Put(t.Context(), "key", strings.Repeat("x", 512<<10))
			return errors.Is(err, rpctypes.ErrNoSpace)
		})
		eventually(t, "it takes a write", func() bool {
			_, err := s.Client.Put(t.Context(), "key", "value")
			return err == nil
		})
		expectValue(t, s.Client, "value")
	})
}

func TestTheFileShrinksAfterCompaction(t *testing.T) {
	t.Parallel()
	with(t, Config{Dir: t.TempDir(), QuotaBytes: 32 << 20}, func(s *Server) {
		for range 8 {
			put(t, s, strings.Repeat("x", 1<<20))
		}
		revision := put(t, s, "value")
		eventually(t, "the file has grown", func() bool { return s.etcd.Server.Backend().Size() > 8<<20 })
		_, err := s.Client.Compact(t.Context(), revision, clientv3.WithCompactPhysical())
		must(t, err)
		eventually(t, "the file has shrunk", func() bool { put(t, s, "value"); return s.etcd.Server.Backend().Size() < 2<<20 })
		expectValue(t, s.Client, "value")
	})
}

func TestARestoreGoesBackInDataAndNeverInRevisions(t *testing.T) {
	t.Parallel()
	config := Config{Dir: t.TempDir()}
	var backup bytes.Buffer
	var latest int64
	with(t, config, func(s *Server) {
		put(t, s, "before")
		must(t, Snapshot(t.Context(), config.Dir, &backup))
		latest = put(t, s, "after")
	})
	for range 2 {
		previous, err := Restore(config.Dir, iotest.DataErrReader(bytes.NewReader(backup.Bytes())))
		must(t, err)
		if _, err := os.Stat(filepath.Join(previous, "snap", "db")); err != nil {
			t.Errorf("the replaced store was not kept: %v", err)
		}
		with(t, config, func(s *Server) {
			if revision := expectValue(t, s.Client, "before"); revision <= latest {
				t.Errorf("the revision is %d, and has been %d", revision, latest)
			}
			latest = put(t, s, "after")
		})
	}
}

func TestABadSnapshotChangesNothing(t *testing.T) {
	t.Parallel()
	config := Config{Dir: t.TempDir()}
	if err := Snapshot(t.Context(), config.Dir, io.Discard); err == nil {
		t.Error("took a snapshot of a directory with no store")
	}
	with(t, config, func(s *Server) { put(t, s, "kept") })
	var backup bytes.Buffer
	must(t, Snapshot(t.Context(), config.Dir, &backup))
	whole := backup.Bytes()
	for name, bad := range map[string][]byte{
		"empty":              nil,
		"text":               []byte("error: pod not found\n"),
		"cut short":          whole[:len(whole)/2],
		"one byte changed":   slices.Concat(whole[:5000], []byte{^whole[5000]}, whole[5001:]),
		"through a terminal": bytes.ReplaceAll(append(slices.Clone(whole), '\n'), []byte("\n"), []byte("\r\n")),
	} {
		if _, err := Restore(config.Dir, bytes.NewReader(bad)); err == nil || !strings.Contains(err.Error(), "not a whole snapshot") {
			t.Errorf("%s: %v", name, err)
		}
	}
	with(t, config, func(s *Server) { expectValue(t, s.Client, "kept") })
}
