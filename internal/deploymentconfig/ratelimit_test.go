package deploymentconfig

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestOnlyACountThatHasJustChangedTwiceFlaps(t *testing.T) {
	now := time.Now()
	for name, tc := range map[string]struct {
		ages []time.Duration
		want bool
	}{
		"never scaled":             {},
		"scaled once":              {ages: []time.Duration{0}},
		"at an HPA's pace":         {ages: []time.Duration{0, 15 * time.Second, 30 * time.Second}},
		"twice in a second":        {ages: []time.Duration{0, time.Second}, want: true},
		"twice, and since settled": {ages: []time.Duration{flapWindow, flapWindow}},
		"by a clock far ahead":     {ages: []time.Duration{-time.Hour, -time.Hour}},
	} {
		config := &appsv1.DeploymentConfig{}
		for _, age := range tc.ages {
			config.Status.History = append(config.Status.History, scalebridgev1.ScaleChange{Time: metav1.NewTime(now.Add(-age))})
		}
		if got := flapping(config, now); got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}
