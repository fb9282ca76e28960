package embeddedetcd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// The modes of access(2).
const (
	readWrite       = 0o6
	readWriteSearch = 0o7
)

// checkWritable looks at every file of the store. etcd comes to some of them only later, and then exits.
func (d *directory) checkWritable() error {
	return filepath.WalkDir(d.path, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && filepath.Dir(path) == d.path && entry.Name() != memberName:
			// Such as lost+found, which is root's.
			return fs.SkipDir
		case entry.IsDir():
			err = syscall.Access(path, readWriteSearch)
		case filepath.Dir(path) != d.path:
			err = syscall.Access(path, readWrite)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// withRemedy adds the remedy to an error of the data directory, if there is one.
func withRemedy(err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; give the data directory or its volume to this user, with `chown -R %d:%d` and `chmod -R u+rwX`. "+
			"For a hostPath volume do that on its node; most others need only podSecurityContext.fsGroup", err, os.Geteuid(), os.Getegid())
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; mount a writable volume at the data directory, with no readOnly on the mount or the PersistentVolume", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; enlarge the volume, or delete the %s.before-* that restores have left in the data directory", err, memberName)
	case errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%w; name a directory, or move that file away", err)
	}
	return err
}
