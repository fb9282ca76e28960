package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func TestScaleInLeavesThePodsThatWork(t *testing.T) {
	t.Parallel()
	working := []int{2, 5, 9}
	a, twin := scaleInTwins(t, scaleInDeployment, 12, func(a *scaleInApp) {
		// A stock ReplicaSet first takes the pods that share a node.
		for i := range a.pods {
			a.bind(i, map[bool]string{true: "shared", false: fmt.Sprint("own-", i)}[slices.Contains(working, i)])
		}
		a.setWorking(true, working...)
		a.pin(guardCPU, scaleInAtOnce, metrics.Load{MilliCPUEach: 1}, metrics.Load{Selector: scaleInWorking, MilliCPUEach: 480})
	})
	twin.loses(working...)
	a.leaves(working...)
	a.told("ScaleInApplied", "went from 12 to 3, taking web-")
	a.hasCosts("- - -")
	a.keeps(3, 2)
}

func TestScaleInStopsAtTheBusyPodsAndGoesOnAsTheyComeFree(t *testing.T) {
	t.Parallel()
	config := func(t *testing.T, ns *clustertest.Namespace, replicas int) *guardApp {
		a := newGuardApp(t, ns, guardConfig)
		a.apply(fmt.Sprintf(`{apiVersion: apps.scalebridge.dev/v1, kind: DeploymentConfig, metadata: {name: web}, spec: {replicas: %d, template: %s}}`, replicas, guardTemplate("{app: web}")))
		return a
	}
	guarded := func(t *testing.T, ns *clustertest.Namespace, replicas int) *guardApp {
		ns.Label(scalebridgev1.GuardLabel, scalebridgev1.LabelEnabled)
		return scaleInDeployment(t, ns, replicas)
	}
	fronted := func(t *testing.T, ns *clustertest.Namespace, replicas int) *guardApp {
		a := scaleInDeployment(t, ns, replicas).fronted()
		a.Kubectl("wait", "--timeout=2m", "--for=condition=Ready", "scaletarget/web")
		return a
	}
	for name, c := range map[string]struct {
		workload scaleInWorkload
		// above is empty for pods that declare themselves.
		above string
	}{
		"a Deployment":               {scaleInDeployment, ""},
		"by CPU, under the guard":    {guarded, "cpu=100m"},
		"by a Pods metric, fronted":  {fronted, "requests=0"},
		"an Argo Rollout":            {newGuardCanary, ""},
		"a DeploymentConfig of ours": {config, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			busy := []int{0, 2, 4, 6, 8}
			setBusy := func(a *scaleInApp, busy bool, places ...int) {
				if c.above == "" {
					a.annotate(scalebridgev1.BusyAnnotation, fmt.Sprint(busy), places...)
				} else {
					a.setWorking(busy, places...)
				}
			}
			a, twin := scaleInTwins(t, c.workload, 10, func(a *scaleInApp) {
				if setBusy(a, true, busy...); c.above != "" {
					a.annotate(scalebridgev1.BusyAboveAnnotation, c.above, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
				}
				a.expose(busy...)
				a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(2), metrics.Load{MilliCPUEach: 5, PodsEach: map[string]float64{"requests": 0}},
					metrics.Load{Selector: scaleInWorking, MilliCPUEach: 900, PodsEach: map[string]float64{"requests": 1}})
			})
			twin.loses(busy...)
			a.leaves(busy...)
			a.told("ScaleInWaiting", "asked for 2, kept 5: the decrease has waited since ")
			if name == "a Deployment" || c.above == "cpu=100m" {
				u := pluginUser{a.Namespace, t}
				pluginWantText(t, u.looks(u.finds("web", "DecreaseWaiting", "has waited since 20", a.pods[0], a.pods[8])), a.pods[4])
			}
			a.keeps(5, 2)

			setBusy(a, false, 4)
			a.leaves(0, 2, 6, 8)
			setBusy(a, false, 0, 6)
			a.leaves(2, 8)
			a.hasCosts("-1 -1")
			if lost := a.events(a.front.kind, "BusyPodRemoved"); len(lost) > 0 {
				t.Errorf("the Events say %q", lost)
			}
		})
	}
}

func TestScaleInGoesThroughAfterTheTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 5 * time.Second
	var started time.Time
	a, twin := scaleInTwins(t, scaleInDeployment, 3, func(a *scaleInApp) {
		a.declare(0, 1, 2)
		a.annotate(scalebridgev1.BusyTimeoutAnnotation, timeout.String(), 0, 1)
		a.annotate(scalebridgev1.BusyTimeoutAnnotation, "soon", 2)
		a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(1))
		started = time.Now()
	})
	twin.fallsTo(1)
	if a.leaves(2); time.Since(started) < timeout {
		t.Errorf("it waited for %s", time.Since(started))
	}
	a.told("ScaleInTimedOut", a.pods[0]+", "+a.pods[1])
	a.told("BusyPodRemoved", a.pods[0])
	a.told("BusyPodAnnotationInvalid", "on pod "+a.pods[2]+`, the annotation scalebridge.dev/busy-timeout is "soon", and is ignored`)

	direct, err := shared.Server.Direct(t.Context())
	clustertest.Must(t, err)
	served, err := direct.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	clustertest.Must(t, err)
	for _, series := range []string{"timeouts_total", "busy_pods_removed_total", `spared_pods_total{mode="enabled"}`} {
		if line := "\nscalebridge_scale_in_" + series + " "; !strings.Contains(string(served), line) || strings.Contains(string(served), line+"0\n") {
			t.Errorf("%s has not counted", series)
		}
	}
}

