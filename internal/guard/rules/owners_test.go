package rules_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

func named(group, kind, name string) []subject.Workload {
	return []subject.Workload{{GroupKind: schema.GroupKind{Group: group, Kind: kind}, Name: name}}
}

func control(pod *corev1.Pod, apiVersion, kind, name, hash string) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
	pod.Labels = map[string]string{"pod-template-hash": hash}
}

func TestAnotherWorkloadsPodIsNoRevision(t *testing.T) {
	web, gadget := named("apps", "Deployment", "web"), named("example.com", "Gadget", "g")
	for name, c := range map[string]struct {
		workloads, unownedRunners     []subject.Workload
		apiVersion, kind, owner, hash string
		want                          rules.Shape
	}{
		"its own next revision":                  {web, nil, "apps/v1", "ReplicaSet", "web-b", "b", rules.Mixed},
		"a second Deployment":                    {web, nil, "apps/v1", "ReplicaSet", "web-worker-b", "b", rules.Regular},
		"a Job":                                  {web, nil, "batch/v1", "Job", "web", "", rules.Regular},
		"a StatefulSet of the same name":         {web, nil, "apps/v1", "StatefulSet", "web", "", rules.Regular},
		"a DaemonSet":                            {web, nil, "apps/v1", "DaemonSet", "logs", "", rules.Regular},
		"a ReplicaSet of nobody's":               {web, nil, "apps/v1", "ReplicaSet", "next", "a", rules.Mixed},
		"a Job kind of another group":            {web, nil, "example.com/v1", "Job", "next", "", rules.Mixed},
		"a Deployment that an operator may own":  {gadget, nil, "apps/v1", "ReplicaSet", "next-b", "b", rules.Mixed},
		"a Deployment that no operator owns":     {gadget, named("apps", "Deployment", "next"), "apps/v1", "ReplicaSet", "next-b", "b", rules.Regular},
		"the target of a group's member":         {append(named("scalebridge.dev", "ScaleTarget", "t"), web...), named("apps", "Deployment", "next"), "apps/v1", "ReplicaSet", "next-b", "b", rules.Mixed},
		"a Job beside the pods of an operator's": {gadget, nil, "batch/v1", "Job", "backup", "", rules.Regular},
	} {
		w := midRollout(4, 5, 8).Workload
		w.Observed, w.Workloads, w.UnownedRunners = 4, c.workloads, c.unownedRunners
		for _, pod := range w.Pods {
			control(pod, "apps/v1", "ReplicaSet", "web-a", "a")
		}
		control(w.Pods[4], c.apiVersion, c.kind, c.owner, c.hash)
		if got := w.Shape(); got != c.want {
			t.Errorf("%s: the shape is %d, want %d", name, got, c.want)
		}
	}
}

func TestInARolloutAnotherWorkloadsPodWeighsAsInTheHPAsSum(t *testing.T) {
	w := canary(8, 3, 2)
	w.Observed, w.Workloads = 10, named("apps", "Deployment", "web")
	control(w.Pods[10], "batch/v1", "Job", "backup", "")
	// The replicas carry 0.8 of a pod's target, and the Job's pod 2.
	if d := rules.Decide(w, evidence(measured{cpu50, split(10, 5, 1, 100)})); d.Replicas != 3 {
		t.Errorf("stored %d, want 3 (%s)", d.Replicas, d.Reason)
	}
}
