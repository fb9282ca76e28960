package embeddedetcd

import (
	"fmt"

	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

// logExtent has indexes in a member's raft log.
type logExtent struct {
	// snapshot is where etcd begins to replay it, and committed where it stops.
	snapshot, committed, last uint64
}

// inspect fails if a member's database or log is damaged. It needs etcd to be stopped.
func (d *directory) inspect() (extent logExtent, err error) {
	if err := d.checkDatabase(); err != nil {
		return extent, err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading the log in %s: %w", d.path, err)
		}
	}()
	starts, err := wal.ValidSnapshotEntries(zap.NewNop(), datadir.ToWALDir(d.path))
	if err != nil || len(starts) == 0 {
		return extent, err
	}
	start := starts[len(starts)-1]
	log, err := wal.OpenForRead(zap.NewNop(), datadir.ToWALDir(d.path), start)
	if err != nil {
		return extent, err
	}
	defer log.Close()
	_, state, entries, err := log.ReadAll()
	extent = logExtent{snapshot: start.GetIndex(), committed: state.GetCommit(), last: start.GetIndex()}
	if len(entries) > 0 {
		extent.last = entries[len(entries)-1].GetIndex()
	}
	return extent, err
}
