package hold

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/hold/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
	holdsfake "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/fake"
)

var deployment = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}

// shop is the leader's Holds and reconciler, beside the Deployment web of 2 and its HPA. It lives in a synctest bubble.
type shop struct {
	*Holds
	t     *testing.T
	host  *fake.Clientset
	holds *holdsfake.Clientset

	mu       sync.Mutex
	replicas int32
	reads    int
	raised   []time.Time
	unsent   bool
}

func (s *shop) Get(_ context.Context, kind schema.GroupVersionKind, name cache.ObjectName) (*subject.Subject, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads++
	return subject.OfScale(kind, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Spec:       autoscalingv1.ScaleSpec{Replicas: s.replicas}, Status: autoscalingv1.ScaleStatus{Selector: "app=web"},
	}), nil
}

func (s *shop) Rescale(_ context.Context, seen *subject.Subject, to int32, _ string) (int32, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seen.Replicas != s.replicas {
		return 0, false, nil
	}
	s.replicas, s.raised = to, append(s.raised, time.Now())
	return to, true, nil
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// change runs a function between two quiet moments.
func (s *shop) change(f func()) {
	synctest.Wait()
	s.mu.Lock()
	f()
	s.mu.Unlock()
	synctest.Wait()
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, replicas: 2, holds: holdsfake.NewSimpleClientset(), host: fake.NewClientset(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			MaxReplicas: 20, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
		},
	})}
	factory, reconciler := informers.NewSharedInformerFactory(s.host, 0), pipeline.NewReconciler(s)
	config := Config{
		Host: s.holds, HPAs: factory.Autoscaling().V2().HorizontalPodAutoscalers(), Scales: s, DefaultWindow: 5 * time.Minute, Enqueue: reconciler.Enqueue,
		IsSent: func(context.Context, schema.GroupVersionKind, cache.ObjectName) bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return !s.unsent
		},
	}
	var errs [3]error
	config.Pods, errs[0] = pods.NewCache(factory.Core().V1().Pods())
	config.Autoscalers, errs[1] = autoscalers.NewIndex(config.HPAs, nil)
	config.Events = events.NewReporter(&record.FakeRecorder{}, config.Autoscalers)
	s.Holds, errs[2] = New(config)
	s.must(errors.Join(errs[:]...))
	ctx := t.Context()
	factory.Start(ctx.Done())
	go s.Run(ctx)
	go reconciler.Run(ctx, pipeline.Pipeline{Steps: []pipeline.Step{s.Holds}})
	go s.Lead(ctx)
	t.Cleanup(func() { time.Sleep(time.Minute) })
	s.poll(1)
	return s
}

func (s *shop) editHPA(edit func(*autoscalingv2.HorizontalPodAutoscaler)) {
	hpas := s.host.AutoscalingV2().HorizontalPodAutoscalers("shop")
	hpa, err := hpas.Get(s.t.Context(), "web", metav1.GetOptions{})
	s.must(err)
	s.change(func() { edit(hpa) })
	_, err = hpas.Update(s.t.Context(), hpa, metav1.UpdateOptions{})
	s.must(err)
	synctest.Wait()
}

// poll has the HPA copy the count into its status, every 15 seconds.
func (s *shop) poll(times int) {
	for range times {
		time.Sleep(15 * time.Second)
		s.editHPA(func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
			hpa.Status.CurrentReplicas, hpa.Status.LastScaleTime = s.replicas, new(metav1.Now())
			hpa.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale, Status: corev1.ConditionTrue}}
		})
	}
}

func (s *shop) holdAt(replicas int32) {
	_, err := s.holds.PolicyV1().ScaleHolds("shop").Create(s.t.Context(), &policyv1.ScaleHold{
		ObjectMeta: metav1.ObjectMeta{Name: "sale"},
		Spec:       policyv1.ScaleHoldSpec{MinReplicas: &replicas, TargetRef: &policyv1.WorkloadReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}},
	}, metav1.CreateOptions{})
	s.must(err)
	synctest.Wait()
}

