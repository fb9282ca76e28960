package embeddedetcd

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
)

const (
	// lockName is the file that a running server locks. It holds the path of that server's socket.
	lockName   = "lock"
	socketName = "etcd.sock"
)

var errLocked = errors.New("locked by a running server")

// socketParent matches the directories under which a socket fits in the kernel's hundred bytes,
// and has a path that means the same in a URL.
var socketParent = regexp.MustCompile(`^/[\w./-]{0,64}$`)

// directory is a data directory that this process has to itself.
type directory struct {
	path string
	lock *fileutil.LockedFile
}

// lockDirectory fails at once on a directory in use, where etcd would wait for ever.
func lockDirectory(path string) (*directory, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, fileutil.PrivateDirMode); err != nil {
		return nil, fmt.Errorf("creating the data directory: %w", withRemedy(err))
	}
	lock, err := fileutil.TryLockFile(filepath.Join(path, lockName), os.O_RDWR|os.O_CREATE, fileutil.PrivateFileMode)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("the data directory %s is %w; stop that one first", path, errLocked)
	} else if err != nil {
		return nil, fmt.Errorf("locking the data directory: %w", withRemedy(err))
	}
	return &directory{path: path, lock: lock}, nil
}

// openDirectory locks a directory in which etcd is to run.
func openDirectory(path string) (*directory, error) {
	dir, err := lockDirectory(path)
	if err != nil {
		return nil, err
	}
	if err := checkUsable(dir.path); err != nil {
		dir.unlock()
		return nil, err
	}
	return dir, nil
}

// checkUsable takes no lock.
func checkUsable(path string) error {
	if err := os.MkdirAll(path, fileutil.PrivateDirMode); err != nil {
		return fmt.Errorf("creating the data directory: %w", withRemedy(err))
	}
	if err := (&directory{path: filepath.Clean(path)}).checkWritable(); err != nil {
		return fmt.Errorf("the store cannot be written: %w", withRemedy(err))
	}
	return nil
}

func (d *directory) unlock() { _ = d.lock.Close() }

// checkDatabase finds the damage on which etcd would panic, in a goroutine of its own.
func (d *directory) checkDatabase() error {
	file := datadir.ToBackendFileName(d.path)
	if info, err := os.Stat(file); err != nil || info.Size() == 0 {
		// etcd makes a new one.
		return nil
	}
	db, err := bbolt.Open(file, fileutil.PrivateFileMode, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return fmt.Errorf("the store in %s cannot be opened (%w); if it is damaged, restore a snapshot", d.path, err)
	}
	return db.Close()
}

// newSocket chooses a path that only this user can reach, and records it. The data directory is
// the last choice, since tools that copy a directory stumble over sockets.
func (d *directory) newSocket() (string, error) {
	removeAbandonedSocket(recordedSocket(d.path))
	for _, parent := range []string{os.TempDir(), "/tmp", d.path} {
		if !socketParent.MatchString(parent) {
			continue
		}
		private, err := os.MkdirTemp(parent, "scalebridge-")
		if err != nil {
			continue
		}
		socket := filepath.Join(private, socketName)
		if err := d.lock.Truncate(0); err != nil {
			return "", err
		}
		_, err = d.lock.WriteAt([]byte(socket), 0)
		return socket, err
	}
	return "", errors.New("there is no place for etcd's socket; set TMPDIR to a writable directory with a short path")
}

// recordedSocket returns the socket of the last server that used a data directory, if there was one.
func recordedSocket(dir string) string {
	socket, _ := os.ReadFile(filepath.Join(dir, lockName))
	return string(socket)
}

// removeAbandonedSocket cleans up after a server that was killed. A socket that answers belongs to
// the server from which this directory was copied.
func removeAbandonedSocket(socket string) {
	if filepath.Base(socket) != socketName {
		return
	}
	connection, err := net.Dial("unix", socket)
	if err == nil {
		_ = connection.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		for _, name := range []string{socketName, caName, keyPairName} {
			_ = os.Remove(filepath.Join(filepath.Dir(socket), name))
		}
		_ = os.Remove(filepath.Dir(socket))
	}
}

func socketOf(endpoint string) string { return strings.TrimPrefix(endpoint, "unix://") }
