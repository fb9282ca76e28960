package split

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var policies = map[string]func(int32, []Member) []int32{"Weighted": Weighted, "Priority": Priority}

func free(name string, weight int32) Member {
	return Member{Name: name, Weight: weight, Max: Unbounded}
}

// forRandomGroups calls check with groups whose numbers are below scale.
func forRandomGroups(rounds int, scale int32, check func(random *rand.Rand, total int32, members []Member)) {
	for seed := range uint64(rounds) {
		random := rand.New(rand.NewPCG(seed, uint64(scale)))
		members := make([]Member, 1+random.IntN(8))
		for i, name := range random.Perm(len(members)) {
			m := free(fmt.Sprint("m", name), random.Int32N([]int32{2, 5, math.MaxInt32}[random.IntN(3)]))
			if random.IntN(3) == 0 {
				m.Min = random.Int32N(scale / 4)
			}
			if random.IntN(2) == 0 {
				m.Max = m.Min + random.Int32N(scale/4)
			}
			members[i] = m
		}
		check(random, random.Int32N(scale), members)
	}
}

func TestKnownSplits(t *testing.T) {
	capped := []Member{{Name: "c", Max: 4}, {Name: "b", Max: 2}, free("a", 0)}
	for _, tc := range []struct {
		name, policy string
		total        int32
		members      []Member
		want         []int32
	}{
		{"two to one", "Weighted", 9, []Member{free("a", 2), free("b", 1)}, []int32{6, 3}},
		{"fewer replicas than members", "Weighted", 2, []Member{free("d", 1), free("c", 1), free("b", 1), free("a", 1)}, []int32{0, 0, 1, 1}},
		{"a minimum counts towards the share", "Weighted", 6, []Member{{Name: "a", Weight: 1, Min: 3, Max: 9}, free("b", 1)}, []int32{3, 3}},
		{"a pinned member", "Weighted", 12, []Member{{Name: "a", Weight: 9, Min: 3, Max: 3}, free("b", 1)}, []int32{3, 9}},
		{"weight 0 takes the overflow", "Weighted", math.MaxInt32, []Member{free("a", 0), {Name: "b", Weight: 1, Max: 7}}, []int32{math.MaxInt32 - 7, 7}},
		{"the largest total", "Weighted", math.MaxInt32, []Member{free("a", 2), free("b", 1)}, []int32{1431655765, 715827882}},
		{"a light member after a full heavy one", "Weighted", math.MaxInt32, []Member{{Name: "a", Weight: math.MaxInt32}, free("b", 1)}, []int32{0, math.MaxInt32}},
		{"filled in order", "Priority", 7, capped, []int32{4, 2, 1}},
		{"emptied from the end", "Priority", 4, capped, []int32{4, 0, 0}},
		{"minimums come before order", "Priority", 4, []Member{free("a", 0), {Name: "b", Min: 1, Max: 2}}, []int32{3, 1}},
	} {
		if diff := cmp.Diff(tc.want, policies[tc.policy](tc.total, tc.members)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.name, diff)
		}
	}
}

// oneByOne is the definition of Weighted, word for word.
func oneByOne(total int32, members []Member) []int32 {
	shares := make([]int32, len(members))
	for i, m := range members {
		shares[i] = m.Min
	}
	claim := func(i int) *big.Rat { return big.NewRat(int64(members[i].Weight), 2*int64(shares[i])+1) }
	for sum(shares) < int64(total) {
		best := -1
		for i, m := range members {
			if shares[i] < m.Max && (best < 0 || claim(i).Cmp(claim(best)) > 0 || (claim(i).Cmp(claim(best)) == 0 && m.Name < members[best].Name)) {
				best = i
			}
		}
		if best < 0 {
			break
		}
		shares[best]++
	}
	return shares
}

func TestWeightedEqualsHandingOutOneByOne(t *testing.T) {
	forRandomGroups(2000, 60, func(_ *rand.Rand, total int32, members []Member) {
		if got, want := Weighted(total, members), oneByOne(total, members); !slices.Equal(got, want) {
			t.Fatalf("%d over %+v: got %v, want %v", total, members, got, want)
		}
	})
}

func TestSharesSumExactlyKeepBoundsAndNeverFallAsTheTotalRises(t *testing.T) {
	for name, policy := range policies {
		for _, scale := range []int32{40, math.MaxInt32} {
			forRandomGroups(2000, scale, func(_ *rand.Rand, total int32, members []Member) {
				shares, higher := policy(total, members), policy(total+1, members)
				lowest, highest := Range(members)
				if want := min(max(int64(total), lowest), highest); sum(shares) != want {
					t.Fatalf("%s, %d over %+v: %v do not sum to %d", name, total, members, shares, want)
				}
				for i, m := range members {
					if shares[i] < m.Min || shares[i] > m.Max || higher[i] < shares[i] {
						t.Fatalf("%s, %d over %+v: %s gets %d, and %d of one more", name, total, members, m.Name, shares[i], higher[i])
					}
				}
			})
		}
	}
}

func TestWeightedIgnoresTheOrderOfMembers(t *testing.T) {
	for _, scale := range []int32{40, math.MaxInt32} {
		forRandomGroups(2000, scale, func(random *rand.Rand, total int32, members []Member) {
			order := random.Perm(len(members))
			shuffled := make([]Member, len(members))
			for i, from := range order {
				shuffled[i] = members[from]
			}
			want := Weighted(total, members)
			for i, got := range Weighted(total, shuffled) {
				if got != want[order[i]] {
					t.Fatalf("%d over %+v: %s gets %d, but %d in the order %v", total, members, shuffled[i].Name, want[order[i]], got, order)
				}
			}
		})
	}
}

// The writes of one step land in any order, and some members refuse theirs.
func TestStepsNeverCostCapacityAndArrive(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		members := make([]Progress, 1+random.IntN(5))
		var present, total int32
		for i := range members {
			members[i] = Progress{Count: random.Int32N(8), Share: random.Int32N(8), Stuck: seed%2 == 0 && random.IntN(3) == 0}
			present, total = present+members[i].Count, total+members[i].Share
		}
		start, floor := slices.Clone(members), min(present, total)
		for range 2 {
			counts := Step(members)
			for _, i := range random.Perm(len(members)) {
				if !members[i].Stuck {
					present, members[i].Count = present+counts[i]-members[i].Count, counts[i]
				}
				if present < floor {
					t.Fatalf("from %+v the sum fell to %d", start, present)
				}
			}
		}
		if seed%2 == 1 && slices.ContainsFunc(members, func(m Progress) bool { return m.Count != m.Share }) {
			t.Fatalf("from %+v two steps reached only %+v", start, members)
		}
	}
}

func TestAStuckIncreaseHoldsBackOnlyTheDecreasesThatItWouldReplace(t *testing.T) {
	members := []Progress{{Count: 1, Share: 4}, {Count: 10, Share: 2}}
	if diff := cmp.Diff([]int32{4, 10}, Step(members)); diff != "" {
		t.Errorf("while the increase is under way (-want +got):\n%s", diff)
	}
	members[0].Stuck = true
	if diff := cmp.Diff([]int32{4, 5}, Step(members)); diff != "" {
		t.Errorf("once it is stuck (-want +got):\n%s", diff)
	}
}

func BenchmarkWeightedLargestTotalOver100Members(b *testing.B) {
	members := make([]Member, 100)
	for i := range members {
		members[i] = free(fmt.Sprint(i), int32(1+i%7))
	}
	for b.Loop() {
		Weighted(math.MaxInt32, members)
	}
}
