package rules_test

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestARaiseServesTheHotRevisionAndNothingElse(t *testing.T) {
	hot := measured{cpu50, split(10, 26, 10, 74)}
	for name, c := range map[string]struct {
		write   rules.Write
		metric  measured
		edit    edit
		want    int32
		confirm time.Duration
	}{
		"a hot canary":                 {write: canary(10, 10, 0), metric: hot, want: 15},
		"old pods beside unready ones": {write: canary(10, 5, 0), metric: measured{cpu50, each(10, 70)}, want: 14, edit: onPods(10, in(pending))},
		"within the tolerance":         {write: canary(10, 10, 0), metric: measured{cpu50, split(10, 26, 10, 54)}, want: 10},
		"one revision":                 {write: midRollout(10, 20, 0), metric: hot, want: 10},
		"memory":                       {write: canary(10, 10, 0), metric: measured{memory85, split(10, 40, 10, 130)}, want: 10},
		"one pod that spins":           {write: canary(10, 1, 0), metric: measured{cpu50, split(10, 40, 1, 200)}, want: 12},
		"the HPA's maximum": {write: canary(10, 10, 0), metric: hot, want: 13,
			edit: func(_ *rules.Write, e *hpametrics.Evidence) { e.HPA.Spec.MaxReplicas = 13 }},
		"samples from before a pod was ready": {write: canary(10, 10, 0), metric: hot, want: 15, confirm: time.Minute, edit: onPods(19, readySince(time.Second))},
		"the HPA's stabilization": {write: canary(10, 10, 0), metric: hot, want: 15, confirm: 2 * time.Minute, edit: func(_ *rules.Write, e *hpametrics.Evidence) {
			e.HPA.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(120))}}
		}},
	} {
		e := evidence(c.metric)
		if c.edit != nil {
			c.edit(&c.write, &e)
		}
		if got := rules.RaiseOf(c.write.Workload, e); got.Replicas != c.want || got.Confirm != c.confirm {
			t.Errorf("%s: got %+v, want %d after %s", name, got, c.want, c.confirm)
		}
	}
}

func TestTheMostSpecificAnnotationSaysWhetherToRaise(t *testing.T) {
	on, off := map[string]string{scalebridgev1.GuardRaisesAnnotation: "enabled"}, map[string]string{scalebridgev1.GuardRaisesAnnotation: "disabled"}
	if rules.MayRaise(nil, nil) || !rules.MayRaise(nil, on) || rules.MayRaise(off, on) || !rules.MayRaise(on, off) {
		t.Error("it does not")
	}
}
