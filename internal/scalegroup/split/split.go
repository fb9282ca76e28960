// Package split divides a total among the members of a group, and orders the writes that get them there.
package split

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// Unbounded is the Max of a member that can take any share.
const Unbounded = math.MaxInt32

// Member is one taker of replicas. No number is negative, and Min is at most Max. A member that
// must stay as it is has its count as both.
type Member struct {
	// Name breaks ties. It is unique.
	Name     string
	Weight   int32
	Min, Max int32
}

// Range returns the lowest and the highest total that members can meet. For any other total, a
// split gives the shares of the nearer of the two.
func Range(members []Member) (lowest, highest int64) {
	for _, m := range members {
		lowest += int64(m.Min)
		highest += int64(m.Max)
	}
	return lowest, highest
}

// BesideStale returns the total to split when stale replicas are pinned in members that cannot be
// read, and live ones are in the others. Nobody knows whether the stale ones run, so they never
// take the place of the last live one. Their going stale starts no replica by itself.
func BesideStale(total int32, stale, live int64) int32 {
	if allWentStale := int64(total) == stale && live == 0; allWentStale || total == 0 || int64(total) > stale {
		return total
	}
	return int32(min(stale+1, math.MaxInt32))
}

// Priority gives each member its minimum, and then fills the members in order.
func Priority(total int32, members []Member) []int32 {
	shares := make([]int32, len(members))
	lowest, _ := Range(members)
	left := max(int64(total)-lowest, 0)
	for i, m := range members {
		extra := min(left, int64(m.Max-m.Min))
		shares[i] = m.Min + int32(extra)
		left -= extra
	}
	return shares
}

// Weighted gives each member its minimum, and each further replica to the member below its maximum
// with the highest weight/(2*share+1), or of those the first by name. This is the Sainte-Laguë
// method, under which a higher total never lowers a share. A member of weight 0 takes only what
// the others cannot.
func Weighted(total int32, members []Member) []int32 {
	shares := roughShares(total, members)
	left := int64(total) - sum(shares)
	for left > 0 {
		next := nextTaker(members, shares)
		if next < 0 {
			break
		}
		extra := int64(1)
		if members[next].Weight == 0 {
			// Its claim does not fall as its share grows, so it stays first until it is full.
			extra = min(left, int64(members[next].Max-shares[next]))
		}
		shares[next] += int32(extra)
		left -= extra
	}
	return shares
}

// roughShares skips all but the last few steps of Weighted, by bisection.
//
// Replicas are handed out in the order of their price, (2*share+1)*heaviest/weight, so those up to
// any one price are a prefix of the sequence. One member's prices are at least 2 apart, so the
// highest whole price that the total affords leaves less than one replica a member to hand out.
func roughShares(total int32, members []Member) []int32 {
	heaviest := uint64(1)
	for _, m := range members {
		heaviest = max(heaviest, uint64(m.Weight))
	}
	shares := make([]int32, len(members))
	buyUpTo := func(price uint64) {
		for i, m := range members {
			hi, lo := bits.Mul64(price, uint64(m.Weight))
			quotient, _ := bits.Div64(hi, lo, heaviest)
			shares[i] = int32(min(max((quotient+1)/2, uint64(m.Min)), uint64(m.Max)))
		}
	}
	var affordable uint64
	for bit := uint64(1) << 62; bit > 0; bit >>= 1 {
		if buyUpTo(affordable | bit); sum(shares) <= int64(total) {
			affordable |= bit
		}
	}
	buyUpTo(affordable)
	return shares
}

// nextTaker returns the index of the member that gets the next replica, or -1 if all are full.
func nextTaker(members []Member, shares []int32) int {
	var open []int
	for i, m := range members {
		if shares[i] < m.Max {
			open = append(open, i)
		}
	}
	if len(open) == 0 {
		return -1
	}
	return slices.MaxFunc(open, func(a, b int) int {
		claimA := int64(members[a].Weight) * (2*int64(shares[b]) + 1)
		claimB := int64(members[b].Weight) * (2*int64(shares[a]) + 1)
		return cmp.Or(cmp.Compare(claimA, claimB), strings.Compare(members[b].Name, members[a].Name))
	})
}

func sum(shares []int32) int64 {
	var total int64
	for _, share := range shares {
		total += int64(share)
	}
	return total
}