func TestScaleInStopsAStatefulSetAboveItsHighestBusyOrdinal(t *testing.T) {
	t.Parallel()
	a, twin := scaleInTwins(t, newGuardStatefulSet, 6, func(a *scaleInApp) {
		a.annotate(scalebridgev1.BusyAnnotation, "true", 3)
		a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(1))
	})
	twin.leaves(0)
	a.leaves(0, 1, 2, 3)
	a.told("ScaleInWaiting", "for the busy pods web-3,")
	a.keeps(4, 2)
	a.annotate(scalebridgev1.BusyAnnotation, "false", 3)
	a.leaves(0)
}

func TestScaleInKeepsZonesEven(t *testing.T) {
	t.Parallel()
	const zones = 3
	nodeOf := func(place int) string {
		// A stock ReplicaSet first takes the pods that share a node, as those of the last zone do.
		if place%zones == zones-1 {
			place = zones - 1
		}
		return fmt.Sprint("zoned-", place)
	}
	for place := range 15 {
		node := fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s: zone-%d}}}", nodeOf(place), corev1.LabelTopologyZone, place%zones)
		clustertest.Must(t, shared.Apply(t.Context(), "", node))
	}
	a, twin := scaleInTwins(t, scaleInDeployment, 15, func(a *scaleInApp) {
		for place := range a.pods {
			a.bind(place, nodeOf(place))
		}
		a.setWorking(true, 0, 3, 6, 9, 12)
		// The queue sets the count, and CPU ranks the pods.
		a.pin(guardCPU+", "+scaleInQueue, scaleInAtOnce, scaleInQueueOf(6), metrics.Load{MilliCPUEach: 50}, metrics.Load{Selector: scaleInWorking, MilliCPUEach: 400})
	})
	inZones := func(a *scaleInApp) (counts [zones]int) {
		for _, place := range a.fallsTo(6) {
			counts[place%zones]++
		}
		return counts
	}
	if got, stock := inZones(a), inZones(twin); got != [zones]int{2, 2, 2} || stock[zones-1] != 0 {
		t.Errorf("the zones have %v pods, and the twin's %v", got, stock)
	}
}

func TestScaleInPutsAUsersCostsFirstAndLeavesThem(t *testing.T) {
	t.Parallel()
	a, twin := scaleInTwins(t, scaleInDeployment, 5, func(a *scaleInApp) {
		a.annotate(corev1.PodDeletionCost, "100", 0)
		a.annotate(corev1.PodDeletionCost, "7", 3)
		a.annotate(corev1.PodDeletionCost, "-20", 1, 4)
		a.setWorking(true, 1, 4)
		a.pin(guardCPU+", "+scaleInQueue, scaleInAtOnce, scaleInQueueOf(3), metrics.Load{MilliCPUEach: 1}, metrics.Load{Selector: scaleInWorking, MilliCPUEach: 400})
	})
	for _, a := range []*scaleInApp{a, twin} {
		a.leaves(0, 2, 3)
		a.hasCosts("100 - 7")
	}
}

func TestScaleInLosesNoBusyPodOfAStalledRollout(t *testing.T) {
	t.Parallel()
	busy := []int{0, 1, 2, 10}
	a, twin := scaleInTwins(t, scaleInDeployment, 10, func(a *scaleInApp) {
		a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(2))
		a.stall()
		clustertest.Eventually(t, func() error {
			a.pods = a.pods[:10]
			for _, pod := range a.Pods("revised") {
				if pod.Status.Phase == corev1.PodRunning {
					a.pods = append(a.pods, pod.Name)
				}
			}
			if len(a.pods) != 15 {
				return fmt.Errorf("the pods are %q", a.pods)
			}
			return nil
		})
		a.declare(busy...)
	})
	twin.loses(busy...)
	// Each set keeps one free pod, for the Deployment's rounding.
	a.told("ScaleInWaiting", "asked for 2, kept 4")
	left := a.fallsTo(6)
	if slices.ContainsFunc(busy, func(place int) bool { return !slices.Contains(left, place) }) {
		t.Errorf("the pods %v are left, want all of %v", left, busy)
	}
	clustertest.Eventually(t, func() error {
		if slices.ContainsFunc(a.Pods("app=web"), scaleInIsMarked) {
			return fmt.Errorf("%s has marks", a.Name)
		}
		return nil
	})
}

