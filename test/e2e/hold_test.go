package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const holdNoWindow = "{scaleDown: {stabilizationWindowSeconds: 0}}"

// holdLoad asks for exactly so many replicas, however many pods are ready.
func holdLoad(replicas int) metrics.Load {
	return metrics.Load{External: map[string]float64{"queue": float64(replicas)}}
}

// byQueue gives the app an HPA of 1 to 14 replicas that follows holdLoad, and waits for that count.
func (a *guardApp) byQueue(replicas int, behavior string) *guardApp {
	a.t.Helper()
	const queue = `{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "1"}}}`
	a.SetLoad(holdLoad(replicas))
	clustertest.Eventually(a.t, func() error { _, err := a.scale(); return err })
	a.apply(fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {scaleTargetRef: %s, maxReplicas: 14, metrics: [%s], behavior: %s}}`, a.front.ref(), queue, behavior))
	clustertest.Eventually(a.t, func() error { return a.hpaIs("ScalingActive") })
	a.comesTo(int32(replicas))
	return a
}

func (a *guardApp) comesTo(replicas int32) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		scale, err := a.scale()
		if err == nil && scale.Spec.Replicas != replicas {
			return fmt.Errorf("%s has %d replicas, want %d", a.Name, scale.Spec.Replicas, replicas)
		}
		return err
	})
}

// hold applies the ScaleHold sale, with further fields of its spec, to what the app's HPA scales.
func (a *guardApp) hold(fields string) {
	a.t.Helper()
	a.Apply(clustertest.HoldManifest("sale", "targetRef: "+a.front.ref()+", "+fields))
}

type storedCount struct {
	replicas int64
	seen     time.Time
}

// timeCounts is watchCounts, with the time at which each was first seen.
func (a *guardApp) timeCounts() func() []storedCount {
	a.t.Helper()
	var mu sync.Mutex
	var counts []storedCount
	caughtUp := a.watchCounts(a.front.GroupVersionResource, func(object *unstructured.Unstructured) any {
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		mu.Lock()
		defer mu.Unlock()
		if len(counts) == 0 || counts[len(counts)-1].replicas != replicas {
			counts = append(counts, storedCount{replicas, time.Now()})
		}
		return replicas
	})
	caughtUp()
	return func() []storedCount {
		caughtUp()
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(counts)
	}
}

func TestAFloorRaisesACountAndLoadTakesItFurther(t *testing.T) {
	t.Parallel()
	a := newGuardDeployment(t, newNamespace(t), 2, "1").byQueue(2, holdNoWindow)
	a.hold(`minReplicas: 9, reason: "winter sale"`)
	if hold := a.WaitForHold("sale", "Holding", "keeps at least 9"); hold.Status.MinReplicas != 9 {
		t.Errorf("the status is %+v", hold.Status)
	}
	a.keeps(9, 3)
	a.told("HoldRaised", `from 2 to 9: ScaleHold sale keeps at least 9 ("winter sale")`)
	a.told("HoldKept", "asked for 2, kept 9")
	if kept := a.events("Deployment", "HoldKept"); len(kept) != 1 {
		t.Errorf("the HPA's repeats have left %q", kept)
	}
	a.askAs(a.Client, 3)
	a.comesTo(9)
	a.SetLoad(holdLoad(12))
	a.comesTo(12)

	a.hold("minReplicas: 30")
	a.WaitForHold("sale", "Limited", "the floor of 30 stops at the HPA's maxReplicas")
	a.keeps(14, 2)
	// Deleting it is no end by itself, so the window of an hour has nothing of the floor in it.
	a.Kubectl("patch", "hpa/web", "-p", `{"spec": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 3600}}}}`)
	a.Kubectl("delete", "scalehold/sale")
	a.reaches(12, 12)
	a.told("HoldEnded", "ScaleHold sale was deleted")
}

func TestAFloorHoldsEveryKind(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]func(*testing.T) *guardApp{
		"a custom kind":  func(t *testing.T) *guardApp { return newGuardCanary(t, newNamespace(t), 2) },
		"a labelled one": func(t *testing.T) *guardApp { return newGuardStatefulSet(t, guardLabelled(t, "enabled"), 2) },
		"a ScaleTarget": func(t *testing.T) *guardApp {
			return newGuardDeployment(t, newNamespace(t), 2, "1").fronted("maxReplicas: 11")
		},
		"a DeploymentConfig": func(t *testing.T) *guardApp { return newGuardConfig(t, "Disabled") },
		"a ScaleGroup":       func(t *testing.T) *guardApp { return newGuardGroup(t, "Disabled") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := create(t).byQueue(2, holdNoWindow)
			a.hold("minReplicas: 9")
			a.WaitForHold("sale", "Holding", "")
			a.told("HoldKept", "kept 9")
			a.keeps(9, 2)
			if a.front != guardTarget && a.front != guardConfig && a.front != guardGroup {
				return
			}
			// However often the HPA has asked, one entry tells of that.
			history := a.object().Status.History
			if len(history) < 2 || history[0].Reason != scalebridgev1.ScaleReasonHeld || history[0].From != 9 || history[0].To != 9 || history[0].Requested >= 9 ||
				history[1].Reason != scalebridgev1.ScaleReasonHeld || history[1].From != 2 || history[1].To != 9 {
				t.Errorf("the history is %+v", history)
			}
			if a.front == guardTarget {
				a.hold("minReplicas: 13")
				a.WaitForHold("sale", "Limited", "keeps at least 11; the floor of 13 stops at the target's own bounds")
				a.keeps(11, 1)
			}
		})
	}
}

func TestWithoutTheRightAFloorWaitsForTheHPAsNextWrite(t *testing.T) {
	t.Parallel()
	a := newGuardGadget(t, newNamespace(t), 2).byQueue(2, holdNoWindow)
	a.hold("minReplicas: 9")
	a.WaitForHold("sale", "Forbidden", `resources: ["gadgets/scale"], verbs: [get, update]`)
	a.keeps(2, 1)
	a.SetLoad(holdLoad(3))
	a.told("HoldRaised", "asked for 3, stored 9")
	a.WaitForHold("sale", "Holding", "gadgets/scale")
	a.keeps(9, 2)
}

func TestAHoldBeginsOnTimeAndItsEndIsNoCliff(t *testing.T) {
	t.Parallel()
	const window = 6 * time.Second
	a := newGuardDeployment(t, newNamespace(t), 2, "1").byQueue(2, "{scaleDown: {stabilizationWindowSeconds: 6, policies: [{type: Pods, value: 3, periodSeconds: 3}]}}")
	counts := a.timeCounts()
	a.hold(`minReplicas: 9, from: "2999-01-01T00:00:00+01:00"`)
	a.WaitForHold("sale", "NotStarted", "begins at 2998-12-31T23:00:00Z")
	from := time.Now().Add(3 * time.Second).Truncate(time.Second)
	a.hold(fmt.Sprintf("minReplicas: 9, from: %q", from.Format(time.RFC3339)))
	a.WaitForHold("sale", "Holding", "")
	// By now the HPA's own window has only low counts in it.
	a.told("HoldKept", "kept 9")

	until := time.Now().Add(2 * time.Second).Truncate(time.Second)
	a.hold(fmt.Sprintf("minReplicas: 9, from: %q, until: %q", from.Format(time.RFC3339), until.Format(time.RFC3339)))
	a.reaches(2, 2)
	got := counts()
	if len(got) < 5 || got[1].replicas != 9 || got[1].seen.Before(from) || got[2].seen.Before(until.Add(window)) {
		t.Fatalf("from %s until %s, the counts were %v", from, until, got)
	}
	for i := 2; i < len(got); i++ {
		if fall := got[i-1].replicas - got[i].replicas; fall < 1 || fall > 3 {
			t.Errorf("the counts were %v, and the policy allows 3 at a time", got)
		}
	}
	a.WaitForHold("sale", "Ended", "")
	if table := a.Kubectl("get", "scaleholds"); !strings.Contains(table, "Ended") {
		t.Errorf("kubectl get shows:\n%s", table)
	}
}

func TestUnderAFloorTheHPAKeepsItsPace(t *testing.T) {
	t.Parallel()
	a := newGuardDeployment(t, newNamespace(t), 2, "1").byQueue(2,
		"{scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1800}]}, scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Percent, value: 100, periodSeconds: 1800}]}}")
	a.hold("minReplicas: 6")
	a.told("HoldKept", "asked for 2, kept 6")
	a.keeps(6, 3)
	// The HPA has booked each of those decreases, and so thinks that it may add them back.
	a.SetLoad(holdLoad(14))
	a.told("ScaleGuarded", "asked for 14, stored 7: the HPA's scaleUp policies allow no more than 7")
	a.keeps(7, 4)
}

func TestAFrozenNamespaceGrowsAndDoesNotShrink(t *testing.T) {
	t.Parallel()
	a, twin := newGuardDeployment(t, newNamespace(t), 4, "1"), newGuardDeployment(t, newNamespace(t), 4, "1").byQueue(4, holdNoWindow)
	a.Apply(clustertest.HoldManifest("incident", "freeze: Decreases"))
	a.WaitForHold("incident", "NoAutoscaler", "")
	a.byQueue(4, holdNoWindow).WaitForHold("incident", "Holding", "freezes decreases")
	for _, load := range []int{6, 2} {
		a.SetLoad(holdLoad(load))
		twin.SetLoad(holdLoad(load))
		twin.comesTo(int32(load))
		a.comesTo(6)
	}
	a.told("HoldKept", "asked for 2, kept 6: ScaleHold incident freezes decreases")
	a.keeps(6, 2)

	a.Apply(clustertest.HoldManifest("incident", "freeze: All"))
	a.WaitForHold("incident", "Holding", "freezes the count")
	a.SetLoad(holdLoad(9))
	a.told("HoldKept", "kept 6: ScaleHold incident freezes the count")
	a.askAs(a.Client, 3)
	a.keeps(3, 3)
	a.hold("minReplicas: 5")
	a.WaitForHold("sale", "Holding", "")
	a.keeps(5, 2)
}

func TestAFloorLeavesAStoppedWorkloadAlone(t *testing.T) {
	t.Parallel()
	a := newGuardDeployment(t, newNamespace(t), 2, "1").byQueue(2, holdNoWindow)
	a.hold("minReplicas: 5")
	a.WaitForHold("sale", "Holding", "")
	a.Kubectl("scale", "deployment/web", "--replicas=0")
	a.WaitForHold("sale", "TargetStopped", "")
	if stored := a.askAs(a.hpaUser(), 2); stored != 0 {
		t.Errorf("the HPA's retry of a write from before the stop has stored %d", stored)
	}
	a.keeps(0, 3)
	a.Kubectl("scale", "deployment/web", "--replicas=1")
	a.reaches(5, 5)
}

func TestAFloorComesWhileMetricsAreMissing(t *testing.T) {
	t.Parallel()
	const delay = 6 * time.Second
	a := newGuardDeployment(t, newNamespace(t), 2, "1").byQueue(2, holdNoWindow)
	a.hold("minReplicas: 8, whileMetricsMissingFor: " + delay.String())
	a.WaitForHold("sale", "NotTriggered", "does not lack metrics")
	counts := a.timeCounts()
	// The conditions' times are cut to the second.
	firesAfter := func(start time.Time) {
		t.Helper()
		a.WaitForHold("sale", "Holding", "")
		a.keeps(8, 1)
		if all := counts(); all[len(all)-1].seen.Sub(start) < delay-time.Second {
			t.Errorf("since %s, the counts were %v", start, all)
		}
	}
	lost := time.Now()
	a.SetLoad()
	firesAfter(lost)

	// The HPA is inactive all through a sleep, so at its end it has long looked blind.
	a.Kubectl("scale", "deployment/web", "--replicas=0")
	a.WaitForHold("sale", "TargetStopped", "")
	a.WaitForReadyPods("app=web", 0)
	a.Kubectl("set", "image", "deployment/web", "app=web:never-ready")
	a.Kubectl("scale", "deployment/web", "--replicas=1")
	a.WaitForHold("sale", "NotTriggered", "no pod is ready")
	a.keeps(1, 2)
	woken := time.Now()
	a.Kubectl("set", "image", "deployment/web", "app=web:2")
	firesAfter(woken)

	a.SetLoad(holdLoad(2))
	a.WaitForHold("sale", "NotTriggered", "")
	a.reaches(2, 2)
}

func TestAFloorFollowsAnotherCount(t *testing.T) {
	t.Parallel()
	a := newGuardDeployment(t, newNamespace(t), 2, "1").byQueue(2, holdNoWindow)
	a.hold("minReplicasOf: {apiVersion: apps/v1, kind: Deployment, name: old, percent: 50}")
	a.WaitForHold("sale", "FollowedNotFound", "Deployment old")
	a.apply(guardDeploymentYAML("old", 9, "1"))
	// An edit has it looked at again before the minute is over.
	a.hold("minReplicasOf: {apiVersion: apps/v1, kind: Deployment, name: old, percent: 50}, reason: successor")
	a.WaitForHold("sale", "Holding", "keeps at least 5")
	a.keeps(5, 2)
	// No HPA tells of this workload's count.
	a.Kubectl("scale", "deployment/old", "--replicas=12")
	a.comesTo(6)
	a.Kubectl("scale", "deployment/old", "--replicas=0")
	a.WaitForHold("sale", "FollowedStopped", "")
	a.reaches(2, 2)
}

func TestAHoldSaysWhatIsWrongWithIt(t *testing.T) {
	t.Parallel()
	a := newGuardApp(t, newNamespace(t), guardDeployment)
	web := "targetRef: " + a.front.ref()
	for spec, want := range map[string]string{
		web:              "spec: Required value: the hold has nothing to do",
		"minReplicas: 3": "spec.targetRef: Required value",
		"freeze: All, whileMetricsMissingFor: 1m": "spec.targetRef: Required value",
		"freeze: Increases":                       "spec.freeze",
		web + ", minReplicas: 0":                  "spec.minReplicas",
		web + ", minReplicasOf: " + a.front.ref(): "spec.minReplicasOf",
		web + ", minReplicasOf: {apiVersion: apps/v1, kind: Deployment, name: old, percent: 0}": "spec.minReplicasOf.percent",
		"freeze: All, targetRef: {apiVersion: apps/v1, kind: Deployment, name: ../web}":         "spec.targetRef.name",
		`freeze: All, from: "2030-01-02T00:00:00Z", until: "2030-01-01T00:00:00Z"`:              "spec.until",
		// One of these in the store would keep the server from listing any.
		`freeze: All, until: "2030-01-01t00:00:00z"`:                "spec.until",
		`freeze: All, until: "2030-01-01T00:00:00+99:00"`:           "spec.until",
		`freeze: All, from: "2030-02-30T00:00:00Z"`:                 "spec.from",
		web + ", freeze: All, whileMetricsMissingFor: 1d":           "spec.whileMetricsMissingFor",
		web + ", freeze: All, whileMetricsMissingFor: 0s":           "spec.whileMetricsMissingFor",
		web + ", freeze: All, whileMetricsMissingFor: 99999999999h": "spec.whileMetricsMissingFor",
	} {
		if err := a.TryApply(clustertest.HoldManifest("bad", spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got %v, want %q", spec, err, want)
		}
	}

	editor, viewer := a.UserWithRole("editor", "edit"), a.UserWithRole("viewer", "view")
	example := clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/scalehold.yaml"))
	editor.Apply(example)
	a.UserWithRole("admin", "admin").Apply(example)
	if viewer.TryApply(example) == nil || editor.TryKubectl("", "patch", "scalehold/sale", "--subresource=status", "--type=merge", "-p", `{"status": {"minReplicas": 1}}`).ExitCode == 0 {
		t.Error("view may write a hold, or edit its status")
	}
	a.WaitForHold("sale", "TargetNotFound", `deployments.apps "web" not found`)
	if table := viewer.Kubectl("get", "holds"); !strings.Contains(table, "TargetNotFound") || !strings.Contains(table, "2030-01-02T06:00:00Z") {
		t.Errorf("kubectl get shows:\n%s", table)
	}
	a.apply(guardDeploymentYAML("web", 1, "1"))
	a.hold("minReplicas: 2")
	a.WaitForHold("sale", "NoAutoscaler", "no HorizontalPodAutoscaler targets Deployment web")
	a.Apply(clustertest.HoldManifest("odd", "minReplicas: 2, targetRef: {apiVersion: v1, kind: ConfigMap, name: web}"))
	a.WaitForHold("odd", "TargetNotFound", "no scale subresource")
}
