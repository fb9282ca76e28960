package main

import (
	"encoding/json"
	"math"
	"testing"
)

func TestQuantilesAreValuesThatOccurred(t *testing.T) {
	var values []int
	for v := 200; v > 0; v-- {
		values = append(values, v)
	}
	for q, want := range map[float64]int{0: 1, 0.5: 100, 0.99: 198, 1: 200} {
		if got := quantile(values, q); got != want {
			t.Errorf("quantile %g of 1 to 200 is %d, want %d", q, got, want)
		}
	}
}

func TestAMissedGoalIsNeverReportedAsMet(t *testing.T) {
	for _, tc := range []struct {
		goal  goal
		value float64
		want  string
	}{
		{atLeast(1, 1.25), 0.99, "MISSED"},
		{atLeast(1, 1.25), 1, "met"},
		{atLeast(1, 1.25), 1.3, "aim met"},
		{atMost(150, 80), 151, "MISSED"},
		{atMost(150, 80), 80, "aim met"},
		{atMost(0, 0), 0, "met"},
		{atMost(0, 0), math.NaN(), "MISSED"},
	} {
		if got := tc.goal.verdict(tc.value); got != tc.want {
			t.Errorf("%g against %+v is %q, want %q", tc.value, tc.goal, got, tc.want)
		}
	}
}

func TestThePodTemplateIsAbout3KB(t *testing.T) {
	if size := len(podSpec); !json.Valid([]byte(podSpec)) || size < 2900 || size > 3300 {
		t.Errorf("the pod template is not 3 KB of JSON, but %d bytes: %s", size, podSpec)
	}
}
