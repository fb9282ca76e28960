package history

import (
	"time"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// reaction is how soon after a write an external change counts as an answer to it.
const reaction = time.Minute

// pauses holds the time from the server's last write to its next revert, by the number of writes in
// a row that were undone. Two can be a person who applies twice. A history has room for five.
var pauses = [...]time.Duration{3: 10 * time.Second, 4: time.Minute, 5: 5 * time.Minute}

// Contest is a fight over a count. The zero value is none.
type Contest struct {
	// Rival is the field manager that keeps undoing the server's writes.
	Rival string
	// NextRevert is the earliest time at which to try again.
	NextRevert time.Time
}

// ContestAt finds a fight in a history, newest first. Since that is stored, the back-off outlasts
// a restart.
func ContestAt(now time.Time, changes []scalebridgev1.ScaleChange) Contest {
	external := func(i int) bool { return changes[i].Reason == scalebridgev1.ScaleReasonExternal }
	first := 0
	if len(changes) > 0 && !external(0) {
		if now.Sub(changes[0].Time.Time) > reaction {
			return Contest{}
		}
		// The rival may be about to answer.
		first = 1
	}
	undone := 0
	for i := first; i+1 < len(changes) && external(i) && !external(i+1); i += 2 {
		if changes[i].User != changes[first].User || changes[i].Time.Sub(changes[i+1].Time.Time) > reaction {
			break
		}
		undone++
	}
	pause := pauses[min(undone, len(pauses)-1)]
	if pause == 0 {
		return Contest{}
	}
	return Contest{Rival: changes[first].User, NextRevert: changes[1-first].Time.Add(pause)}
}
