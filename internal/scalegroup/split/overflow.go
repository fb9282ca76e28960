package split

import (
	"slices"
	"time"
)

// watch follows a pool's readiness. For one that overflows, it also returns the count to try.
//
// A capacity rises at once, and falls only after OverflowAfter, so a pod that flaps moves nothing.
func (g Group) watch(p Pool) (_ Memory, try int32) {
	m := p.Memory
	if p.Ready == nil || g.OverflowAfter == 0 {
		m.Capacity = nil
	}
	if p.Ready == nil {
		m.ShortSince, m.ShortOf = time.Time{}, 0
		return m, 0
	}
	ready, due := min(*p.Ready, p.Count), p.Count
	if m.Capacity != nil {
		m.Capacity = new(max(*m.Capacity, ready))
		if try = max(m.asked(), *m.Capacity+1); ready >= m.asked() {
			// All that waited has started, so there may be room for much more.
			try = int32(min(2*int64(ready)+1, Unbounded))
		}
		// Nothing is expected of the replicas that only wait.
		if due = min(m.asked(), p.Count); due <= max(*m.Capacity+1, p.Min, m.asked()-m.Waiting) {
			due = min(due, *m.Capacity)
		}
	}
	switch {
	case ready >= due:
		m.ShortSince, m.ShortOf = time.Time{}, 0
	case m.ShortSince.IsZero() || ready >= m.ShortOf:
		m.ShortSince, m.ShortOf = g.Now, due
	case g.OverflowAfter > 0 && g.Now.Sub(m.ShortSince) >= g.OverflowAfter:
		m.ShortSince, m.ShortOf, m.Capacity, try = time.Time{}, 0, &ready, ready+1
	}
	return m, try
}

// shares splits a total within the capacities, which may be nil. What no pool has room for stays
// asked of those that are full, so that the total is always asked for.
func (g Group) shares(total int32, capacities []*int32) []int32 {
	members := make([]Member, len(g.Pools))
	for i, p := range g.Pools {
		if members[i] = p.Member; capacities != nil && capacities[i] != nil {
			members[i].Min, members[i].Max = min(p.Min, *capacities[i]), min(p.Max, *capacities[i])
		}
	}
	shares := g.Policy(total, members)
	if sum(shares) >= int64(total) {
		return shares
	}
	for i, p := range g.Pools {
		members[i].Min, members[i].Max = shares[i], p.Max
	}
	return g.Policy(total, members)
}

// uncapped returns the share that a pool would get if it alone had room again.
func (g Group) uncapped(pool int, capacities []*int32) int32 {
	others := slices.Clone(capacities)
	others[pool] = nil
	return g.shares(g.Total, others)[pool]
}
