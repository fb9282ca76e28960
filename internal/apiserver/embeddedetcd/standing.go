package embeddedetcd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
)

// standingName is the file that holds a standing. It lies among etcd's own, and so moves with them.
// It and its content are part of the storage format.
const standingName = "scalebridge.json"

// A phase says what a data directory is to the store.
type phase string

const (
	// empty has no store.
	empty phase = "Empty"
	// sole is a whole store with no other member: a single server's, or a restored one.
	sole phase = "Sole"
	// founder has begun a generation, and admitted nobody yet. It needs no other's vote, so a copy of
	// it must never be started once others have joined.
	founder phase = "Founder"
	// joining has begun to copy the store. It has never voted, so nothing relies on it.
	joining phase = "Joining"
	// joined is a member's, which may have a vote.
	joined phase = "Joined"
	// outdated was a member's, but lacks what the others know it to have had, or they have replaced it.
	outdated phase = "Outdated"
)

// standing is what must be known of a data directory before etcd may be started on it.
type standing struct {
	Phase phase `json:"phase"`
	// Generation is the one that it belongs to or, while it is sole, has tried to begin. See Record.
	Generation int64 `json:"generation,omitempty"`
	// Restored is when it was made from a snapshot, in microseconds.
	Restored int64 `json:"restored,omitempty"`
	// Identity is the store's, once it is a member's.
	Identity string `json:"identity,omitempty"`
	// URL is that of the member.
	URL string `json:"url,omitempty"`
}

func (s standing) hasStore() bool { return s.Phase != empty && s.Phase != joining }

func (s standing) wasMember() bool {
	return s.Phase == founder || s.Phase == joined || s.Phase == outdated
}

func readStanding(dir string) (standing, error) {
	// A store that has never been restored or shared has no such file.
	s := standing{Phase: sole}
	content, err := os.ReadFile(filepath.Join(dir, memberName, standingName))
	if err == nil {
		err = json.Unmarshal(content, &s)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("reading %s in %s: %w", standingName, dir, withRemedy(err))
	}
	switch hasLog := fileutil.Exist(datadir.ToWALDir(dir)); {
	case !hasLog && s.wasMember():
		s.Phase = outdated
	case !hasLog && s.Phase == sole:
		s = standing{Phase: empty}
	}
	return s, nil
}

// write replaces the file whole, and durably.
func (s standing) write(dir string) error {
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	member := filepath.Join(dir, memberName)
	if err := os.MkdirAll(member, fileutil.PrivateDirMode); err != nil {
		return withRemedy(err)
	}
	return withRemedy(replaceFile(filepath.Join(member, standingName), content))
}

func replaceFile(path string, content []byte) error {
	file, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileutil.PrivateFileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// setAside moves etcd's files out of the way, if there are any, and returns where to.
func (d *directory) setAside() (string, error) {
	member := filepath.Join(d.path, memberName)
	aside := member + time.Now().UTC().Format(".before-20060102T150405.000Z")
	if err := os.Rename(member, aside); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return aside, nil
}
