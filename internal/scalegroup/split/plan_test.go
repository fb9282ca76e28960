package split

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/utils/ptr"
)

const patience = 10

// world runs a Group against pools that start all the replicas they have room for, a second after they are asked.
type world struct {
	Group
	room  []int32
	moves []Move
}

func newWorld(policy Policy, counts ...int32) *world {
	w := &world{Group: Group{Policy: policy, Total: int32(sum(counts)), Now: time.Unix(1, 0)}}
	for i, count := range counts {
		w.Pools = append(w.Pools, Pool{Member: Member{Name: fmt.Sprint(i), Weight: 1, Max: Unbounded}, Count: count, Ready: new(count)})
		w.room = append(w.room, Unbounded)
	}
	w.run(1)
	return w
}

func (w *world) ready() (ready int32) {
	for _, p := range w.Pools {
		ready += *p.Ready
	}
	return ready
}

// run returns the fewest replicas that were ready, and how often a count changed.
func (w *world) run(seconds int) (fewest int32, changes int) {
	fewest = Unbounded
	for range seconds {
		w.Now = w.Now.Add(time.Second)
		for i, p := range w.Pools {
			w.Pools[i].Ready = new(min(p.Count, w.room[i]))
		}
		for range 3 {
			w.moves = Plan(w.Group)
			for i, m := range w.moves {
				p := &w.Pools[i]
				if p.Count != m.Count {
					changes++
				}
				p.Count, p.Memory, p.Ready = m.Count, m.Memory, new(min(*p.Ready, m.Count))
			}
			fewest = min(fewest, w.ready())
		}
	}
	return fewest, changes
}

func (w *world) has(t *testing.T, want ...int32) {
	t.Helper()
	var got []int32
	for _, p := range w.Pools {
		got = append(got, p.Count)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the counts are %v, want %v", got, want)
	}
}

func TestAMoveWaitsForTheNewReplicasAndALowerTotalDoesNot(t *testing.T) {
	w := newWorld(Priority, 10, 0)
	w.Pools[0].Max, w.room[1] = 0, 0
	w.run(5)
	w.has(t, 10, 10)
	w.room[1] = 3
	w.run(1)
	w.has(t, 7, 10)
	w.MaxUnavailable = 2
	w.run(1)
	w.has(t, 5, 10)
	w.MaxUnavailable, w.Total = 0, 6
	w.run(1)
	w.has(t, 3, 6)

	w = newWorld(Weighted, 5, 5)
	w.room[1] = 0
	w.run(5)
	w.Total = 6
	w.run(1)
	w.has(t, 3, 3)
}

func TestADryPoolKeepsOneWaitingAndGetsItsShareBackQuickly(t *testing.T) {
	w := newWorld(Weighted, 100, 100)
	w.room[0] = 0
	w.run(3 * patience)
	w.has(t, 100, 100)

	w.OverflowAfter = patience * time.Second
	w.run(2)
	w.has(t, 1, 200)
	if m := w.moves[0]; m.Overflowed != 100 || m.Waiting != 1 {
		t.Errorf("got %+v, want 100 overflowed and 1 waiting", m)
	}
	w.Total = 210
	w.run(1)
	w.has(t, 1, 210)

	w.room[0] = 20
	if fewest, _ := w.run(3 * patience); fewest < 210 {
		t.Errorf("only %d were ready", fewest)
	}
	w.has(t, 21, 190)

	for range 20 {
		w.room[0] = 39 - w.room[0]
		if _, changes := w.run(patience / 2); changes > 0 {
			t.Fatal("a pod that flaps has moved a replica")
		}
	}
	w.room[0] = Unbounded
	w.run(4)
	w.has(t, 105, 105)
}

func TestAPinnedPoolKeepsItsOverflow(t *testing.T) {
	w := newWorld(Weighted, 2, 2)
	w.room[0], w.OverflowAfter = 0, patience*time.Second
	w.run(2 * patience)
	w.Pools[0].Pinned, w.Pools[0].Max = true, 0
	_, during := w.run(2)
	w.Pools[0].Pinned, w.Pools[0].Max = false, Unbounded
	if _, after := w.run(2); during+after > 0 {
		t.Errorf("the counts changed %d times", during+after)
	}
}

func TestAnyGroupSettlesWithAllThatItHasRoomFor(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 17)) //nolint:gosec // The cases have to repeat.
		w := newWorld([]Policy{Weighted, Priority}[random.IntN(2)], make([]int32, 2+random.IntN(3))...)
		w.OverflowAfter = patience * time.Second
		for range 4 {
			total, room, lost := w.Total, int64(0), false
			if random.IntN(2) == 0 {
				w.Total = random.Int32N(30)
			}
			for i := range w.Pools {
				p := &w.Pools[i]
				if random.IntN(2) == 0 {
					p.Weight, p.Min, p.Max = 1+random.Int32N(4), random.Int32N(2), []int32{Unbounded, Unbounded, 2 + random.Int32N(9)}[random.IntN(3)]
				}
				if random.IntN(3) == 0 {
					w.room[i] = []int32{0, random.Int32N(12), Unbounded}[random.IntN(3)]
				}
				room, lost = room+int64(min(w.room[i], p.Max)), lost || w.room[i] < *p.Ready
			}
			before := w.ready()
			if fewest, _ := w.run(10 * patience); !lost && w.Total >= total && fewest < int32(min(int64(min(before, w.Total)), room)) {
				t.Fatalf("seed %d: the ready replicas fell from %d to %d", seed, before, fewest)
			}
			if _, changes := w.run(3 * patience); changes > 0 {
				t.Fatalf("seed %d: the counts go on changing", seed)
			}
			var shares []int32
			for i, m := range w.moves {
				if shares = append(shares, ptr.Deref(m.Share, 0)); m.Waiting > 1 || m.Count < w.Pools[i].Min {
					t.Fatalf("seed %d: pool %d has %+v", seed, i, m)
				}
			}
			if nominal := sum(w.shares(w.Total, nil)); sum(shares) < min(nominal, int64(w.Total)) || sum(shares) > nominal || int64(w.ready()) < min(room, int64(w.Total)) {
				t.Fatalf("seed %d: of %d, the shares are %v and %d are ready, with room for %d", seed, w.Total, shares, w.ready(), room)
			}
		}
	}
}
