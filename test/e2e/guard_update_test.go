package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// The metric that is named after this depends on which of the new pods had a sample at the first write.
const guardStalled = "asked for 10, kept 8: 12 pods serve 8 replicas during a rollout, and "

// newGuardStalled has 8 replicas behind a ScaleTarget, and 4 surge pods that never become ready.
func newGuardStalled(t *testing.T, ns *clustertest.Namespace, memory int64, fields ...string) *guardApp {
	t.Helper()
	a := newGuardDeployment(t, ns, 8, "50%").fronted(fields...).autoscale(guardHPA{}, guardLoad(8, memory)).stall()
	a.rolloutIs(true)
	return a
}

func TestGuardHoldsAStalledUpdateAndStillFollowsTheLoad(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]func(t *testing.T, mode string) *guardApp{
		"DeploymentConfig": newGuardConfig,
		"ScaleGroup":       newGuardGroup,
		"Deployment": func(t *testing.T, mode string) *guardApp {
			a := newGuardDeployment(t, newNamespace(t), 8, "50%")
			if mode == "Disabled" {
				return a
			}
			return a.fronted()
		},
	} {
		t.Run(kind+" twin", func(t *testing.T) {
			t.Parallel()
			start(t, "Disabled").autoscale(guardHPA{}, guardLoad(8, 70)).stall().reaches(20, 20)
		})
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			a := start(t, "Enabled").autoscale(guardHPA{}, guardLoad(8, 70)).stall()
			a.guarding(metav1.ConditionTrue, guardStalled)
			a.told("ScaleGuarded", guardStalled)
			a.stays(8, 3)

			a.loadBetweenPolls(guardLoad(14, 70))
			a.reaches(14, 14)
			a.told("ScaleGuarded", "kept 14")
			a.stays(14, 3)
			a.climbed(14)
		})
	}
}

func TestGuardGrantsLoadThatSurgePodsHideFromTheHPA(t *testing.T) {
	t.Parallel()
	a := newGuardStalled(t, newNamespace(t), 70)
	a.guarding(metav1.ConditionTrue, guardStalled)
	// The 8 ready pods are at 75%, but the mean of all 12 is on target.
	a.loadBetweenPolls(guardLoad(12, 70))
	// A path through 11 ends there, as the HPA's own would: 12/11 is within its tolerance.
	a.reaches(11, 12)
}

func TestGuardGrowsByTheRatioWhenMemoryIsReallyHigh(t *testing.T) {
	t.Parallel()
	// 110/85 of 8 replicas is 11, and of 12 pods 16.
	for mode, want := range map[string]string{"Enabled": "8 to 11 Guarded", "Disabled": "8 to 16 Requested"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			a := newGuardStalled(t, newNamespace(t), 50, "rolloutGuard: "+mode)
			a.running(12)
			a.stays(8, 1)
			a.SetLoad(guardLoad(8, 110))
			if changes := a.changes(2); strings.Replace(changes[0], "Released", "Guarded", 1) != want {
				t.Errorf("the history is %q, want it to begin with %q", changes, want)
			}
		})
	}
}

func (a *guardApp) running(want int) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		pods, err := a.Client.Kube.CoreV1().Pods(a.Name).List(a.t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
		if err == nil && len(pods.Items) != want {
			return fmt.Errorf("%d pods run in %s, want %d", len(pods.Items), a.Name, want)
		}
		return err
	})
}

func TestGuardPassesMinReplicasAPersonAndADecrease(t *testing.T) {
	t.Parallel()
	a := newGuardStalled(t, newNamespace(t), 70)
	a.guarding(metav1.ConditionTrue, guardStalled)

	hpas := guardFrontOf("autoscaling/v2", "HorizontalPodAutoscaler")
	a.patch(hpas, "web", `{"spec": {"minReplicas": 9}}`)
	a.reaches(9, 9)
	if stored := a.askAs(a.Client, 13); stored != 13 {
		t.Errorf("a person asked for 13 and got %d", stored)
	}
	a.patch(hpas, "web", `{"spec": {"maxReplicas": 11}}`)
	a.reaches(11, 11)
	if got := a.changes(3); !strings.HasPrefix(got[0], "8 to 9 ") || got[1] != "9 to 13 Requested" {
		t.Errorf("the history is %q", got)
	}
}

// guardTwins starts an app twice. The HPA must raise the one that it scales directly above
// replicas; the one behind a ScaleTarget goes on to the further checks, and must never change.
func guardTwins(t *testing.T, replicas int, surge string, start, check func(*guardApp)) {
	t.Run("twin", func(t *testing.T) {
		t.Parallel()
		a := newGuardDeployment(t, newNamespace(t), replicas, surge)
		start(a)
		a.reaches(int32(replicas)+1, 1000)
	})
	t.Run("guarded", func(t *testing.T) {
		t.Parallel()
		a := newGuardDeployment(t, newNamespace(t), replicas, surge).fronted()
		start(a)
		check(a)
		a.stays(int32(replicas), 3)
		a.neverChanged()
	})
}

// kubernetes/kubernetes#138505
func TestGuardKeepsASurgePodOutOfAnAverageValue(t *testing.T) {
	t.Parallel()
	guardTwins(t, 10, "1", func(a *guardApp) {
		const queue = `{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "10"}}}`
		a.autoscale(guardHPA{metrics: []string{queue}}, metrics.Load{External: map[string]float64{"queue": 100}}).stall()
	}, func(a *guardApp) {
		a.Kubectl("wait", "--timeout=2m", "deployment/web", "--for=jsonpath={.status.replicas}=11")
		a.rolloutIs(true)
		if scale, err := a.scale(); err != nil || scale.Status.Replicas != 10 {
			a.t.Errorf("the Scale reports %d replicas (%v), want 10", scale.Status.Replicas, err)
		}
	})
}

// kubernetes/kubernetes#90461
func TestGuardKeepsOneReplicaWhoseSuccessorReportsLate(t *testing.T) {
	t.Parallel()
	guardTwins(t, 1, "1", func(a *guardApp) {
		load := guardLoad(1, 52)
		load.Selector = map[string]string{"pod-template-hash": a.Pods("app=web")[0].Labels["pod-template-hash"]}
		a.autoscale(guardHPA{}, load).stall().running(2)
		a.stays(1, 3)
		a.SetLoad(guardLoad(1, 52))
	}, func(a *guardApp) {
		a.guarding(metav1.ConditionTrue, "asked for 2, kept 1: 2 pods serve 1 replica during")
	})
}

// kubernetes/kubernetes#72775
func TestGuardKeepsAHundredReplicasThroughAWholeRollout(t *testing.T) {
	t.Parallel()
	guardTwins(t, 100, "25%", func(a *guardApp) {
		// The HPA rounds to whole percents, which at some numbers of pods makes it want 99.
		a.autoscale(guardHPA{minReplicas: 100, maxReplicas: 111}, guardLoad(100, 75)).stall()
	}, func(a *guardApp) {
		a.guarding(metav1.ConditionTrue, "asked for 111, kept 100: 125 pods")
		a.Cluster.Kubelet.SetRule(a.Name, func(*corev1.Pod) kubelet.Behavior { return kubelet.Ready })
		a.WaitForReadyPods("revised=true", 100)
		a.rolloutIs(false)
		a.guarding(metav1.ConditionFalse, "")
	})
}
