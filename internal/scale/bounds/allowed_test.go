package bounds

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// mask allows the counts whose bits are set.
type mask uint64

func (m mask) Allows(count int32) bool { return count < 64 && m>>count&1 == 1 }

const odd mask = 0xaaaaaaaaaaaaaaaa

func TestAnAutoscalerGetsTheNextAllowedCountAbove(t *testing.T) {
	limits := Limits{Allowed: odd}.AtMost(new(int32(8)), "max")
	for _, test := range [][3]int32{{3, 4, 5}, {5, 4, 5}, {5, 2, 3}, {3, 20, 7}, {7, 8, 7}, {12, 10, 7}} {
		if got, why := limits.Fit(test[0], test[1]); got != test[2] || why == "" {
			t.Errorf("from %d, asking for %d gives %d (%s), want %d and a reason", test[0], test[1], got, why, test[2])
		}
	}
	for requested, want := range map[int32]string{4: "the nearest are 3 and 5", 8: "the nearest is 7", 0: "the nearest is 1", 9: "at most 8"} {
		if got := limits.Refusal(3, requested); !strings.Contains(got, want) {
			t.Errorf("%d is refused with %q, want %q", requested, got, want)
		}
	}
}

func TestWhatFitsWouldNotBeRefusedAndNeverGoesTheOtherWay(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // The cases have to repeat.
	for range 20_000 {
		step := 1 + random.Int32N(4)
		current, wanted := step*random.Int32N(12), random.Int32N(70)
		limits := Limits{Allowed: mask(random.Uint64()&random.Uint64() | 1<<current), DenyScaleDown: random.IntN(4) == 0}.
			AtLeast(new(random.Int32N(current+1)), "min").AtMost(new(current+random.Int32N(20)), "max").InSteps(step)
		got, _ := limits.Fit(current, wanted)
		if refusal := limits.Refusal(current, got); refusal != "" || got%step != 0 || wanted >= current && got < current || wanted <= current && got > current {
			t.Fatalf("%+v: from %d, asking for %d gives %d (%s)", limits, current, wanted, got, refusal)
		}
	}
}
