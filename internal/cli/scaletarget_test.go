package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/fake"
)

func TestAdoptPrintsTheChartValueForAKindThatTheServerMayNotReadOrWrite(t *testing.T) {
	const grant = `--set 'targets.caches\.example\.com=Patch'`
	for name, tc := range map[string]struct {
		scaleErr error
		reason   string
		fails    bool
	}{
		"no right":       {apierrors.NewServiceUnavailable(grant), "", true},
		"only to read":   {nil, "MissingPermission", true},
		"all rights":     {nil, "Available", false},
		"no verdict yet": {nil, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				target := &scalebridgev1.ScaleTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c"}, Spec: scalebridgev1.ScaleTargetSpec{Component: "a"}}
				if tc.reason != "" {
					target.Status.Conditions = []metav1.Condition{{Type: scalebridgev1.ConditionReady, Reason: tc.reason, Message: grant}}
				}
				bridge := fake.NewSimpleClientset(target)
				bridge.PrependReactor("get", "scaletargets", func(action clienttesting.Action) (bool, runtime.Object, error) {
					return action.GetSubresource() == "scale", &autoscalingv1.Scale{}, tc.scaleErr
				})
				_, err := (&clients{bridge: bridge}).awaitScale(t.Context(), target, 30*time.Second)
				if (err != nil) != tc.fails || tc.fails && !strings.Contains(err.Error(), grant) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
