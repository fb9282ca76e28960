package timeline

import (
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// Kubernetes has worded it in both orders, and used to leave out "from 0". Argo Rollouts adds the revision.
var scalingMessage = regexp.MustCompile(`^Scaled (?:up|down) (?i:replica ?set) (\S+) (?:\(revision \d+\) )?(?:from (\d{1,9}) )?to (\d{1,9})(?: from (\d{1,9}))?`)

// rolloutStep is how far apart the changes to two ReplicaSets are that belong to one step of a rollout.
const rolloutStep = 2 * time.Second

// A scaling is a change to one ReplicaSet.
type scaling struct {
	time     time.Time
	set      string
	from, to int32
}

// readScalings takes the changes to a ReplicaSet for changes of the count, where no other set had a share in it.
func (b *builder) readScalings() {
	var all []scaling
	for _, event := range b.Events {
		if words := scalingMessage.FindStringSubmatch(messageOf(event)); event.Reason == ReasonScaling && words != nil {
			for _, when := range knownTimes(event) {
				all = append(all, scaling{when, words[1], *number(words[2] + words[4]), *number(words[3])})
			}
		}
	}
	slices.SortStableFunc(all, func(x, y scaling) int { return x.time.Compare(y.time) })
	for i, s := range all {
		// Behind a ScaleTarget, the history is of the same writes.
		inHistory := b.onRecord(s.time) || slices.ContainsFunc(b.History, func(c scalebridge.ScaleChange) bool { return c.To == s.to && near(c.Time.Time, s.time, lag) })
		if !inHistory && b.wasAlone(all, i) {
			b.changes = append(b.changes, &Entry{Time: metav1.NewTime(s.time), Type: Stored, From: &s.from, To: &s.to})
		}
	}
}

func (b *builder) wasAlone(all []scaling, i int) bool {
	s := all[i]
	// Under Recreate, one set is emptied and another filled, and the count never changes.
	if s.to == 0 {
		if next := all[i+1:]; len(next) > 0 && next[0].set != s.set || len(next) == 0 && (b.Replicas == nil || *b.Replicas != 0) {
			return false
		}
	}
	if s.from == 0 && i > 0 && all[i-1].set != s.set {
		return false
	}
	// Each set's size at the time is that of its last change before, its first change after, or its present one.
	sizes := map[string]int32{}
	for _, r := range b.Revisions {
		if r.Name != s.set && near(r.Created, s.time, rolloutStep) {
			return false
		}
		if r.Created.Before(s.time) {
			sizes[r.Name] = r.Replicas
		}
	}
	for _, later := range slices.Backward(all[i:]) {
		sizes[later.set] = later.from
	}
	for _, earlier := range all[:i] {
		sizes[earlier.set] = earlier.to
	}
	for set, size := range sizes {
		if set != s.set && size > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(all, func(other scaling) bool { return other.set != s.set && near(other.time, s.time, rolloutStep) })
}
