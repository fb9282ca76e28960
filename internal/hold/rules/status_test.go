package rules

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

func running(replicas int32) Count { return Count{Known: true, Replicas: replicas} }

func healthy() Facts {
	return Facts{
		Now: noon, HPAs: []*autoscalingv2.HorizontalPodAutoscaler{{}}, Scaling: Scaling{MaxReplicas: 20, Window: time.Minute},
		Target: running(9), Followed: running(12), ReadySince: noon.Add(-time.Hour),
	}
}

func following(percent int32) *policyv1.ScaleHold {
	return holdOf(policyv1.ScaleHoldSpec{MinReplicasOf: &policyv1.FollowedWorkload{Percent: &percent}})
}

func inactive(reason string, since time.Duration) func(*Facts) {
	return func(f *Facts) {
		f.HPAs[0].Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{
			{Type: autoscalingv2.ScalingActive, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: *at(-since)},
		}
	}
}

func TestTheStatusSaysWhatAHoldDoesOrWhyNot(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "web", errors.New("add a rule"))
	fallback := func(fired int32) *policyv1.ScaleHold {
		hold := floor(9)
		hold.Spec.WhileMetricsMissingFor, hold.Status.MinReplicas = &metav1.Duration{Duration: 5 * time.Minute}, fired
		return hold
	}
	blind := inactive("FailedGetResourceMetric", time.Hour)
	wasFollowing := following(100)
	wasFollowing.Status.MinReplicas = 7
	for name, c := range map[string]struct {
		hold         *policyv1.ScaleHold
		change       func(*Facts)
		reason, text string
		floor        int32
		changesIn    time.Duration
	}{
		"a floor":              {floor(9), func(*Facts) {}, "Holding", "keeps at least 9", 9, 0},
		"above maxReplicas":    {floor(30), func(f *Facts) { f.Target = running(20) }, "Limited", "the HPA's maxReplicas", 20, 0},
		"above the target's":   {floor(12), func(f *Facts) { f.Ceiling = 9 }, "Limited", "own bounds", 9, 0},
		"ended":                {endedAgo(floor(9), 20*time.Second), func(*Facts) {}, "Ended", "until 2027-03-01T12:00:40Z", 0, 40 * time.Second},
		"about to end":         {endedAgo(floor(9), -time.Hour), func(*Facts) {}, "Holding", "", 9, time.Hour},
		"no target":            {floor(9), func(f *Facts) { f.Target, f.HPAs = Count{Missing: true, Err: errors.New("gone")}, nil }, "TargetNotFound", "gone", 0, 0},
		"no HPA":               {floor(9), func(f *Facts) { f.HPAs = nil }, "NoAutoscaler", "Deployment web", 0, 0},
		"no webhook":           {floor(9), func(f *Facts) { f.Unsent = true }, "NoWebhook", "webhook.enabled", 0, 0},
		"no right to raise":    {floor(12), func(f *Facts) { f.Target.Err = forbidden }, "Forbidden", "add a rule", 12, 0},
		"no need to raise":     {floor(9), func(f *Facts) { f.Target.Err = forbidden }, "Holding", "add a rule", 9, 0},
		"a freeze needs none":  {freeze(policyv1.FreezeAll), func(f *Facts) { f.Target.Err = forbidden }, "Holding", "freezes the count", 0, 0},
		"a raise that fails":   {floor(12), func(f *Facts) { f.RaiseErr = errors.New("denied") }, "ScaleFailed", "denied", 12, 0},
		"stopped":              {floor(9), func(f *Facts) { f.Target = running(0) }, "TargetStopped", "", 0, 0},
		"put to sleep":         {floor(9), func(f *Facts) { f.Target, f.HPAs[0].Spec.MinReplicas = running(0), new(int32(0)) }, "Holding", "", 9, 0},
		"a share, rounded up":  {following(30), func(*Facts) {}, "Holding", "", 4, 0},
		"of a stopped one":     {following(100), func(f *Facts) { f.Followed = running(0) }, "FollowedStopped", "", 0, 0},
		"of a missing one":     {following(100), func(f *Facts) { f.Followed = Count{Missing: true, Err: errors.New("gone")} }, "FollowedNotFound", "gone", 0, 0},
		"unknown is not 0":     {wasFollowing, func(f *Facts) { f.Followed = Count{Err: errors.New("timeout")} }, "ScaleFailed", "timeout", 7, 0},
		"with metrics":         {fallback(0), func(*Facts) {}, "NotTriggered", "", 0, 0},
		"without, for long":    {fallback(0), blind, "Holding", "", 9, 0},
		"without, since now":   {fallback(0), inactive("FailedGetExternalMetric", time.Minute), "NotTriggered", "begins at", 0, 4 * time.Minute},
		"for another reason":   {fallback(0), inactive("InvalidSelector", time.Hour), "NotTriggered", "", 0, 0},
		"just woken":           {fallback(0), func(f *Facts) { blind(f); f.ReadySince = noon }, "NotTriggered", "", 0, 5 * time.Minute},
		"with no ready pod":    {fallback(0), func(f *Facts) { blind(f); f.ReadySince = time.Time{} }, "NotTriggered", "no pod is ready", 0, 0},
		"once it has fired":    {fallback(9), func(f *Facts) { blind(f); f.ReadySince = time.Time{} }, "Holding", "", 9, 0},
		"until metrics return": {fallback(9), func(*Facts) {}, "NotTriggered", "scale-down window", 0, time.Minute},
	} {
		f := healthy()
		c.change(&f)
		hold := c.hold.DeepCopy()
		var changes time.Time
		hold.Status, changes = StatusOf(c.hold, f)
		got := ConditionOf(hold)
		if got.Reason != c.reason || !strings.Contains(got.Message, c.text) || hold.Status.MinReplicas != c.floor || IsActive(hold) != (c.reason == "Holding" || c.reason == "Limited") {
			t.Errorf("%s: got %+v", name, hold.Status)
		}
		if changes.IsZero() != (c.changesIn == 0) || c.changesIn != 0 && changes.Sub(noon) != c.changesIn {
			t.Errorf("%s: it changes at %s", name, changes)
		}
	}
}

