package split

import (
	"time"

	"k8s.io/utils/ptr"
)

// Policy is Weighted or Priority.
type Policy func(total int32, members []Member) []int32

// Group is a total, and the pools that are to run it.
type Group struct {
	Total  int32
	Policy Policy
	Pools  []Pool
	// MaxUnavailable is how far a move may take the ready replicas below the total.
	MaxUnavailable int32
	// OverflowAfter is 0 if replicas stay where they fail to become ready.
	OverflowAfter time.Duration
	Now           time.Time
}

// Pool is a member as it is now.
type Pool struct {
	Member
	Count int32
	// Ready is nil if it is not known. The pool is then taken to run what it is asked for.
	Ready *int32
	// Stuck is set if the last write to it failed, and Pinned if it cannot be read.
	Stuck, Pinned bool
	Memory
}

// Memory is what one plan leaves to the next. It has to outlast a restart.
type Memory struct {
	// Share is the pool's part of the total. It is nil before the first plan.
	Share *int32
	// Waiting are asked for beyond that, to find out when there is room, and Held are kept beyond both for a move.
	Waiting, Held int32
	// Capacity caps the share of a pool that overflows, and is nil for any other.
	Capacity *int32
	// ShortSince is since when fewer than ShortOf replicas have been ready.
	ShortSince time.Time
	ShortOf    int32
}

// Move is what to ask of a pool now.
type Move struct {
	Count int32
	// Overflowed is how much more its share would be if no pool overflowed.
	Overflowed int32
	Memory
}

func (m Memory) asked() int32 { return ptr.Deref(m.Share, 0) + m.Waiting }

// Plan returns the next move of each pool. Planning again before the counts are written changes nothing.
func Plan(g Group) []Move {
	moves, asked := make([]Move, len(g.Pools)), make([]int32, len(g.Pools))
	capacities := make([]*int32, len(g.Pools))
	for i, p := range g.Pools {
		if moves[i].Memory = p.Memory; !p.Pinned {
			moves[i].Memory, asked[i] = g.watch(p)
			capacities[i] = moves[i].Capacity
		}
	}
	shares, nominal := g.shares(g.Total, capacities), g.shares(g.Total, nil)
	ceilings := g.ceilings(shares, capacities)

	progress := make([]Progress, len(g.Pools))
	for i, p := range g.Pools {
		m := &moves[i]
		if m.Share = &shares[i]; !p.Pinned {
			m.Waiting = 0
		}
		if capacities[i] != nil {
			if wanted := g.uncapped(i, capacities); wanted <= *m.Capacity {
				m.Capacity = nil
			} else {
				m.Waiting, m.Overflowed = max(min(max(asked[i], p.Min), wanted)-shares[i], 0), max(nominal[i]-shares[i], 0)
			}
		}
		m.Held = max(ceilings[i]-m.asked(), 0)
		progress[i] = Progress{Count: p.Count, Share: m.asked(), Stuck: p.Stuck}
	}
	for i, count := range Step(progress) {
		moves[i].Count = count
	}
	g.makeBeforeBreak(moves, min(int64(g.Total), sum(shares)))
	return moves
}

// ceilings returns the counts at which the pools may be held for a move. What a lower total takes
// from a pool is no move, nor is a count that someone else has raised.
func (g Group) ceilings(shares []int32, capacities []*int32) []int32 {
	var planned, counted int64
	first := true
	for _, p := range g.Pools {
		planned, counted, first = planned+int64(ptr.Deref(p.Share, 0)), counted+int64(p.Count), first && p.Share == nil
	}
	if first {
		planned = counted
	}
	before := shares
	if planned > int64(g.Total) {
		before = g.shares(int32(min(planned, Unbounded)), capacities)
	}
	ceilings := make([]int32, len(g.Pools))
	for i, p := range g.Pools {
		ceiling := p.Count
		if p.Share != nil {
			ceiling = p.asked() + p.Held
		}
		ceilings[i] = min(ceiling-max(before[i]-shares[i], 0), p.Count)
	}
	return ceilings
}

// makeBeforeBreak takes back the decreases that would leave too few replicas ready. A workload sheds
// those that are not ready first, so they cost nothing.
func (g Group) makeBeforeBreak(moves []Move, total int64) {
	ready, spare := make([]int32, len(moves)), int64(g.MaxUnavailable)-total
	for i, p := range g.Pools {
		ready[i] = min(ptr.Deref(p.Ready, p.Count), p.Count, moves[i].asked()+moves[i].Held)
		spare += int64(ready[i])
	}
	for i := range moves {
		if lost := int64(ready[i] - moves[i].Count); lost > 0 {
			allowed := min(lost, max(spare, 0))
			moves[i].Count, spare = ready[i]-int32(allowed), spare-allowed
		}
	}
}
