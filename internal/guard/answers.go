package guard

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

const (
	// overdueLifetime outlasts the time between two polls of an HPA.
	overdueLifetime = 2 * time.Minute
	// snapshotLifetime spans the polls of an HPA whose writes reach several replicas in turn. The
	// samples that the HPA itself goes by can be as old.
	snapshotLifetime = time.Minute
	maxSnapshots     = 4096
	// readAheadPeriod bounds the reads that requests to the webhook, which anyone can send, cause for one workload.
	readAheadPeriod = 250 * time.Millisecond
)

// snapshot is one read of a workload's metrics, with the pods that they were taken of.
type snapshot struct {
	time           time.Time
	pods           []*corev1.Pod
	unownedRunners []subject.Workload
	startup        rules.Startup
	evidence       []hpametrics.Evidence
}

// decide returns what a write would have been answered at the time of the read.
func (s snapshot) decide(write rules.Write) rules.Decision {
	write.Pods, write.Time, write.UnownedRunners, write.Startup = s.pods, s.time, s.unownedRunners, s.startup
	return rules.Decide(write, s.evidence...)
}

// snapshotKey has the count, since metrics say nothing of the need at another.
type snapshotKey struct {
	target   autoscalers.Target
	selector string
	replicas int32
}

func snapshotKeyOf(s *subject.Subject) snapshotKey {
	return snapshotKey{s.Target(), s.Selector.String(), s.Replicas}
}

// answers remembers what the metrics APIs have said of each object, and for which they are overdue.
type answers struct {
	snapshots           *utilcache.LRUExpireCache
	overdues, readAhead *utilcache.Expiring
}

func newAnswers() answers {
	return answers{utilcache.NewLRUExpireCache(maxSnapshots), utilcache.NewExpiring(), utilcache.NewExpiring()}
}

func (a answers) came(s *subject.Subject, read snapshot) {
	a.overdues.Set(s.Object.UID, false, metricsTimeout)
	a.snapshots.Add(snapshotKeyOf(s), read, snapshotLifetime)
}

// last returns the latest read, unless it is old or the HPAs have been edited since.
func (a answers) last(s *subject.Subject, hpas []*autoscalingv2.HorizontalPodAutoscaler) (snapshot, bool) {
	found, _ := a.snapshots.Get(snapshotKeyOf(s))
	read, known := found.(snapshot)
	return read, known && slices.EqualFunc(read.evidence, hpas, func(e hpametrics.Evidence, hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		return equality.Semantic.DeepEqual(e.HPA.Spec, hpa.Spec)
	})
}

// lacked notes that a wait has ended in nothing. Another read may have had more luck meanwhile.
func (a answers) lacked(uid types.UID) {
	if overdue, known := a.overdues.Get(uid); !known || overdue.(bool) {
		a.overdues.Set(uid, true, overdueLifetime)
	}
}

func (a answers) overdue(uid types.UID) bool {
	overdue, known := a.overdues.Get(uid)
	return known && overdue.(bool)
}

// mayReadAhead takes the workload's turn to be read.
func (a answers) mayReadAhead(target autoscalers.Target) bool {
	if _, taken := a.readAhead.Get(target); taken {
		return false
	}
	a.readAhead.Set(target, nil, readAheadPeriod)
	return true
}
