package rules

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

var noon = time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC)

func at(offset time.Duration) *metav1.Time { return new(metav1.NewTime(noon.Add(offset))) }

func floor(replicas int32) *policyv1.ScaleHold {
	return holdOf(policyv1.ScaleHoldSpec{MinReplicas: &replicas})
}

func freeze(what policyv1.Freeze) *policyv1.ScaleHold {
	return holdOf(policyv1.ScaleHoldSpec{Freeze: what})
}

func holdOf(spec policyv1.ScaleHoldSpec) *policyv1.ScaleHold {
	spec.TargetRef = &policyv1.WorkloadReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}
	return &policyv1.ScaleHold{ObjectMeta: metav1.ObjectMeta{Name: "sale", Generation: 1}, Spec: spec, Status: policyv1.ScaleHoldStatus{ObservedGeneration: 1}}
}

// endedAgo is a hold that was in effect until then, and whose status nobody has written since.
func endedAgo(hold *policyv1.ScaleHold, ago time.Duration) *policyv1.ScaleHold {
	hold.Status.Limits, _ = limitsAt(hold, noon)
	hold.Spec.Until = at(-ago)
	return hold
}

func TestWhatHoldsMakeOfAWrite(t *testing.T) {
	type holds = []*policyv1.ScaleHold
	early, neverInEffect := floor(9), floor(9)
	early.Spec.From, neverInEffect.Spec.Until = at(time.Second), at(-time.Second)
	for name, c := range map[string]struct {
		holds                 holds
		present, wanted, want int32
	}{
		"a floor keeps":                         {holds{floor(9)}, 9, 2, 9},
		"it lets a count fall to it":            {holds{floor(9)}, 12, 2, 9},
		"it raises":                             {holds{floor(9)}, 2, 3, 9},
		"load takes a count higher":             {holds{floor(9)}, 9, 12, 12},
		"it keeps a workload from sleep":        {holds{floor(9)}, 9, 0, 9},
		"it stops at maxReplicas":               {holds{floor(30)}, 25, 20, 20},
		"the highest wins":                      {holds{floor(9), floor(4)}, 2, 3, 9},
		"it waits for from":                     {holds{early}, 9, 2, 2},
		"a freeze of decreases":                 {holds{freeze(policyv1.FreezeDecreases)}, 6, 2, 6},
		"lets a count grow":                     {holds{freeze(policyv1.FreezeDecreases)}, 6, 8, 8},
		"a freeze of all does not":              {holds{freeze(policyv1.FreezeAll)}, 6, 8, 6},
		"a person's count above the maximum":    {holds{freeze(policyv1.FreezeAll)}, 25, 20, 25},
		"a floor wins over a freeze":            {holds{floor(9), freeze(policyv1.FreezeAll)}, 6, 12, 9},
		"an ended floor lasts for the window":   {holds{endedAgo(floor(9), time.Minute-time.Second)}, 12, 2, 9},
		"and no longer":                         {holds{endedAgo(floor(9), time.Minute)}, 9, 2, 2},
		"and raises nothing":                    {holds{endedAgo(floor(9), time.Second)}, 4, 2, 4},
		"an ended freeze keeps from a decrease": {holds{endedAgo(freeze(policyv1.FreezeAll), time.Second)}, 6, 2, 6},
		"but not from an increase":              {holds{endedAgo(freeze(policyv1.FreezeAll), time.Second)}, 6, 8, 8},
		"one that never began has no window":    {holds{neverInEffect}, 9, 2, 2},
	} {
		v := Judge(c.holds, Scaling{MaxReplicas: 20, Window: time.Minute}, c.present, c.wanted, noon)
		if v.Replicas != c.want || (v.By == nil) != (c.want == c.wanted) {
			t.Errorf("%s: %d to %d gives %+v, want %d", name, c.present, c.wanted, v, c.want)
		}
	}
}

func TestHoldsNeverInventACountAndTheirOrderDoesNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(27, 1))
	s := Scaling{MaxReplicas: 20, Window: time.Minute}
	for range 20000 {
		var holds []*policyv1.ScaleHold
		for range random.IntN(5) {
			hold := []*policyv1.ScaleHold{floor(1 + random.Int32N(30)), freeze(policyv1.FreezeDecreases), freeze(policyv1.FreezeAll)}[random.IntN(3)]
			if random.IntN(3) == 0 {
				endedAgo(hold, time.Duration(random.IntN(180)-60)*time.Second)
			}
			holds = append(holds, hold)
		}
		present, wanted := random.Int32N(25), random.Int32N(21)
		v := Judge(holds, s, present, wanted, noon)
		if v.Floor > s.MaxReplicas || v.Replicas < max(v.Floor, min(present, wanted)) || v.Replicas > max(v.Floor, present, wanted) {
			t.Fatalf("%d to %d gives %+v", present, wanted, v)
		}
		if again := Judge(holds, s, present, v.Replicas, noon); again.Replicas != v.Replicas {
			t.Fatalf("%d to %d gives %d, and that gives %d", present, wanted, v.Replicas, again.Replicas)
		}
		slices.Reverse(holds)
		if reversed := Judge(holds, s, present, wanted, noon); reversed.Replicas != v.Replicas {
			t.Fatalf("%d to %d gives %d, or in another order %d", present, wanted, v.Replicas, reversed.Replicas)
		}
	}
}
