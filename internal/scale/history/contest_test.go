package history

import (
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// fight reverts whenever it may for an hour, against a rival that answers each write after a delay.
// It returns the number of reverts, and the longest time that a reset count had to stand.
func fight(delay func() time.Duration) (reverts int, longestWait time.Duration, last Contest) {
	start := time.Unix(0, 0)
	var changes []scalebridgev1.ScaleChange
	for now := start; now.Sub(start) < time.Hour; reverts++ {
		changes = Record(changes, scalebridgev1.ScaleChange{Time: metav1.NewTime(now), Reason: scalebridgev1.ScaleReasonReverted})
		now = now.Add(delay())
		changes = Record(changes, scalebridgev1.ScaleChange{Time: metav1.NewTime(now), User: "operator", Reason: scalebridgev1.ScaleReasonExternal})
		last = ContestAt(now, changes)
		wait := max(last.NextRevert.Sub(now), 0)
		now, longestWait = now.Add(wait), max(longestWait, wait)
	}
	return reverts, longestWait, last
}

func TestRevertsBackOffFromARivalButNotFromAPipeline(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		within := func(limit time.Duration) time.Duration { return time.Duration(1 + random.Int64N(int64(limit))) }
		if reverts, _, last := fight(func() time.Duration { return within(reaction) }); reverts > 16 || last.Rival != "operator" {
			t.Fatalf("seed %d: %d reverts in an hour against a rival, ending in %+v", seed, reverts, last)
		}
		if _, wait, last := fight(func() time.Duration { return reaction + within(10*time.Minute) }); wait > 0 || last.Rival != "" {
			t.Fatalf("seed %d: applies that are minutes apart waited %s, ending in %+v", seed, wait, last)
		}
	}
}

func TestAContestEndsWhenAWriteIsLeftAlone(t *testing.T) {
	now := metav1.Now()
	var changes []scalebridgev1.ScaleChange
	for range 5 {
		changes = Record(changes, scalebridgev1.ScaleChange{Time: now, User: "operator", Reason: scalebridgev1.ScaleReasonExternal})
		changes = Record(changes, scalebridgev1.ScaleChange{Time: now, Reason: scalebridgev1.ScaleReasonRequested})
	}
	if got := ContestAt(now.Add(time.Second), changes); got.Rival != "operator" {
		t.Errorf("just after a write, got %+v", got)
	}
	if got := ContestAt(now.Add(2*reaction), changes); got != (Contest{}) {
		t.Errorf("long after a write, got %+v", got)
	}
}
