package behavior

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
)

func TestTheLedgerTellsWhatBecameOfEachWrite(t *testing.T) {
	type poll struct{ saw, wrote int32 }
	for name, c := range map[string]struct {
		polls []poll
		now   int32
		want  []string
	}{
		"no write":                      {[]poll{{4, 4}, {4, 4}}, 4, nil},
		"one that was stored":           {[]poll{{4, 6}, {6, 6}}, 6, []string{"4 to 6"}},
		"the last poll's":               {[]poll{{4, 6}}, 6, []string{"4 to 6"}},
		"one that is held at each poll": {[]poll{{12, 2}, {12, 2}}, 12, []string{"12 to 12, held", "12 to 12, held"}},
		"one that is granted in part":   {[]poll{{12, 2}, {9, 9}}, 9, []string{"12 to 9, held"}},
		"a floor's raise beside one":    {[]poll{{2, 3}, {9, 9}}, 9, []string{"2 to 3"}},
		"someone else's change":         {[]poll{{4, 4}, {20, 20}}, 20, nil},
		"one that the policies forget":  {[]poll{{4, 6}, {6, 6}, {6, 6}, {6, 7}, {7, 7}}, 7, []string{"6 to 7"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ledger := &Ledger{rescales: utilcache.NewExpiring(), releases: utilcache.NewExpiring()}
			hpa := &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{
				ScaleUp: &autoscalingv2.HPAScalingRules{Policies: []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 2, PeriodSeconds: 60}}},
			}}}
			for _, p := range c.polls {
				time.Sleep(15 * time.Second)
				old, reason := hpa.DeepCopy(), "ReadyForNewScale"
				if p.wrote != p.saw {
					reason, hpa.Status.LastScaleTime = "SucceededRescale", new(metav1.Now())
				}
				hpa.Status.CurrentReplicas, hpa.Status.DesiredReplicas = p.saw, p.wrote
				hpa.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale, Reason: reason}}
				ledger.enter(old, hpa)
				// An edit of the spec is no poll.
				ledger.enter(hpa, hpa)
			}
			var got []string
			for _, r := range ledger.Rescales(hpa, c.now) {
				got = append(got, fmt.Sprintf("%d to %d%s", r.From, r.To, map[bool]string{true: ", held"}[r.Held]))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestALateDecreaseCountsOnceAndFromWhenItWasMade(t *testing.T) {
	for _, releasedHere := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			ledger := &Ledger{rescales: utilcache.NewExpiring(), releases: utilcache.NewExpiring()}
			hpa := &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{
				ScaleDown: &autoscalingv2.HPAScalingRules{Policies: []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 3, PeriodSeconds: 60}}},
			}}}
			poll := func(saw, wanted int32) {
				old, reason := hpa.DeepCopy(), "ReadyForNewScale"
				if wanted != saw {
					reason, hpa.Status.LastScaleTime = "SucceededRescale", new(metav1.Now())
				}
				hpa.Status.CurrentReplicas, hpa.Status.DesiredReplicas = saw, wanted
				hpa.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{
					{Type: autoscalingv2.AbleToScale, Reason: reason}, {Type: autoscalingv2.ScalingActive, Status: "True"}, {Type: autoscalingv2.ScalingLimited, Reason: "ScaleDownLimit"},
				}
				ledger.enter(old, hpa)
				time.Sleep(20 * time.Second)
			}
			poll(12, 9)
			poll(12, 12)
			if releasedHere {
				ledger.Release(hpa, Change{time.Now(), 12, 10})
			}
			poll(10, 10)
			// The HPA has forgotten its write by now, and would take 3 more.
			var changes []Change
			for _, r := range ledger.Rescales(hpa, 10) {
				changes = append(changes, r.Change)
			}
			if lowest := LowestAllowed(hpa, 10, changes, time.Now()); lowest != 9 {
				t.Errorf("released here: %t: the count may fall to %d, want 9, after %+v", releasedHere, lowest, changes)
			}
		})
	}
}
