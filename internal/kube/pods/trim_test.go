package pods

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTrimmingKeepsWhatIsReadAndNoMore(t *testing.T) {
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: {}}}
	want := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: map[string]string{"app": "web"}, Annotations: map[string]string{corev1.PodDeletionCost: "7", "scalebridge.dev/busy": "true"}},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "web", Resources: requests}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{ready}},
	}
	pod := want.DeepCopy()
	pod.Annotations["big"] = "value"
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD"}}
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodScheduled})
	got, err := newTrimmer().trim(pod)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyPodsThatAreAlikeShareMemory(t *testing.T) {
	trimmer := newTrimmer()
	trimmed := func(app, cpu string) *corev1.Pod {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
			}}},
		}
		got, err := trimmer.trim(pod.DeepCopy())
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(pod, got); diff != "" {
			t.Errorf("a pod of %s with %s of CPU took on another's values:\n%s", app, cpu, diff)
		}
		return got.(*corev1.Pod)
	}
	first := trimmed("web", "1")
	trimmed("web", "2")
	trimmed("db", "1")
	if twin := trimmed("web", "1"); &twin.Spec.Containers[0] != &first.Spec.Containers[0] {
		t.Error("two pods of one workload each have containers of their own")
	}
}
