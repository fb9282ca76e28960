package scaletarget

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// restoreGap is less than what a restore adds to etcd's revision, so that no resourceVersion comes
// twice, and more than months of writes do.
const restoreGap = 100_000_000

// observations are what the controller remembers of one ScaleTarget from one sync to the next.
type observations struct {
	// divergedVersion is the version of the ScaleTarget that has differed from its target ever since divergedSince.
	divergedVersion string
	divergedSince   time.Time
	// accepted says that the last sync which came to a conclusion did not find Revert.
	accepted bool
	// autoscaledUID is the ScaleTarget's once it has been seen with an HPA, until the condition HPALost takes over.
	autoscaledUID types.UID
	// startVersion is the resourceVersion with which the server found it. Any write to the status hides its age.
	startVersion string
}

// observationsOf needs no lock for its result, since a ScaleTarget has one sync at a time.
func (c *Controller) observationsOf(name cache.ObjectName) *observations {
	known, _ := c.observations.LoadOrStore(name, &observations{})
	return known.(*observations)
}

func (c *Controller) noteStartVersion(target *scalebridgev1.ScaleTarget, atStart bool) {
	if atStart && target.Status.LastWrittenReplicas != nil {
		c.observationsOf(cache.MetaObjectToName(target)).startVersion = target.ResourceVersion
	}
}

// restored reports whether a ScaleTarget has come from a backup. The writes since then are in its
// target alone, and to put back the backup's count would undo them.
func (c *Controller) restored(known *observations) bool {
	// The versions of the server's own kinds are etcd's revisions.
	then, thenErr := strconv.ParseInt(known.startVersion, 10, 64)
	now, nowErr := strconv.ParseInt(c.informer.LastSyncResourceVersion(), 10, 64)
	return thenErr == nil && nowErr == nil && now-then > restoreGap
}
