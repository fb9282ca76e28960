// Package timeline puts in order what a cluster remembers of one HPA's count. It does no I/O.
//
// No one source tells it all. An HPA reports what it asked for, also if something else was stored. A
// Deployment reports what its ReplicaSets were given, but not by whom. Field managers have names, and
// only their last times. An Event that repeats keeps its first time and its last.
package timeline

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// Sources are what a cluster has. Any but the HPA may be lacking.
type Sources struct {
	Now time.Time
	HPA *autoscalingv2.HorizontalPodAutoscaler
	// Replicas is the present count.
	Replicas *int32
	// Workload is the object that has the count.
	Workload metav1.Object
	// Events are those of the HPA and its workload, and Scalebridge's on whatever belongs to them.
	Events []*corev1.Event
	// HistoryStart is since when Scalebridge has served the target, if it does. History has its last changes, newest first.
	HistoryStart *metav1.Time
	History      []scalebridge.ScaleChange
	Revisions    []Revision
	// Kept are the records of keep-count, which outlast its Events.
	Kept traces.Records
}

// Revision is a ReplicaSet, ReplicationController or ControllerRevision of the workload.
type Revision struct {
	Kind, Name, Number string
	Created            time.Time
	Replicas           int32
}

// Type says what an entry means for the count.
type Type string

const (
	// Stored is a change of the count.
	Stored Type = "Stored"
	// Asked is a write that did not get its count.
	Asked Type = "Asked"
	// Rollout is the start of a revision.
	Rollout Type = "Rollout"
	// Note is anything else that the HPA or Scalebridge has said.
	Note Type = "Note"
)

// Who acts, where no user or field manager is on record.
const (
	ByHPA         = "the HPA"
	ByScalebridge = "Scalebridge"
)

// Entry is one thing that happened. Its JSON form is the output of timeline.
type Entry struct {
	Time metav1.Time `json:"time"`
	// Times and LastTime are set if it happened more than once.
	Times    int32        `json:"times,omitempty"`
	LastTime *metav1.Time `json:"lastTime,omitempty"`
	Type     Type         `json:"type"`
	// From and To are the counts before and after a change, as far as they are known.
	From *int32 `json:"from,omitempty"`
	To   *int32 `json:"to,omitempty"`
	// Asked is what the writer wanted, if it did not get that.
	Asked *int32 `json:"asked,omitempty"`
	// By is empty if the writer is not on record.
	By string `json:"by,omitempty"`
	// Reason is that of the Event, or of the entry in the history.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// direction is that of a write of the HPA: 1, -1, or 0 if its reason does not say.
	direction int
	// own is set for a write that the server made by itself.
	own bool
}

// ByManager is the Reason of a change whose writer is known from the workload's managed fields.
const ByManager = "FieldManager"

// End returns when it happened last.
func (e *Entry) End() time.Time { return ptr.Deref(e.LastTime, e.Time).Time }

// repeat adds so many more times, of which one was the last.
func (e *Entry) repeat(times int32, last time.Time) {
	if times > 0 {
		e.Times, e.LastTime = max(e.Times, 1)+times, new(metav1.NewTime(slices.MaxFunc([]time.Time{e.End(), last}, time.Time.Compare)))
	}
}

type builder struct {
	Sources
	// changes are the entries that are Stored.
	changes, others []*Entry
	holds           []*hold
}

// Build returns all that the sources tell, oldest first.
func Build(sources Sources) []Entry {
	b := &builder{Sources: sources}
	b.readHistory()
	b.readScalings()
	b.readNotices()
	b.readRescales()
	b.readHeldHistory()
	b.readComplaints()
	b.readKept()
	b.readRevisions()
	b.connect()

	// Within a second, a rollout comes before what it provokes, and a change before what is said about it.
	rank := map[Type]int{Rollout: 0, Stored: 1, Asked: 2, Note: 3}
	all := slices.Concat(b.changes, b.others)
	slices.SortStableFunc(all, func(x, y *Entry) int { return cmp.Or(x.Time.Compare(y.Time.Time), rank[x.Type]-rank[y.Type]) })
	return fold(all)
}

// fold joins what is repeated while the count stands still.
func fold(all []*Entry) []Entry {
	folded, stillSince := []Entry{}, 0
	for _, e := range all {
		i := slices.IndexFunc(folded[stillSince:], func(earlier Entry) bool {
			// The words of a held write quote a metric, which wavers.
			sameWish := e.Type == Asked && ptr.Equal(earlier.Asked, e.Asked)
			return earlier.Type == e.Type && earlier.By == e.By && earlier.Reason == e.Reason && (sameWish || gist(earlier.Message) == gist(e.Message))
		})
		if i >= 0 {
			folded[stillSince+i].repeat(max(e.Times, 1), e.End())
		} else if folded = append(folded, *e); e.Type == Stored {
			stillSince = len(folded)
		}
	}
	return folded
}

// The HPA blames any one of the pods that have a fault.
var podName = regexp.MustCompile(`(?i) of pod \S+`)

func gist(message string) string { return podName.ReplaceAllString(message, "") }

// Since leaves out what had ended before a time.
func Since(entries []Entry, since time.Time) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.End().Before(since) })
}

func (b *builder) readRevisions() {
	for _, r := range b.Revisions {
		message := r.Kind + " " + r.Name + " was created"
		if r.Number != "" {
			message += fmt.Sprintf(", for revision %s", r.Number)
		}
		b.others = append(b.others, &Entry{Time: metav1.NewTime(r.Created), Type: Rollout, Message: message})
	}
}
