package apiserver

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// The heap may grow by headroom between two collections, within these percentages of what is live.
const (
	headroom                = 64 << 20
	leastGrowth, mostGrowth = 30, 200
)

// paceCollector sets the target of Go's garbage collector by the size of the heap, unless GOGC is
// set. The default of doubling collects a small heap many times a second, and doubles the memory
// of a large one, which is nearly all caches.
//
// With the default, a GET of a Scale took 26% to 36% more of the server's CPU time, in three pairs
// of 800 requests on 64 objects. That costs memory while the live heap is below the headroom, and
// saves it beyond: 10,000 objects keep 200 MiB live, and get 60 more in place of 200.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := 0
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(live)
		// Each change stops the world, so it moves in steps of ten.
		percent := min(max(int(10*headroom/max(live[0].Value.Uint64(), 1))*10, leastGrowth), mostGrowth)
		if percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}, time.Second)
}
