package subject_test

import (
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestAVersionIsGoodOnlyIfItHadThePresentCount(t *testing.T) {
	stored := &subject.Subject{Version: "100", CountChangedAfter: "90"}
	for version, want := range map[string]bool{"100": true, "91": true, "90": false, "9": false, "101": false, "950": false, "uid.3": false, "": false} {
		if got := stored.UnchangedSince(version); got != want {
			t.Errorf("version %q: got %t, want %t", version, got, want)
		}
	}
	if opaque := (&subject.Subject{Version: "100"}); opaque.UnchangedSince("99") || !opaque.UnchangedSince("100") {
		t.Error("without a record of the last change, only the present version is good")
	}
}

func TestEveryKindShowsItsCountItsBoundsAndTheGuardsState(t *testing.T) {
	object, three, five := metav1.ObjectMeta{Namespace: "shop", Name: "web"}, new(int32(3)), new(int32(5))
	guarding := []metav1.Condition{{Type: "Ready"}, {Type: "Guarding", Reason: "Holding"}}

	config := &appsv1.DeploymentConfig{ObjectMeta: object}
	config.Spec.Replicas, config.Spec.MaxReplicas, config.Spec.RolloutGuard = three, five, "Observe"
	config.Status.Conditions = []appsv1.DeploymentCondition{{Type: "Available"}, {Type: "Guarding", Reason: "Holding"}}
	target := &scalebridgev1.ScaleTarget{ObjectMeta: object}
	target.Status.DesiredReplicas, target.Spec.MaxReplicas, target.Spec.RolloutGuard, target.Status.Conditions = three, five, "Observe", guarding
	group := &scalebridgev1.ScaleGroup{ObjectMeta: object}
	group.Spec.Replicas, group.Spec.MaxReplicas, group.Spec.RolloutGuard, group.Status.Conditions = three, five, "Observe", guarding
	group.Status.DesiredReplicas = five
	observer := group.DeepCopy()
	observer.Spec.Replicas, observer.Status.DesiredReplicas = nil, three

	for _, obj := range []runtime.Object{config, target, group, observer} {
		s := subject.Of(obj)
		if s.Replicas != 3 || s.Limits.Max.Replicas != 5 || s.Rollout.Mode != "Observe" || s.Rollout.Condition.Reason != "Holding" || s.Target().ObjectName.String() != "shop/web" {
			t.Errorf("%T: got %+v", obj, s)
		}
	}
	if s := subject.Of(&corev1.Pod{}); s != nil {
		t.Errorf("a pod became %+v", s)
	}
}

func TestAnUnknownSelectorNeverSelectsEveryPod(t *testing.T) {
	for _, text := range []string{"", " ", "app in ("} {
		if s := subject.OfScale(subject.ScaleTarget, &autoscalingv1.Scale{Status: autoscalingv1.ScaleStatus{Selector: text}}); s.Selector != nil {
			t.Errorf("%q became the selector %q", text, s.Selector)
		}
	}
}

func TestOneMembersShortfallDoesNotHideAnothersSurge(t *testing.T) {
	member := func(desired, existing int32) scalebridgev1.GroupMemberStatus {
		return scalebridgev1.GroupMemberStatus{DesiredReplicas: &desired, Replicas: &existing}
	}
	for want, members := range map[bool][]scalebridgev1.GroupMemberStatus{
		true:  {member(2, 3), member(4, 1)},
		false: {member(2, 2), member(4, 1), {}},
	} {
		if got := subject.Of(&scalebridgev1.ScaleGroup{Status: scalebridgev1.ScaleGroupStatus{Members: members}}).Rollout.Surging; got != want {
			t.Errorf("surging is %t, want %t", got, want)
		}
	}
}
