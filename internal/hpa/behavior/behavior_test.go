package behavior

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

func TestScaleDownPoliciesCountTheChangesThatReallyHappened(t *testing.T) {
	now := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	onePod := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 1, PeriodSeconds: 60}
	half := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 50, PeriodSeconds: 60}
	for name, c := range map[string]struct {
		policies []autoscalingv2.HPAScalingPolicy
		selected autoscalingv2.ScalingPolicySelect
		changes  []Change
		want     int32
	}{
		"no policy":                 {want: 0},
		"an unspent one":            {policies: []autoscalingv2.HPAScalingPolicy{onePod}, want: 8},
		"a spent one":               {policies: []autoscalingv2.HPAScalingPolicy{onePod}, changes: []Change{{now.Add(-time.Second), 10, 9}}, want: 9},
		"one whose period is over":  {policies: []autoscalingv2.HPAScalingPolicy{onePod}, changes: []Change{{now.Add(-time.Minute), 10, 9}}, want: 8},
		"the larger change of two":  {policies: []autoscalingv2.HPAScalingPolicy{onePod, half}, want: 4},
		"the smaller change of two": {policies: []autoscalingv2.HPAScalingPolicy{onePod, half}, selected: autoscalingv2.MinChangePolicySelect, want: 8},
		"none is selected":          {policies: []autoscalingv2.HPAScalingPolicy{half}, selected: autoscalingv2.DisabledPolicySelect, want: 9},
	} {
		hpa := &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{
			ScaleDown: &autoscalingv2.HPAScalingRules{Policies: c.policies, SelectPolicy: &c.selected},
		}}}
		if got := LowestAllowed(hpa, 9, c.changes, now); got != c.want {
			t.Errorf("%s: 9 may fall to %d, want %d", name, got, c.want)
		}
	}
}

func TestScaleUpPoliciesCountTheChangesThatReallyHappened(t *testing.T) {
	now := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	twoPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 2, PeriodSeconds: 60}
	half := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 50, PeriodSeconds: 60}
	for name, c := range map[string]struct {
		policies []autoscalingv2.HPAScalingPolicy
		selected autoscalingv2.ScalingPolicySelect
		changes  []Change
		want     int32
	}{
		"no policy":                 {want: 18},
		"an unspent one":            {policies: []autoscalingv2.HPAScalingPolicy{twoPods}, want: 11},
		"a half-spent one":          {policies: []autoscalingv2.HPAScalingPolicy{twoPods}, changes: []Change{{now.Add(-time.Second), 8, 9}}, want: 10},
		"an overspent one":          {policies: []autoscalingv2.HPAScalingPolicy{twoPods}, changes: []Change{{now.Add(-time.Second), 2, 9}}, want: 9},
		"one whose period is over":  {policies: []autoscalingv2.HPAScalingPolicy{twoPods}, changes: []Change{{now.Add(-time.Minute), 7, 9}}, want: 11},
		"the larger change of two":  {policies: []autoscalingv2.HPAScalingPolicy{twoPods, half}, want: 14},
		"the smaller change of two": {policies: []autoscalingv2.HPAScalingPolicy{twoPods, half}, selected: autoscalingv2.MinChangePolicySelect, want: 11},
		"none is selected":          {policies: []autoscalingv2.HPAScalingPolicy{half}, selected: autoscalingv2.DisabledPolicySelect, want: 9},
	} {
		hpa := &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{
			ScaleUp: &autoscalingv2.HPAScalingRules{Policies: c.policies, SelectPolicy: &c.selected},
		}}}
		if got := HighestAllowed(hpa, 9, c.changes, now); got != c.want {
			t.Errorf("%s: 9 may rise to %d, want %d", name, got, c.want)
		}
	}
}
