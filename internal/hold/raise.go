package hold

import (
	"fmt"
	"time"
)

const (
	// retryPause follows a raise that met another count, and refusalPause one that failed, or that the target's bounds cut short.
	retryPause, refusalPause = time.Second, 30 * time.Second
	// After maxMissed such raises in a row, the status no longer waits for one.
	maxMissed = 3
	// After maxUndone raises in a row that lasted less than undoneWithin, there is one in each contestPause.
	// Each round of such a fight starts pods and ends them, which is worse than no floor.
	maxUndone    = 3
	undoneWithin = time.Minute
	contestPause = 5 * time.Minute
)

var errContested = fmt.Errorf("the count was lowered again after each of %d raises, so the next is %s later. "+
	"If the HPA lowers it, its writes do not reach the server's webhook, or not as a user in --autoscaler-users. "+
	"If a manifest does, label the namespace scalebridge.dev/keep-count=enabled", maxUndone, contestPause)

// raises is what has become of the attempts to raise one workload. The zero value has made none.
type raises struct {
	// floor is the one that was last tried. Another starts afresh.
	floor int32
	// next is the earliest time of another attempt.
	next time.Time
	// missed counts the attempts in a row that have met another count.
	missed int
	// ceiling and err are as in rules.Facts.
	ceiling int32
	err     error
	// succeeded is when the count was last raised, until it is seen below the floor again.
	succeeded time.Time
	undone    int
}

// below notes that the count is below a floor.
func (r raises) below(floor int32, now time.Time) raises {
	switch {
	case floor != r.floor:
		return raises{floor: floor}
	case r.succeeded.IsZero():
		return r
	case now.Sub(r.succeeded) >= undoneWithin:
		return raises{floor: floor}
	}
	r.succeeded = time.Time{}
	if r.undone++; r.undone >= maxUndone {
		r.next, r.err = now.Add(contestPause), errContested
	}
	return r
}

// after notes the answer to a write.
func (r raises) after(stored int32, err error, now time.Time) raises {
	switch r.missed, r.ceiling, r.err = 0, 0, err; {
	case err != nil:
		r.next = now.Add(refusalPause)
	case stored < r.floor:
		r.ceiling, r.next = stored, now.Add(refusalPause)
	default:
		r.succeeded = now
	}
	return r
}
