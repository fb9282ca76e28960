package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReadyPodsShareTheLoadByWeight(t *testing.T) {
	now := time.Now()
	pod := func(name, track string, phase corev1.PodPhase, ready corev1.ConditionStatus, age time.Duration) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"track": track}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
			Status: corev1.PodStatus{
				Phase:      phase,
				StartTime:  &metav1.Time{Time: now.Add(-age)},
				Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}},
			},
		}
	}
	pods := []*corev1.Pod{
		pod("a", "stable", corev1.PodRunning, corev1.ConditionTrue, time.Hour),
		pod("b", "stable", corev1.PodRunning, corev1.ConditionTrue, time.Hour),
		pod("new", "canary", corev1.PodRunning, corev1.ConditionTrue, time.Second),
		pod("unready", "broken", corev1.PodRunning, corev1.ConditionFalse, time.Hour),
		pod("pending", "canary", corev1.PodPending, corev1.ConditionFalse, 0),
	}
	for name, tc := range map[string]struct {
		load Load
		want map[string]string
	}{
		"evenly, and never rounded up": {
			Load{MilliCPU: 1000, MemoryBytes: 7},
			map[string]string{"a": "333m 7", "b": "333m 7", "new": "333m 7", "unready": "0 7"},
		},
		"by weight, without the track that has no ready pod": {
			Load{MilliCPU: 1000, WeightLabel: "track", Weights: map[string]float64{"stable": 20, "canary": 80, "broken": 100}},
			map[string]string{"a": "100m 0", "b": "100m 0", "new": "800m 0", "unready": "0 0"},
		},
		"with a pod that serves before it reports": {
			Load{MilliCPU: 900, Late: time.Minute},
			map[string]string{"a": "300m 0", "b": "300m 0", "unready": "0 0"},
		},
		"among the selected pods only": {
			Load{MilliCPU: 900, Selector: map[string]string{"track": "stable"}},
			map[string]string{"a": "450m 0", "b": "450m 0"},
		},
	} {
		got := map[string]string{}
		for pod, s := range samples([]Load{tc.load}, pods, now) {
			cpu := milli(s.milliCPU["app"])
			got[pod] = fmt.Sprint(cpu.String(), " ", s.memoryBytes["app"])
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
