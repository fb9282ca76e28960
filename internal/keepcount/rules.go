package keepcount

import (
	"time"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
)

const (
	// giveBackWindow is how long after its record a write still gets its count if the last HPA goes.
	// That is 10 minutes after the write itself, which need not have renewed the record.
	giveBackWindow = 10*time.Minute + traces.RecordRenewal
	// increaseDelay lets the caches agree, when an HPA is pointed at a ScaleTarget that is just as new.
	increaseDelay = 500 * time.Millisecond
	// decreaseDelay is how long an HPA that is being replaced may be missing.
	decreaseDelay = 15 * time.Second
	// provisionalPeriod is how long an HPA may come after the write that made way for it.
	provisionalPeriod = 30 * time.Second
)

// origin says where the count in an incoming object comes from.
type origin int

const (
	// written is a count that the writer gave.
	written origin = iota
	// dropped is none at all, or the default of a field that the manifest lacks.
	dropped
	// unclear is the field's default, which the writer may have given as well.
	unclear
)

// change is a write of another count than the live one.
type change struct {
	live, asked int32
	origin      origin
	// bySetter is set for a writer who means the count.
	bySetter bool
	// canRescale is set if the server could set the count later.
	canRescale bool
	autoscaling
}

// autoscaling is what a count's HPAs can do for it.
type autoscaling struct {
	scaled bool
	// blind is set while no HPA can compute a count.
	blind bool
	// wakes is set if something will raise the count from 0.
	wakes bool
}

type decision struct {
	keep   bool
	ending traces.Ending
	reason string
}

func decide(c change) decision {
	switch {
	case c.bySetter:
		return decision{reason: "the writer means the count"}
	case c.asked == 0 && c.origin == written:
		return decision{reason: "the writer stops the workload"}
	case c.live == 0 && !c.wakes:
		return decision{reason: "nothing else would start the workload"}
	case c.origin == dropped:
		return decision{keep: true, reason: "the manifest has no count"}
	case !c.scaled && c.mayMakeWayForHPA():
		return decision{keep: true, ending: traces.UnlessHPAComes, reason: "the manifest may have no count"}
	case !c.scaled:
		return decision{reason: "no HPA scales the workload"}
	case c.blind && c.asked > c.live:
		return decision{reason: "the HPA cannot compute a count"}
	case c.origin == unclear:
		// If that was a default, nobody has asked for it.
		return decision{keep: true, reason: "an HPA sets the count"}
	default:
		return decision{keep: true, ending: traces.WhenHPAGoes, reason: "an HPA sets the count"}
	}
}

// mayMakeWayForHPA is true of the fall to the default that Helm 3 causes just before it creates an HPA.
func (c change) mayMakeWayForHPA() bool {
	return c.origin == unclear && 0 < c.asked && c.asked < c.live && c.canRescale
}

// orphan is a count that was kept, and has no HPA.
type orphan struct {
	traces.Record
	live int32
	// since is when it was first seen to have none, and liveThen what it was.
	since    time.Time
	liveThen int32
	// ownedByAutoscaler is set if an autoscaler was the last to write it.
	ownedByAutoscaler bool
}

// due returns when the count becomes the one that the write asked for. It is false if it never does.
func (o orphan) due() (time.Time, bool) {
	switch {
	case o.Until == traces.Never, o.Asked == nil, *o.Asked == o.live, o.overtaken():
		return time.Time{}, false
	case o.Until == traces.UnlessHPAComes:
		return o.Time.Add(provisionalPeriod), true
	case o.since.After(o.Time.Add(giveBackWindow)):
		return time.Time{}, false
	case *o.Asked > o.live:
		return o.since.Add(increaseDelay), true
	default:
		return o.since.Add(decreaseDelay), o.live == o.liveThen
	}
}

// overtaken reports whether someone has chosen a count since the write. As on a stock cluster, the later choice stands.
func (o orphan) overtaken() bool {
	return o.live != o.Kept && (o.live == 0 || !o.ownedByAutoscaler)
}