func TestScaleInWaitsForABusyPodThatIsUnready(t *testing.T) {
	t.Parallel()
	a, twin := scaleInTwins(t, scaleInDeployment, 3, func(a *scaleInApp) {
		a.annotate(scalebridgev1.BusyAnnotation, "true", 1)
		a.annotate(kubelet.Annotation, string(kubelet.NeverReady), 1)
		a.Kubectl("wait", "--timeout=2m", "--for=condition=Ready=false", "pod/"+a.pods[1])
		a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(2))
	})
	twin.leaves(0, 2)
	a.told("ScaleInWaiting", "asked for 2, kept 3")
	a.keeps(3, 3)
	a.annotate(kubelet.Annotation, string(kubelet.Ready), 1)
	if left := a.fallsTo(2); !slices.Contains(left, 1) {
		t.Errorf("the pods %v are left", left)
	}
}

func TestScaleInKeepsThePaceOfTheHPA(t *testing.T) {
	t.Parallel()
	const period = 15 * time.Second
	audit := shared.Audit()
	var started time.Time
	a, twin := scaleInTwins(t, scaleInDeployment, 10, func(a *scaleInApp) {
		a.pin(scaleInQueue, `{scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 3, periodSeconds: 15}]}}`, scaleInQueueOf(4))
		started = time.Now()
	})
	if a.fallsTo(4); time.Since(started) < period {
		t.Errorf("6 pods went in %s", time.Since(started))
	}
	a.told("ScaleInApplied", "from 10 to 7")
	a.told("ScaleInApplied", "from 7 to 4")
	// Each further write would have cost a period. One is due only if the HPA could not report the last.
	twin.fallsTo(4)
	for _, a := range []*scaleInApp{a, twin} {
		stored := slices.DeleteFunc(a.writes(audit, cluster.HPAUser, "deployments"), func(r cluster.Request) bool { return r.Code != http.StatusOK || strings.Contains(r.URI, "dryRun") })
		unreported := slices.DeleteFunc(a.writes(audit, cluster.HPAUser, "horizontalpodautoscalers"), func(r cluster.Request) bool { return r.Code == http.StatusOK })
		if len(stored) > 2+len(unreported) {
			t.Errorf("the HPA in %s has written %d times", a.Name, len(stored))
		}
	}
}

func TestScaleInNeitherDelaysNorUndoesAnIncrease(t *testing.T) {
	t.Parallel()
	a, twin := scaleInTwins(t, scaleInDeployment, 4, func(a *scaleInApp) {
		a.declare(0, 1, 2, 3)
		a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(2))
	})
	twin.fallsTo(2)
	a.told("ScaleInWaiting", "asked for 2, kept 4")
	audit := shared.Audit()
	if stored := a.askAs(a.hpaUser(), 6, metav1.DryRunAll); stored != 6 {
		t.Errorf("an increase to 6 would store %d", stored)
	}
	for _, a := range []*scaleInApp{a, twin} {
		a.SetLoad(scaleInQueueOf(6))
	}
	twin.WaitForReadyPods("app=web", 6)
	a.WaitForReadyPods("app=web", 6)
	a.annotate(scalebridgev1.BusyAnnotation, "false", 0, 1, 2, 3)
	a.keeps(6, 4)
	if writes := a.writes(audit, cluster.ServerUser, "deployments"); len(writes) > 0 {
		t.Errorf("the server wrote the count: %v", writes)
	}
}

func TestScaleInLeavesTheWriteToTheHPAWhereItHasNoRight(t *testing.T) {
	t.Parallel()
	a, twin := scaleInTwins(t, newGuardGadget, 3, func(a *scaleInApp) {
		a.declare(1)
		a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(1))
	})
	twin.loses(1)
	a.toldOn("HorizontalPodAutoscaler", "ScaleInFailed", `targets."gadgets.gadgets.example.com"`)
	a.toldOn("HorizontalPodAutoscaler", "ScaleInWaiting", "asked for 1, kept 3")
	a.annotate(scalebridgev1.BusyAnnotation, "false", 1)
	a.fallsTo(1)
}

func TestScaleInThatObservesTellsWhatItWouldHaveDone(t *testing.T) {
	t.Parallel()
	audit := shared.Audit()
	a := newScaleInApp(t, scalebridgev1.LabelObserve, scaleInDeployment, 3)
	a.declare(0, 2)
	a.pin(scaleInQueue, scaleInAtOnce, scaleInQueueOf(1))
	// Nothing shows when an observer has arrived, so it gets a few polls.
	a.keeps(3, 3)
	a.release()
	a.leaves(1)
	a.told("ScaleInObserved", fmt.Sprintf("would have left 2 of 3, taking %s, and sparing the busy pods %s, %s", a.pods[1], a.pods[0], a.pods[2]))
	if writes := a.writes(audit, cluster.ServerUser, "pods"); len(writes) > 0 {
		t.Errorf("the server wrote pods: %v", writes)
	}
}