func TestAnEditTakesEffectAtOnce(t *testing.T) {
	hold := floor(12)
	hold.Status, _ = StatusOf(hold, healthy())
	hold.Spec.MinReplicas, hold.Generation = new(int32(4)), 2
	hold.Status, _ = StatusOf(hold, healthy())
	if v := Judge([]*policyv1.ScaleHold{hold}, healthy().Scaling, 12, 2, noon); v.Replicas != 4 {
		t.Errorf("got %+v from the status %+v", v, hold.Status)
	}
}

// The model is the HPA's own: a count falls no further than to the highest wish within the window.
func TestAFloorThatFallsCountsAsTheHPAsOwnWish(t *testing.T) {
	random := rand.New(rand.NewPCG(27, 2))
	const step = 5 * time.Second
	for range 200 {
		hold, f := following(100), healthy()
		var wishes []int32
		for range 100 {
			if f.Now = f.Now.Add(step); random.IntN(4) == 0 {
				f.Followed = running(random.Int32N(20))
			}
			hold.Status, _ = StatusOf(hold, f)
			wishes = append(wishes, f.Followed.Replicas)
			var want int32
			for _, wish := range wishes[max(0, len(wishes)-1-int(f.Window/step)):] {
				want = max(want, wish)
			}
			if got := Judge([]*policyv1.ScaleHold{hold}, f.Scaling, 20, 0, f.Now).Replicas; got != want {
				t.Fatalf("after the floors %v, 20 falls to %d, want %d: %+v", wishes, got, want, hold.Status)
			}
		}
	}
}
