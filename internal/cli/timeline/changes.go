package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	"scalebridge.dev/scalebridge/internal/kube/ownership"
	"scalebridge.dev/scalebridge/internal/scale/history"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

const (
	// lag is how far apart two sources may date one write. Controllers have queues, and clocks differ.
	lag = 10 * time.Second
	// reaction is how long an HPA may take to correct a count: its next poll, and new metrics.
	reaction = time.Minute
)

func near(a, b time.Time, limit time.Duration) bool { return a.Sub(b).Abs() <= limit }

func (b *builder) readHistory() {
	for _, change := range slices.Backward(b.History) {
		if change.From == change.To {
			continue
		}
		e := &Entry{Time: change.Time, Type: Stored, From: &change.From, To: &change.To, By: change.User, Reason: string(change.Reason)}
		if change.Requested != change.To && change.Reason != scalebridge.ScaleReasonExternal {
			e.Asked = &change.Requested
		}
		b.changes = append(b.changes, e)
	}
}

// readHeldHistory adds the writes that the history has as held whole, unless Events have told of them.
func (b *builder) readHeldHistory() {
	for _, change := range b.History {
		told := slices.ContainsFunc(b.others, func(e *Entry) bool {
			return ptr.Equal(e.Asked, &change.Requested) && change.Time.After(e.Time.Add(-lag)) && change.Time.Time.Before(e.End().Add(lag))
		})
		if change.From == change.To && !told {
			b.others = append(b.others, &Entry{
				Time: change.Time, Type: Asked, Asked: &change.Requested, By: change.User, Reason: string(change.Reason), Message: fmt.Sprint("the count stayed at ", change.To),
			})
		}
	}
}

// onRecord reports whether the history would have a change made at that time.
func (b *builder) onRecord(when time.Time) bool {
	if len(b.History) >= history.Length {
		return when.After(b.History[len(b.History)-1].Time.Time)
	}
	return b.HistoryStart != nil && when.After(b.HistoryStart.Time)
}

// changeTo returns the nearest change to a count that is not yet accounted for, or nil.
func (b *builder) changeTo(replicas int32, when time.Time) (nearest *Entry) {
	for _, e := range b.changes {
		limit := lag
		if nearest != nil {
			limit = nearest.Time.Sub(when).Abs()
		}
		byOthers := e.Reason == string(scalebridge.ScaleReasonExternal) && !traces.IsAutoscaler(e.By)
		if *e.To == replicas && e.Message == "" && !byOthers && near(e.Time.Time, when, limit) {
			nearest = e
		}
	}
	return nearest
}

// store adds a change, or its writer's words to what another source has told of it. It is false if the history denies it.
func (b *builder) store(change Entry) bool {
	switch known := b.changeTo(*change.To, change.Time.Time); {
	case known == nil && b.onRecord(change.Time.Time):
		return false
	case known == nil:
		b.changes = append(b.changes, &change)
	case known.By == "":
		// The HPA's last Event may be that of a write which was still held.
		change.Time, change.From = known.Time, cmp.Or(known.From, change.From)
		*known = change
	default:
		known.Reason, known.Message, known.own = change.Reason, change.Message, change.own
		if change.By == ByHPA {
			known.By = ByHPA
		}
	}
	return true
}

// connect puts the changes in order, and shows where one is missing between two, or after the last.
func (b *builder) connect() {
	slices.SortStableFunc(b.changes, func(x, y *Entry) int { return x.Time.Compare(y.Time.Time) })
	var chain []*Entry
	for i := range b.changes {
		if i > 0 {
			bringForward(b.changes[i:], chain[len(chain)-1])
		}
		e := b.changes[i]
		if e.By == "" {
			b.attribute(e, e.Time.Add(-lag))
		}
		if i > 0 {
			chain = append(chain, b.between(chain[len(chain)-1], e)...)
		}
		chain = append(chain, e)
	}
	b.changes = append(chain, b.afterAll(chain)...)
}

// bringForward chooses among the changes of one second: the next is the one that starts where the last ended.
func bringForward(rest []*Entry, last *Entry) {
	i := slices.IndexFunc(rest, func(e *Entry) bool { return e.Time.Equal(&rest[0].Time) && ptr.Equal(e.From, last.To) })
	if i > 0 {
		next := rest[i]
		copy(rest[1:], rest[:i])
		rest[0] = next
	}
}

