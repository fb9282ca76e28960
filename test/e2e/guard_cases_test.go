package e2e

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// guardWays start a workload that the guard protects, each in another way.
var guardWays = map[string]func(t *testing.T, replicas int) *guardApp{
	"ScaleTarget": func(t *testing.T, replicas int) *guardApp {
		return newGuardDeployment(t, newNamespace(t), replicas, "1").fronted()
	},
	"a labelled Deployment": func(t *testing.T, replicas int) *guardApp {
		return newGuardDeployment(t, guardLabelled(t, "enabled"), replicas, "1")
	},
	"a labelled StatefulSet": func(t *testing.T, replicas int) *guardApp {
		return newGuardStatefulSet(t, guardLabelled(t, "enabled"), replicas)
	},
	"a labelled kind without a right": func(t *testing.T, replicas int) *guardApp {
		return newGuardGadget(t, guardLabelled(t, "enabled"), replicas)
	},
}

// A guardCase is something that misleads the HPA, and then a real change of the load.
type guardCase struct {
	replicas int
	mislead  func(*guardApp)
	// fault is the range that the count reaches without the guard.
	fault [2]int32
	// told is part of the Event that the held write leaves.
	told string
	then func(*guardApp)
}

func (c guardCase) run(t *testing.T) {
	t.Parallel()
	t.Run("twin", func(t *testing.T) {
		t.Parallel()
		a := newGuardDeployment(t, newNamespace(t), c.replicas, "1")
		c.mislead(a)
		a.reaches(c.fault[0], c.fault[1])
	})
	for name, start := range guardWays {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, c.replicas)
			c.mislead(a)
			a.toldOn("HorizontalPodAutoscaler", "ScaleGuarded", c.told)
			a.stays(int32(c.replicas), 2)
			c.then(a)
		})
	}
}

// follow keeps a ReplicaSet at a percentage of the app's count, as an operator would, until stop is called.
func (a *guardApp) follow(name string, podLabels map[string]string, percent int32) (stop func()) {
	a.t.Helper()
	size := func() int32 {
		scale, err := a.scale()
		if err != nil {
			return -1
		}
		return (scale.Spec.Replicas*percent + 99) / 100
	}
	clustertest.Eventually(a.t, func() error { _, err := a.scale(); return err })
	sets := a.Client.Kube.AppsV1().ReplicaSets(a.Name)
	set, err := sets.Create(a.t.Context(), &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"stands-in": "true"}},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(size()), Selector: &metav1.LabelSelector{MatchLabels: podLabels}, Template: guardPodTemplate(a.t, podLabels),
		},
	}, metav1.CreateOptions{})
	clustertest.Must(a.t, err)
	ctx, cancel := context.WithCancel(a.t.Context())
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if n := size(); n >= 0 && n != *set.Spec.Replicas {
			if resized, err := sets.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, n), metav1.PatchOptions{}); err == nil {
				set = resized
			}
		}
	}, 500*time.Millisecond)
	return func() {
		cancel()
		clustertest.Must(a.t, sets.Delete(a.t.Context(), name, metav1.DeleteOptions{}))
	}
}

// surge runs ready pods of a second revision, which only their owner and the label "next" tell from the first.
func (a *guardApp) surge(percent int32) (end func()) {
	a.t.Helper()
	first := a.Pods("app=web")
	podLabels := maps.Clone(first[0].Labels)
	podLabels["next"] = "true"
	return a.follow("next", podLabels, percent)
}

func guardMemoryAt(percent int) string {
	return fmt.Sprintf(`{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: %d}}}`, percent)
}

func TestGuardHoldsCPUWithAnIdleCost(t *testing.T) {
	guardCase{
		replicas: 4, fault: [2]int32{14, 20}, told: "asked for 7, kept 4",
		mislead: func(a *guardApp) {
			a.autoscale(guardHPA{metrics: []string{guardCPU}}, metrics.Load{MilliCPUEach: 300, MilliCPU: 720}).surge(100)
		},
		then: func(a *guardApp) {
			a.loadBetweenPolls(metrics.Load{MilliCPUEach: 300, MilliCPU: 2400})
			a.reaches(8, 12)
		},
	}.run(t)
}

func TestGuardHoldsAPodsMetricThatIsTheSameInEveryPod(t *testing.T) {
	const sessions = `{type: Pods, pods: {metric: {name: sessions}, target: {type: AverageValue, averageValue: "20"}}}`
	guardCase{
		replicas: 4, fault: [2]int32{8, 20}, told: "asked for 6, kept 4",
		mislead: func(a *guardApp) {
			a.autoscale(guardHPA{maxReplicas: 9, metrics: []string{sessions}}, metrics.Load{PodsEach: map[string]float64{"sessions": 17}}).surge(50)
		},
		then: func(a *guardApp) {
			a.loadBetweenPolls(metrics.Load{Pods: map[string]float64{"sessions": 160}})
			a.reaches(8, 8)
		},
	}.run(t)
}

