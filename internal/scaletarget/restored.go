package scaletarget

import (
	"strconv"
	"sync"

	"k8s.io/client-go/tools/cache"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// restoreGap is less than what a restore adds to etcd's revision, so that no resourceVersion comes
// twice, and more than months of writes do.
const restoreGap = 100_000_000

// restores tells which ScaleTargets have come from a backup. The writes since then are in their
// targets alone, and to put back the backup's count would undo them.
type restores struct {
	informer cache.SharedIndexInformer
	synced   cache.InformerSynced
	// atStart has, by name, the resourceVersion with which the server found each. Any write to the status hides its age.
	atStart sync.Map
}

func (r *restores) watch(informer cache.SharedIndexInformer) error {
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{AddFunc: func(obj any, atStart bool) {
		if target := obj.(*scalebridgev1.ScaleTarget); atStart && target.Status.LastWrittenReplicas != nil {
			r.atStart.Store(cache.MetaObjectToName(target), target.ResourceVersion)
		}
	}})
	if err == nil {
		r.informer, r.synced = informer, handler.HasSynced
	}
	return err
}

func (r *restores) has(name cache.ObjectName) bool {
	version, found := r.atStart.Load(name)
	if !found {
		return false
	}
	// The versions of the server's own kinds are etcd's revisions.
	then, thenErr := strconv.ParseInt(version.(string), 10, 64)
	now, nowErr := strconv.ParseInt(r.informer.LastSyncResourceVersion(), 10, 64)
	return thenErr == nil && nowErr == nil && now-then > restoreGap
}

func (r *restores) forget(name cache.ObjectName) { r.atStart.Delete(name) }