// between returns the change that must have come between two, if one must have.
func (b *builder) between(last, next *Entry) []*Entry {
	missing := &Entry{Time: next.Time, Type: Stored, From: last.To, To: next.From, Message: "before this time"}
	switch wrongWay := next.From == nil && next.direction*int(*next.To-*last.To) <= 0; {
	case b.hidesRepeats(last.Time.Time, next.Time.Time), ptr.Equal(next.From, last.To):
		return nil
	case wrongWay && next.direction != 0:
		missing.Message = fmt.Sprintf("before this time, to %s than %d", map[int]string{1: "fewer", -1: "more"}[next.direction], *next.To)
	case next.From == nil:
		if *next.To != *last.To {
			next.From = last.To
		}
		return nil
	}
	if b.attribute(missing, slices.MaxFunc([]time.Time{last.Time.Time, next.Time.Add(-reaction)}, time.Time.Compare)); missing.Reason == ByManager && missing.To != nil {
		missing.Message = ""
	}
	return []*Entry{missing}
}

// afterAll returns the change to the present count, if no other source has it.
func (b *builder) afterAll(chain []*Entry) []*Entry {
	if b.Replicas == nil || len(b.History) > 0 {
		return nil
	}
	e, since := &Entry{Time: metav1.NewTime(b.Now), Type: Stored, To: b.Replicas, Message: "before this time"}, time.Time{}
	if len(chain) > 0 {
		last := chain[len(chain)-1]
		if e.From, since = last.To, last.Time.Time; *last.To == *b.Replicas {
			return nil
		}
	}
	owner, scaled := b.owner(), b.HPA.Status.LastScaleTime
	byHPA := scaled != nil && !scaled.Time.Before(since) && b.HPA.Status.DesiredReplicas == *b.Replicas
	switch {
	case byHPA && (owner == nil || traces.IsAutoscaler(owner.Manager) || owner.Time.Before(scaled)):
		e.Time, e.By, e.Message = *scaled, ByHPA, "by its status; no Event tells of it"
	case owner != nil && owner.Time != nil && !owner.Time.Time.Before(since):
		e.Time, e.By, e.Reason, e.Message = *owner.Time, owner.Manager, ByManager, "in its write of this time, or an earlier one"
	case len(chain) == 0:
		return nil
	case owner != nil:
		e.By, e.Reason = owner.Manager, ByManager
	}
	return []*Entry{e}
}

// owner returns the field manager that was the last to write the count, or nil.
func (b *builder) owner() (last *metav1.ManagedFieldsEntry) {
	if b.Workload == nil {
		return nil
	}
	for _, entry := range b.Workload.GetManagedFields() {
		if ownership.Owns(entry, "spec", "replicas") && (last == nil || last.Time.Before(entry.Time)) {
			last = &entry
		}
	}
	return last
}

// attribute names the writer of a change: the HPA if its status says so, or else whoever wrote the workload
// between then and the change. Once the HPA has written the count again, only that time is left of its writer.
func (b *builder) attribute(e *Entry, then time.Time) {
	status := b.HPA.Status
	owner, isPresent := b.owner(), e.To != nil && ptr.Equal(e.To, b.Replicas) && e == b.changes[len(b.changes)-1]
	switch {
	case isPresent && owner != nil && !traces.IsAutoscaler(owner.Manager) && (owner.Time == nil || !owner.Time.Time.Before(then)):
		e.By, e.Reason = owner.Manager, ByManager
		return
	case status.LastScaleTime != nil && ptr.Equal(e.To, &status.DesiredReplicas) && near(status.LastScaleTime.Time, e.Time.Time, lag):
		e.By = ByHPA
		return
	case b.Workload == nil:
		return
	}
	created, latest := b.Workload.GetCreationTimestamp(), metav1.Time{}
	for _, entry := range b.Workload.GetManagedFields() {
		if entry.Time == nil || entry.Subresource == "status" || traces.IsAutoscaler(entry.Manager) {
			continue
		}
		// To create the workload explains its first count alone.
		onlyCreated := !created.Before(entry.Time) && ptr.Deref(e.From, 0) != 0
		if !onlyCreated && !entry.Time.Time.Before(then) && !e.Time.Before(entry.Time) && latest.Before(entry.Time) {
			e.By, e.Reason, latest = entry.Manager, ByManager, *entry.Time
		}
	}
}
