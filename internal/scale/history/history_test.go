package history

import (
	"testing"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

func TestOnlyTheFirstOfARowOfHeldWritesIsNews(t *testing.T) {
	held := func(from, requested, to int32) scalebridge.ScaleChange {
		return scalebridge.ScaleChange{From: from, Requested: requested, To: to, Reason: scalebridge.ScaleReasonHeld}
	}
	var history []scalebridge.ScaleChange
	for _, step := range []struct {
		entry scalebridge.ScaleChange
		want  bool
	}{
		{held(2, 1, 2), true},
		{held(2, 9, 9), true},
		{held(9, 2, 9), true},
		{held(9, 3, 9), false},
		{scalebridge.ScaleChange{From: 9, Requested: 12, To: 9, Reason: scalebridge.ScaleReasonGuarded}, false},
		{scalebridge.ScaleChange{From: 9, Requested: 12, To: 12, Reason: scalebridge.ScaleReasonRequested}, true},
	} {
		if got := IsNews(history, step.entry); got != step.want {
			t.Fatalf("%+v after %+v: got %t", step.entry, history, got)
		} else if got {
			history = Record(history, step.entry)
		}
	}
}
