package bounds

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWritesStayWithinTheLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	maybe := func() *int32 {
		if random.IntN(3) == 0 {
			return nil
		}
		return new(random.Int32N(12))
	}
	for range 20000 {
		limits := FromSpec(maybe(), maybe()).AtLeast(maybe(), "own minimum").AtMost(maybe(), "own maximum")
		limits.DenyScaleDown = random.IntN(2) == 0
		current, wanted := random.Int32N(12), random.Int32N(12)
		got, reason := limits.Fit(current, wanted)
		fail := func(promise string) {
			t.Fatalf("%s: min %v, max %v, deny %t, %d to %d gave %d (%q)", promise, limits.Min, limits.Max, limits.DenyScaleDown, current, wanted, got, reason)
		}
		if limits.Max != nil && got > limits.Max.Replicas {
			fail("the maximum always holds")
		}
		if !limits.Crossed() && limits.Violation(got) != "" {
			fail("bounds that are not crossed both hold")
		}
		if limits.DenyScaleDown && got < current && got != limits.Max.Replicas {
			fail("only the maximum overrides Deny")
		}
		if got != wanted && reason == "" {
			fail("a correction has a reason")
		}
		if wanted != current && limits.Refusal(current, wanted) == "" && got != wanted {
			fail("an autoscaler gets whatever a person would")
		}
	}
}

func TestARefusalNamesTheTighterBound(t *testing.T) {
	limits := FromSpec(new(int32(2)), new(int32(9))).AtLeast(new(int32(1)), "own minimum").AtMost(new(int32(5)), "own maximum")
	for requested, want := range map[int32]string{1: "at least 2 (spec.minReplicas)", 6: "at most 5 (own maximum)"} {
		if got := limits.Refusal(3, requested); !strings.Contains(got, want) {
			t.Errorf("asking for %d: got %q, want %q in it", requested, got, want)
		}
	}
	if got := limits.Refusal(7, 7); got != "" {
		t.Errorf("keeping a count that is out of bounds was refused: %s", got)
	}
}
