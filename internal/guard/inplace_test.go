package guard

import (
	"errors"
	"strconv"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestAWriteInPlaceIsAnsweredAtOnceAndSettledByTheMetrics(t *testing.T) {
	for name, c := range map[string]struct {
		label          string
		memory         int64
		delay          time.Duration
		answer, stored int32
		event          string
	}{
		"extra pods explain it":      {"enabled", 45, 0, 4, 4, "ScaleGuarded asked for 8, kept 4"},
		"load explains it":           {"enabled", 100, time.Second / 2, 4, 8, "ScaleReleased"},
		"load explains a part":       {"enabled", 75, 20 * time.Second, 4, 6, "granted 6"},
		"the label only observes":    {"observe", 45, 0, 8, 8, "GuardWouldHold"},
		"the label has no such mode": {"true", 45, 0, 8, 8, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inShop(t, c.label, func(s *shop) {
				s.set(func() { s.memory, s.delay = c.memory, c.delay })
				s.write(8, c.answer)
				s.after(c.delay+time.Second/10, c.stored, c.event)
			})
		})
	}
}

func TestTheRetryOfALostWriteFindsTheMetricsThere(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.set(func() { s.memory = 100 })
		for range 100 {
			s.decide(8)
		}
		s.after(time.Second, 4)
		if s.reads != 1 || len(s.records()) > 0 {
			t.Errorf("100 writes that were never stored caused %d reads and the records %v", s.reads, s.records())
		}
		s.write(8, 8)
	})
}

func TestWithoutTheRightToScaleTheHPAsNextWriteIsGranted(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.set(func() { s.memory, s.rescaleErr = 100, errors.New("forbidden") })
		s.write(7, 4)
		s.after(15*time.Second, 4, "ReleaseFailed")
		// It asks for less by now, and still gets what it is owed.
		s.write(6, 7)
	})
}

func TestOldMetricsJustifyNothing(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.set(func() { s.memory = 100 })
		s.decide(8)
		s.pass(snapshotLifetime + time.Second)
		s.set(func() { s.memory = 45 })
		s.write(8, 4)
	})
}

func TestWritesGoThroughOnceTheMetricsAreOverdue(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.set(func() { s.memory = 0 })
		s.write(6, 4)
		s.after(metricsTimeout-time.Second, 4)
		s.write(6, 4)
		s.pass(2 * time.Second)
		s.write(6, 6)
		s.after(0, 6, "GuardSkipped")
	})
}

func TestADebtIsPaidAlthoughTheHPAIsSilent(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.write(7, 4)
		s.after(time.Minute, 4, "ScaleGuarded")
		s.set(func() { s.memory = 200 })
		s.after(7*time.Second, 7, "ScaleReleased")
	})
}

func TestADebtIsPaidOnlyAsTheScaleUpPoliciesAllow(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		scaleUp := func(rules autoscalingv2.HPAScalingRules) {
			s.editHPA(func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
				hpa.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: &rules}
			})
		}
		s.write(7, 4)
		s.pass(time.Second)
		scaleUp(autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.DisabledPolicySelect)})
		s.set(func() { s.memory = 200 })
		s.after(time.Minute, 4, "scaleUp policies allow no more than 4")

		scaleUp(autoscalingv2.HPAScalingRules{Policies: []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 2, PeriodSeconds: 60}}})
		s.after(7*time.Second, 6, "ScaleReleased")
		// The HPA knows nothing of that correction, and believes its budget to be whole.
		s.polls(6, 8)
		s.write(8, 6)
		s.after(45*time.Second, 6)
		s.after(20*time.Second, 8)
	})
}

func TestKEDAsOwnWritesAreNotExamined(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.write(7, 4)
		for _, count := range []int32{3, 10} {
			if d := s.pipeline.Decide(t.Context(), pipeline.Write{Subject: s.subject(deployment), User: kedaUser, Requested: count, AtOnce: true}); d.Replicas != count {
				t.Errorf("KEDA asked for %d, and got %d: %q", count, d.Replicas, d.Warnings)
			}
		}
	})
}

func TestARecordLastsUntilItsWindowCloses(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.write(7, 4)
		s.pass(time.Minute)
		for i := range 4 {
			s.must(s.host.CoreV1().Pods("shop").Delete(t.Context(), strconv.Itoa(i), metav1.DeleteOptions{}))
		}
		s.pass(testWindow - time.Minute)
		s.write(7, 4)
		s.pass(time.Minute + 2*recheckPeriod)
		if records := s.records(); len(records) > 0 {
			t.Errorf("the records are %v", records)
		}
		s.write(7, 7)
	})
}

func TestAReviewOutlivesARecordThatWasJustDeleted(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.write(6, 4)
		s.pass(time.Second)
		// Both the deferred review and its decision meet the gap.
		refusals := 2
		s.host.PrependReactor("update", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) {
			refusals--
			return refusals >= 0, nil, apierrors.NewNotFound(corev1.Resource("configmaps"), "record")
		})
		s.write(9, 4)
		s.pass(time.Second)
		if records := s.records(); len(records) != 1 || parseRecord(&records[0]).Rollout.HeldReplicas != 9 {
			t.Errorf("the records are %v, want a debt of 9", records)
		}
	})
}

func TestAnExemptWorkloadGetsItsCountAndNoEvent(t *testing.T) {
	inShop(t, "enabled", func(s *shop) {
		s.metadata.PrependReactor("get", "deployments", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{scalebridgev1.GuardLabel: "disabled"}}}, nil
		})
		s.write(6, 4)
		if events := len(s.recorder.Events); events > 0 {
			t.Errorf("there are %d Events", events)
		}
		s.after(0, 6)
		s.write(9, 9)
	})
}