func TestGuardHoldsARolloutUnderALabelThatItDoesNotKnow(t *testing.T) {
	guardCase{
		replicas: 3, fault: [2]int32{8, 20}, told: "asked for 5, kept 3",
		mislead: func(a *guardApp) { a.autoscale(guardHPA{maxReplicas: 8}, guardLoad(3, 60)).surge(100) },
		then: func(a *guardApp) {
			a.SetLoad(guardLoad(16, 60))
			a.reaches(8, 8)
		},
	}.run(t)
}

func TestGuardHoldsAlthoughASecondMetricHasNoValues(t *testing.T) {
	const absent = `{type: External, external: {metric: {name: absent}, target: {type: Value, value: "1"}}}`
	guardCase{
		replicas: 4, fault: [2]int32{8, 20}, told: "asked for 6, kept 4",
		mislead: func(a *guardApp) {
			a.surge(50)
			a.autoscale(guardHPA{maxReplicas: 8, metrics: []string{guardMemoryAt(75), absent}}, guardLoad(0, 64))
		},
		then: func(a *guardApp) {
			a.SetLoad(guardLoad(0, 150))
			a.reaches(8, 8)
		},
	}.run(t)
}

func TestGuardIgnoresAPodThatWarmsUp(t *testing.T) {
	steady := metrics.Load{MilliCPU: 1350}
	guardCase{
		replicas: 3, fault: [2]int32{6, 6}, told: "asked for 6, kept 3: 3 pods serve 3 replicas during a warm-up",
		mislead: func(a *guardApp) {
			a.autoscale(guardHPA{metrics: []string{guardCPU}}, steady)
			a.patch(guardFrontOf("v1", "Pod"), a.Pods("app=web")[0].Name, `{"metadata": {"labels": {"burns": "true"}, "annotations": {"scalebridge.dev/warmup": "1h"}}}`)
			a.SetLoad(steady, metrics.Load{Selector: map[string]string{"burns": "true"}, MilliCPUEach: 1500})
		},
		then: func(a *guardApp) {
			// The HPA goes on asking for its peak.
			a.SetLoad(steady)
			a.Kubectl("annotate", "pods", "--selector=burns", "scalebridge.dev/warmup-")
			a.stays(3, 3)
			a.SetLoad(guardLoad(6, 0))
			a.reaches(6, 6)
		},
	}.run(t)
}

func TestGuardHoldsADecreaseThatAPendingPodCauses(t *testing.T) {
	guardCase{
		replicas: 7, fault: [2]int32{1, 6}, told: "asked for 6, kept 7",
		mislead: func(a *guardApp) {
			a.autoscale(guardHPA{metrics: []string{guardMemory}}, guardLoad(0, 75))
			running := a.Pods("app=web")
			a.Cluster.Kubelet.SetRule(a.Name, func(pod *corev1.Pod) kubelet.Behavior {
				if pod.Status.Phase == corev1.PodRunning {
					return kubelet.Ready
				}
				return kubelet.Held
			})
			a.Kubectl("delete", "pod", running[0].Name, "--wait=false")
		},
		then: func(a *guardApp) {
			a.SetLoad(guardLoad(0, 40))
			a.reaches(1, 4)
		},
	}.run(t)
}

func TestGuardHoldsAWriteUntilSlowMetricsSettleIt(t *testing.T) {
	guardCase{
		replicas: 4, fault: [2]int32{8, 20}, told: "asked for 6, kept 4",
		mislead: func(a *guardApp) {
			a.Cluster.Metrics.SetFault(a.Name, metrics.Fault{User: cluster.ServerUser, Delay: 2 * time.Second})
			a.autoscale(guardHPA{maxReplicas: 8}, guardLoad(4, 60)).surge(100)
		},
		then: func(a *guardApp) {
			a.SetLoad(guardLoad(16, 60))
			a.reaches(8, 8)
		},
	}.run(t)
}

