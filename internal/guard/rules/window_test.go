package rules_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestOnlyLivePodsOfAnotherRevisionMakeARollout(t *testing.T) {
	for _, key := range append(revisionLabels, "zone") {
		for state := range podStates {
			pods := readyPods(3)
			for i, revision := range []string{"old", "new", "new"} {
				pods[i].Labels = map[string]string{key: revision}
			}
			shape(pods[0], state, 100)
			want := key != "zone" && state != terminating && state != failed
			if got := rules.InRollout(pods, revisionLabels); got != want {
				t.Errorf("a pod in state %d differs in %s: got %t, want %t", state, key, got, want)
			}
		}
	}
	if rules.InRollout([]*corev1.Pod{}, revisionLabels) {
		t.Error("no pods make a rollout")
	}
}

func TestTheWindowOutlastsTheRolloutAndChangesOnlyAtItsEnds(t *testing.T) {
	const window = 6 * time.Minute
	var stored *scalebridgev1.RolloutWindow
	for _, step := range []struct {
		at      time.Duration
		rolling bool
		phase   rules.Phase
		writes  bool
	}{
		{0, false, rules.Steady, false},
		{time.Second, true, rules.Rolling, true},
		{time.Minute, true, rules.Rolling, false},
		// However late the end is noticed, the whole window follows it.
		{time.Hour + 300*time.Millisecond, false, rules.Settling, true},
		{time.Hour + window + 299*time.Millisecond, false, rules.Settling, false},
		{time.Hour + window + time.Second, false, rules.Steady, false},
		{2 * time.Hour, true, rules.Rolling, true},
	} {
		at := now.Add(step.at)
		if got := rules.PhaseAt(at, step.rolling, stored, window); got != step.phase {
			t.Errorf("at %s: phase %d, want %d", step.at, got, step.phase)
		}
		next := rules.NextWindow(at, step.rolling, stored)
		if writes := next != stored; writes != step.writes {
			t.Errorf("at %s: writes is %t, want %t", step.at, writes, step.writes)
		}
		stored = next
	}
}

func TestOnlyAnEnabledGuardHidesSurgePods(t *testing.T) {
	for _, tc := range []struct {
		mode           scalebridgev1.RolloutGuardMode
		rolling        bool
		observed, want int32
	}{
		{scalebridgev1.RolloutGuardEnabled, true, 11, 10},
		{scalebridgev1.RolloutGuardEnabled, true, 8, 8},
		{scalebridgev1.RolloutGuardEnabled, false, 11, 11},
		{scalebridgev1.RolloutGuardObserve, true, 11, 11},
		{scalebridgev1.RolloutGuardDisabled, true, 11, 11},
	} {
		if got := rules.ReportedReplicas(tc.mode, tc.rolling, 10, tc.observed); got != tc.want {
			t.Errorf("%+v: got %d", tc, got)
		}
	}
}

func TestOnlyLivePodsAreExtra(t *testing.T) {
	pods := readyPods(3)
	if !rules.HasExtraPods(pods, 2) || rules.HasExtraPods(pods, 3) {
		t.Error("3 pods are extra for 2 replicas, and for no more")
	}
	if shape(pods[0], terminating, 100); rules.HasExtraPods(pods, 2) {
		t.Error("a terminating pod counts as extra")
	}
}
