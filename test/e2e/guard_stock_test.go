package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// besideATwin plays a story on a stock Deployment, on a labelled one, and on one behind a ScaleTarget.
func besideATwin(t *testing.T, replicas int, surge string, story func(a *guardApp, guarded bool)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *guardApp{
		"twin": func(t *testing.T) *guardApp { return newGuardDeployment(t, newNamespace(t), replicas, surge) },
		"the label": func(t *testing.T) *guardApp {
			return newGuardDeployment(t, guardLabelled(t, "enabled"), replicas, surge)
		},
		"ScaleTarget": func(t *testing.T) *guardApp { return newGuardDeployment(t, newNamespace(t), replicas, surge).fronted() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(start(t), name != "twin")
		})
	}
}

var (
	guardOnCPU = guardHPA{metrics: []string{guardCPU}}
	guardHPAs  = guardFrontOf("autoscaling/v2", "HorizontalPodAutoscaler")
)

// kubernetes/kubernetes#138615 and #116339
func TestGuardTakesNoOtherWorkloadsPodForARevision(t *testing.T) {
	besideATwin(t, 8, "1", func(a *guardApp, _ bool) {
		const labels = "{app: web, part: web, other: %s}"
		a.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: worker}, spec: {selector: {matchLabels: {other: worker}}, template: %s}}`,
			guardTemplate(fmt.Sprintf(labels, "worker"))))
		// The cluster runs no Job controller.
		const spec = `{restartPolicy: Never, containers: [{name: app, image: "web:1", resources: {requests: {cpu: "1"}}}]}`
		a.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: backup}, spec: {template: {spec: ` + spec + `}}}`)
		a.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: backup, labels: %s, annotations: {test.scalebridge.dev/simulate: ready},
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: backup, uid: %q, controller: true}]}, spec: %s}`,
			fmt.Sprintf(labels, "job"), a.Kubectl("get", "job/backup", "-o=jsonpath={.metadata.uid}"), spec))
		a.WaitForReadyPods("app=web", 10)
		// The Job's pod is hot, and the others are idle.
		a.autoscale(guardOnCPU, metrics.Load{MilliCPU: 300}, metrics.Load{Selector: map[string]string{"other": "job"}, MilliCPUEach: 600})
		a.reaches(2, 2)
	})
}

func TestGuardPaysNoDebtWhileScaleUpIsDisabled(t *testing.T) {
	besideATwin(t, 4, "1", func(a *guardApp, guarded bool) {
		a.autoscale(guardHPA{maxReplicas: 7}, guardLoad(4, 70))
		if guarded {
			a.surge(100)
			a.toldOn("HorizontalPodAutoscaler", "ScaleGuarded", "asked for 7, kept 4")
		}
		a.patch(guardHPAs, "web", `{"spec": {"behavior": {"scaleUp": {"selectPolicy": "Disabled"}}}}`)
		a.stays(4, 2)
		a.SetLoad(guardLoad(16, 70))
		if guarded {
			a.toldOn("HorizontalPodAutoscaler", "ScaleGuarded", "scaleUp policies allow no more than 4")
		}
		a.stays(4, 2)
		a.patch(guardHPAs, "web", `{"spec": {"behavior": {"scaleUp": {"selectPolicy": "Max"}}}}`)
		a.reaches(7, 7)
	})
}

func TestGuardLetsKEDARestoreAndPauseInARollout(t *testing.T) {
	besideATwin(t, 4, "50%", func(a *guardApp, _ bool) {
		a.autoscale(guardOnCPU, guardLoad(4, 0)).stall().running(6)
		keda, err := a.Cluster.User("system:serviceaccount:keda:keda-operator", "system:masters")
		clustertest.Must(a.t, err)
		for _, count := range []int32{3, 10} {
			if stored := a.askAs(keda, count); stored != count {
				a.t.Errorf("KEDA asked for %d, and got %d", count, stored)
			}
		}
	})
}

func TestGuardFinishesARiseThatTheRateLimitCutShort(t *testing.T) {
	besideATwin(t, 5, "4", func(a *guardApp, _ bool) {
		// The surge pods serve, and never become available.
		a.patch(guardDeployment, "web", `{"spec": {"minReadySeconds": 3600, "progressDeadlineSeconds": 7200, "template": {"metadata": {"labels": {"revised": "true"}}}}}`)
		a.WaitForReadyPods("app=web", 9)
		a.autoscale(guardOnCPU, metrics.Load{MilliCPU: 2400}).stays(5, 2)
		a.Cluster.Metrics.SetLoadAtNextRead(a.Name, cluster.HPAUser, guardLoad(12, 0))
		a.reaches(12, 12)
	})
}

func TestGuardServesTheLoadThatWarmPodsShow(t *testing.T) {
	besideATwin(t, 10, "1", func(a *guardApp, _ bool) {
		for _, pod := range a.Pods("app=web")[:5] {
			a.patch(guardFrontOf("v1", "Pod"), pod.Name, `{"metadata": {"annotations": {"scalebridge.dev/warmup": "1h"}}}`)
		}
		a.autoscale(guardOnCPU, guardLoad(10, 0)).stays(10, 2)
		a.SetLoad(metrics.Load{MilliCPU: 7400})
		a.reaches(15, 15)
	})
}

func TestGuardDoesNotWaitForAContainerThatARolloutRenames(t *testing.T) {
	const appCPU = `{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}}`
	besideATwin(t, 4, "1", func(a *guardApp, _ bool) {
		a.autoscale(guardHPA{maxReplicas: 8, metrics: []string{appCPU}}, guardLoad(4, 0))
		a.patch(guardDeployment, "web", `{"spec": {"template": {"spec": {"containers": [{"name": "next", "image": "web:never-ready", "resources": {"requests": {"cpu": "1"}}}]}}}}`)
		a.running(5)
		a.stays(4, 2)
		if a.hpaIs("ScalingActive") != nil {
			a.t.Skip("this release's HPA fails on a pod that lacks the container")
		}
		a.SetLoad(guardLoad(8, 0))
		a.reaches(8, 8)
		if skipped := a.events("HorizontalPodAutoscaler", "GuardSkipped"); len(skipped) > 0 {
			a.t.Errorf("the write waited until the guard gave up: %q", skipped)
		}
	})
}

// guardStarts is a whole core that each pod of the second revision uses on top of its load, for longer than a test lasts.
var guardStarts = metrics.Load{Selector: map[string]string{"revised": "true"}, MilliCPUStarting: 1000, Startup: time.Hour}

// servesADoublingAfterAStart follows 5 replicas whose new pods have started.
func (a *guardApp) servesADoublingAfterAStart(guarded bool) {
	a.t.Helper()
	if !guarded {
		a.reaches(11, 14)
		return
	}
	a.toldOn("HorizontalPodAutoscaler", "ScaleGuarded", "young pod")
	a.reaches(5, 5)
	a.keeps(5, 2)
	a.SetLoad(guardLoad(10, 0), guardStarts)
	a.reaches(9, 10)
	a.watchPolls(9, 10, 2, http.StatusConflict)
}

func TestGuardIgnoresStartupCPUAfterARolloutThatLeftNoOldPod(t *testing.T) {
	besideATwin(t, 5, "100%", func(a *guardApp, guarded bool) {
		a.autoscale(guardHPA{maxReplicas: 14, metrics: []string{guardCPU}}, guardLoad(5, 0), guardStarts).stays(5, 2)
		a.patch(guardDeployment, "web", `{"spec": {"template": {"metadata": {"labels": {"revised": "true"}}}}}`)
		a.WaitForReadyPods("revised=true", 5)
		a.servesADoublingAfterAStart(guarded)
	})
}

func TestGuardIgnoresStartupCPUBesideOldPods(t *testing.T) {
	besideATwin(t, 5, "50%", func(a *guardApp, guarded bool) {
		a.autoscale(guardHPA{maxReplicas: 14, metrics: []string{guardCPU}}, guardLoad(5, 0), guardStarts).stays(5, 2)
		a.patch(guardDeployment, "web", `{"spec": {"minReadySeconds": 3600, "progressDeadlineSeconds": 7200, "template": {"metadata": {"labels": {"revised": "true"}}}}}`)
		a.servesADoublingAfterAStart(guarded)
	})
}

// argoproj/argo-rollouts#4607
func TestGuardRaisesAHotCanaryOnlyOnRequest(t *testing.T) {
	besideATwin(t, 10, "1", func(a *guardApp, guarded bool) {
		a.surge(100)
		a.WaitForReadyPods("app=web", 20)
		a.autoscale(guardOnCPU, metrics.Load{MilliCPU: 10_000, WeightLabel: "next", Weights: map[string]float64{"": 26, "true": 74}}).stays(10, 3)
		// A ScaleTarget can bear the annotation itself.
		annotated := []string{"namespace", a.Name}
		if a.front == guardTarget {
			annotated = []string{"scaletarget", "web"}
		}
		a.Kubectl("annotate", annotated[0], annotated[1], "scalebridge.dev/guard-raises=enabled")
		if !guarded {
			a.stays(10, 3)
			return
		}
		a.toldOn("HorizontalPodAutoscaler", "ScaleRaised", "from 10 to 15")
		a.reaches(15, 15)
	})
}

func TestGuardInObserveModeShowsWhatItWouldHaveSaved(t *testing.T) {
	t.Parallel()
	p, a := startPrometheus(t), newGuardDeployment(t, guardLabelled(t, "observe"), 4, "1")
	a.autoscale(guardHPA{maxReplicas: 12}, guardLoad(4, 60)).surge(100)
	a.reaches(12, 12)
	p.shows(fmt.Sprintf(`scalebridge_guard_workload_held_replicas{namespace=%q, direction="up"}`, a.Name), "8")
	// Each replica requests 100Mi.
	p.shows(fmt.Sprintf(`round(scalebridge_guard_workload_saved_memory_byte_seconds_total{namespace=%[1]q, mode="Observe"}
		/ scalebridge_guard_workload_saved_replica_seconds_total{namespace=%[1]q, mode="Observe"} / 2^20)`, a.Name), "100")
}