func TestGuardPaysWhatItHeldAlthoughTheHPAIsSilent(t *testing.T) {
	guardCase{
		replicas: 4, fault: [2]int32{7, 20}, told: "asked for 7, kept 4",
		mislead: func(a *guardApp) {
			a.surge(100)
			a.WaitForReadyPods("app=web", 8)
			a.autoscale(guardHPA{maxReplicas: 7, metrics: []string{guardCPU}, behavior: "{}"}, metrics.Load{MilliCPUEach: 400})
		},
		then: func(a *guardApp) {
			// The mean is on target, with the canary at 1.5 times.
			a.SetLoad(metrics.Load{MilliCPU: 4000, WeightLabel: "next", Weights: map[string]float64{"": 1, "true": 3}})
			if a.front == guardGadget {
				a.toldOn("HorizontalPodAutoscaler", "ReleaseFailed", `resources: ["gadgets/scale"], verbs: [get, update]`)
				// The HPA's next write is for 6.
				a.SetLoad(metrics.Load{MilliCPU: 2800, WeightLabel: "next", Weights: map[string]float64{"true": 1}})
			}
			a.reaches(6, 6)
		},
	}.run(t)
}

func TestGuardServesLoadThatComesWhenTheScaleUpPolicyIsSpent(t *testing.T) {
	guardCase{
		replicas: 6, fault: [2]int32{10, 10}, told: "asked for 10, kept 6",
		mislead: func(a *guardApp) {
			a.surge(100)
			a.WaitForReadyPods("app=web", 12)
			a.autoscale(guardHPA{behavior: "{scaleUp: {policies: [{type: Pods, value: 4, periodSeconds: 1800}]}}"}, guardLoad(6, 70))
		},
		then: func(a *guardApp) {
			a.SetLoad(guardLoad(20, 70))
			if a.front == guardGadget {
				a.toldOn("HorizontalPodAutoscaler", "ReleaseFailed", "from 6 to 10")
				return
			}
			a.reaches(10, 10)
		},
	}.run(t)
}

func TestGuardKeepsTheScaleDownPolicyThatHeldWritesHaveWidened(t *testing.T) {
	t.Parallel()
	for name, start := range guardWays {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, 10)
			end := a.autoscale(guardHPA{behavior: "{scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 1800}]}}"}, guardLoad(10, 70)).surge(50)
			a.toldOn("HorizontalPodAutoscaler", "ScaleGuarded", "kept 10")
			a.stays(10, 2)
			end()
			a.SetLoad(guardLoad(3, 20))
			a.toldOn("HorizontalPodAutoscaler", "ScaleGuarded", "scaleDown policies allow no fewer than 9")
			a.reaches(9, 9)
			// That outlasts the window.
			a.stays(9, 3+int(cluster.GuardWindow/cluster.DefaultHPAPeriod))
		})
	}
}

func TestGuardLetsKEDAPutAWorkloadToSleepAndWakeIt(t *testing.T) {
	t.Parallel()
	for name, start := range guardWays {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, 3)
			a.autoscale(guardHPA{}, guardLoad(3, 60)).surge(100)
			a.toldOn("HorizontalPodAutoscaler", "ScaleGuarded", "kept 3")
			keda, err := a.Cluster.User("system:serviceaccount:keda:keda-operator", "system:masters")
			clustertest.Must(t, err)
			a.Cluster.Metrics.SetFault(a.Name, metrics.Fault{Down: true})
			for _, count := range []int32{0, 2} {
				if stored := a.askAs(keda, count); stored != count {
					t.Errorf("KEDA asked for %d, and got %d", count, stored)
				}
			}
		})
	}
}

// A mapping counts the pods that are not terminating, and the HPA copies that count into the spec.
func TestGuardHoldsAStatefulSetWhosePodIsSlowToTerminate(t *testing.T) {
	t.Parallel()
	const queue = `{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "10"}}}`
	for _, mode := range []string{"Enabled", "Disabled"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			a := newGuardStatefulSet(t, newNamespace(t), 12).fronted("rolloutGuard: "+mode, `mapping: {selector: '"app=web"'}`)
			a.autoscale(guardHPA{metrics: []string{queue}}, metrics.Load{External: map[string]float64{"queue": 120}})
			a.patch(guardFrontOf("v1", "Pod"), "web-3", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
			defer a.patch(guardFrontOf("v1", "Pod"), "web-3", `{"metadata": {"finalizers": null}}`)
			a.Kubectl("delete", "pod", "web-3", "--wait=false")
			if mode == "Disabled" {
				if changes := a.changes(1); changes[0] != "12 to 11 Requested" {
					t.Errorf("the history is %q", changes)
				}
				return
			}
			a.guarding(metav1.ConditionTrue, "asked for 11, kept 12")
			a.neverChanged()
			a.SetLoad(metrics.Load{External: map[string]float64{"queue": 60}})
			a.reaches(6, 6)
		})
	}
}