func (s *shop) expect(replicas int32, reason, text string) {
	s.t.Helper()
	synctest.Wait()
	hold, err := s.holds.Tracker().Get(policyv1.SchemeGroupVersion.WithResource("scaleholds"), "shop", "sale")
	s.must(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := rules.ConditionOf(hold.(*policyv1.ScaleHold)); s.replicas != replicas || c.Reason != reason || !strings.Contains(c.Message, text) {
		s.t.Fatalf("the count is %d and the condition %+v, want %d and %s with %q", s.replicas, c, replicas, reason, text)
	}
}

func TestAHoldMakesNoRequestWhileNothingChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.holdAt(9)
		s.expect(9, policyv1.ReasonHolding, "")
		s.holds.ClearActions()
		s.poll(40)
		s.change(func() {
			if s.reads != 1 || len(s.raised) != 1 || len(s.holds.Actions()) > 0 {
				t.Errorf("ten minutes took %d reads, %d raises and %v", s.reads, len(s.raised), s.holds.Actions())
			}
		})
	})
}

func TestACountThatIsPutBackBetweenTwoPollsIsRaisedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.holdAt(9)
		// The HPA's status says 2 before and after.
		s.change(func() { s.replicas = 2 })
		s.poll(2)
		s.expect(9, policyv1.ReasonHolding, "")
	})
}

func TestAHoldIsNotActiveBeforeARaiseThatMetAnotherCountIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.holdAt(1)
		s.change(func() { s.replicas = 4 })
		_, err := s.holds.PolicyV1().ScaleHolds("shop").Patch(t.Context(), "sale", types.MergePatchType, []byte(`{"spec": {"minReplicas": 9}}`), metav1.PatchOptions{})
		s.must(err)
		s.expect(4, policyv1.ReasonHolding, "at least 1")
		time.Sleep(retryPause)
		s.expect(9, policyv1.ReasonHolding, "at least 9")
	})
}

func TestAFloorDoesNotFightForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.holdAt(9)
		for range 40 {
			s.poll(1)
			s.change(func() { s.replicas = 2 })
			s.poll(1)
		}
		s.expect(2, policyv1.ReasonScaleFailed, "keep-count")
		s.change(func() {
			if len(s.raised) > maxUndone+4 {
				t.Errorf("20 minutes had the raises %v", s.raised)
			}
		})
		s.poll(21)
		s.expect(9, policyv1.ReasonHolding, "")
	})
}

func TestNothingIsRaisedThatTheHPAWouldLowerUnseen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.change(func() { s.unsent = true })
		s.holdAt(9)
		s.expect(2, "", "")
		s.poll(1)
		s.expect(2, policyv1.ReasonNoWebhook, "")
		s.change(func() { s.unsent = false })
		s.poll(1)
		s.expect(9, policyv1.ReasonHolding, "")
	})
}

func TestThePauseOfKEDAWinsWhileItsHPAIsStillThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.editHPA(func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
			s.replicas, hpa.OwnerReferences = 0, []metav1.OwnerReference{{APIVersion: "keda.sh/v1alpha1", Kind: "ScaledObject", Name: "web"}}
		})
		s.holdAt(9)
		s.expect(9, policyv1.ReasonHolding, "")
		sleep := func() int32 {
			web, _ := s.Get(t.Context(), deployment, cache.NewObjectName("shop", "web"))
			return s.Decide(t.Context(), pipeline.Write{Subject: web}, 0).Replicas
		}
		before := sleep()
		s.editHPA(func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
			hpa.Annotations = map[string]string{"autoscaling.keda.sh/paused-replicas": "0"}
		})
		if got := []int32{before, sleep()}; !slices.Equal(got, []int32{9, 0}) {
			t.Errorf("a write of 0 before and in the pause stores %v", got)
		}
		s.change(func() { s.replicas = 0 })
		s.poll(2)
		s.expect(0, policyv1.ReasonNoAutoscaler, "")
	})
}

func TestADeletedHoldLeavesNothingInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.holdAt(9)
		s.must(s.holds.PolicyV1().ScaleHolds("shop").Delete(t.Context(), "sale", metav1.DeleteOptions{}))
		synctest.Wait()
		if left := len(s.counts.readings) + len(s.raises) + len(s.unsentSince); left > 0 {
			t.Errorf("%d entries are left", left)
		}
	})
}
