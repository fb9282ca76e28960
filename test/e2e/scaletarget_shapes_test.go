package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func shapeMapping(more string) string {
	return fmt.Sprintf(`mapping: {replicasPath: .spec.size, selector: '"app=web"', %s}`, more)
}

// runShape runs a Widget behind a ScaleTarget, with a percentage of its Scale's count as pods.
func runShape(t *testing.T, widget, target string, percent int32, pods int) (*targetFixture, *guardApp) {
	t.Helper()
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("web", widget)
	f.Apply(f.widgetTarget("web", target))
	a := newGuardApp(t, f.Namespace, guardTarget)
	a.follow("first", map[string]string{"app": "web"}, percent)
	a.WaitForReadyPods("app=web", pods)
	return f, a
}

func (f *targetFixture) wantWidgetSpec(name string, want map[string]any) {
	f.t.Helper()
	widget, err := f.widgets().Get(f.t.Context(), name, metav1.GetOptions{})
	clustertest.Must(f.t, err)
	if diff := cmp.Diff(want, widget.Object["spec"]); diff != "" {
		f.t.Fatalf("the Widget's spec (-want +got):\n%s", diff)
	}
}

var shapeHPA = guardHPA{metrics: []string{strings.Replace(guardCPU, "50", "60", 1)}}

func TestAnHPAStartsFromTheCountThatTheOperatorRuns(t *testing.T) {
	f, a := runShape(t, "{least: 2}", shapeMapping(`defaultReplicas: 0, effectiveReplicas: "[replicas, self.spec.least].max()"`), 100, 2)
	f.waitForCount("web", 2)
	a.autoscale(shapeHPA, metrics.Load{MilliCPU: 2900}).reaches(5, 5)
	f.wantWidgetSize("web", 5)
}

func TestInitialReplicasAreWrittenOnce(t *testing.T) {
	f, _ := runShape(t, "{other: 1}", "initialReplicas: 2, "+shapeMapping(""), 100, 2)
	f.waitForHistory("web", "Initial scalebridge 0>2")
	f.patchWidget("web", "person", `{"spec": {"size": 0}}`)
	f.waitForHistory("web", "External person 2>0", "Initial scalebridge 0>2")
	f.patchWidget("web", "person", `{"spec": {"size": null}}`)
	f.waitForProblem("web", "MappingFailed", "written only once")
	f.wantWidgetSpec("web", map[string]any{"other": int64(1)})

	f.Kubectl("delete", "widgets."+f.group, "web")
	f.applyWidget("web", "{size: 0}")
	f.waitForCount("web", 2)
}

func TestAnHPAOnReplicasOfSeveralPodsStopsAtWhatIsNeeded(t *testing.T) {
	f, a := runShape(t, "{size: 2, hosts: 4}", shapeMapping("podsPerReplica: self.spec.hosts"), 400, 8)
	clustertest.Eventually(t, func() error {
		if scale, err := a.scale(); err != nil || scale.Status.Replicas != 2 {
			return fmt.Errorf("got the Scale %+v (%w), want a status of 2", scale, err)
		}
		return nil
	})
	a.autoscale(shapeHPA, metrics.Load{MilliCPU: 8 * 900}).reaches(3, 3)
	a.WaitForReadyPods("app=web", 12)
	a.stays(3, 3)
	f.wantWidgetSize("web", 3)
}

func TestAScaleInPodsIsRightInBothDirections(t *testing.T) {
	f, a := runShape(t, "{size: 2}", "unit: Pods, maxReplicas: 18, "+shapeMapping("podsPerReplica: 4"), 100, 8)
	f.scale("web", 13, 16)
	_, err := f.putScale("web", 17)
	f.wantRefusal(err, 422, "at most 16", "whole replicas of 4 pods")
	f.scale("web", 5, 8)
	a.WaitForReadyPods("app=web", 8)

	hpa := shapeHPA
	hpa.behavior = "{scaleDown: {stabilizationWindowSeconds: 0}}"
	a.autoscale(hpa, metrics.Load{MilliCPU: 8 * 750}).reaches(12, 12)
	f.wantWidgetSize("web", 3)
	a.SetLoad(metrics.Load{MilliCPU: 1500})
	a.reaches(4, 4)
	f.wantWidgetSize("web", 1)
}

func TestFieldsMoveTogetherAlsoUnderAnApply(t *testing.T) {
	f, _ := runShape(t, "{size: 2, most: 2}", "externalChanges: Revert, "+shapeMapping("alsoSet: [{path: .spec.most, value: replicas}]"), 100, 2)
	f.scale("web", 5, 5)
	want := map[string]any{"size": int64(5), "most": int64(5)}
	f.wantWidgetSpec("web", want)
	f.awaitKept("widgets."+f.group+"/web", `{"spec": {"size": 0}}`)
	f.applyWidget("web", "{size: 2, most: 2}")
	f.wantWidgetSpec("web", want)
}

func TestAnHPASkipsACountThatIsNotAllowed(t *testing.T) {
	f, a := runShape(t, "{size: 3}", shapeMapping(`allowedReplicas: "replicas % 2 == 1"`), 100, 3)
	_, err := f.putScale("web", 4)
	f.wantRefusal(err, 422, "the nearest are 3 and 5")
	a.autoscale(shapeHPA, metrics.Load{MilliCPU: 3 * 750}).reaches(5, 5)
}

func TestAWriteTakesOverACountThatWasLeftToSomeoneElse(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("web", "{count: -1}")
	f.runPods("web", "app: web", 3)
	f.Apply(f.widgetTarget("web", strings.Replace(shapeMapping(`effectiveReplicas: "replicas < 0 ? optional.none() : optional.of(replicas)"`), "size", "count", 1)))
	f.waitForCount("web", 3)
	f.wantWidgetSpec("web", map[string]any{"count": int64(-1)})
	f.scale("web", 3, 3)
	f.wantWidgetSpec("web", map[string]any{"count": int64(3)})
}

func TestAProfilesVariantsGiveTheirPathsAndScaleDown(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	f.Apply(widgetCRD(f.group))
	f.Kubectl("wait", "--for=condition=Established", "crd/widgets."+f.group)
	f.applyWidget("web", "{store: {nodes: 3}}")
	profile := fmt.Sprintf(`
apiVersion: scalebridge.dev/v1
kind: ScaleProfile
metadata: {name: %s}
spec:
  group: %s
  kind: Widget
  mapping: {defaultReplicas: 1, selector: '{"part": component}'}
  variants:
  - {components: [proxy], mapping: {replicasPath: .spec.proxies}}
  - {components: [store], mapping: {replicasPath: .spec.store.nodes, scaleDown: Deny, maxReplicas: 7}}`, f.Name, f.group)
	if result := f.TryKubectl(profile, "apply", "--server-side", "-f", "-"); result.ExitCode != 0 {
		t.Fatal(result)
	}
	for _, component := range []string{"proxy", "store", "stor"} {
		f.Apply(targetManifest(component, f.group+"/v1", "Widget", "web", "component: "+component))
	}
	f.waitForReady("proxy", "MissingPermission", `--set 'targets.widgets\.`+strings.ReplaceAll(f.group, ".", `\.`)+"=Patch'")
	f.letServer("get, list, watch, patch")
	f.waitForProblem("stor", "MappingFailed", `no component "stor"`, "proxy, store")
	if proxy, store := f.waitForCount("proxy", 1).Spec.ScaleDown, f.waitForCount("store", 3).Spec.ScaleDown; proxy != "Allow" || store != "Deny" {
		t.Errorf("scaleDown is %q for the proxy and %q for the store", proxy, store)
	}
	_, err := f.putScale("store", 2)
	f.wantRefusal(err, 422, "scaleDown is Deny")
	f.Kubectl("patch", "scaletarget/store", "--type=merge", "-p", `{"spec": {"scaleDown": "Allow"}}`)
	f.scale("store", 2, 2)
}

func TestARefusalByTheSchemaBeginsWithItsCause(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	f.Apply(targetCRD(f.group, "Widget", "widgets", `{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object,
    properties: {spec: {type: object, properties: {size: {type: integer, maximum: 3}, notes: {type: string}}}}}}}`))
	f.Kubectl("wait", "--for=condition=Established", "crd/widgets."+f.group)
	f.letServer("get, list, watch, patch")
	f.applyWidget("web", "{size: 1, notes: "+strings.Repeat("private", 500)+"}")
	for path, cause := range map[string]string{"size": "spec.size: Invalid value: 4", "sise": `strict decoding error: unknown field "spec.sise"`} {
		f.Apply(targetManifest(path, f.group+"/v1", "Widget", "web", strings.Replace(shapeMapping("defaultReplicas: 1"), "size", path, 1)))
		f.waitForCount(path, 1)
		_, err := f.putScale(path, 4)
		f.wantRefusal(err, 422, "refused the write: "+cause)
		if shown := f.TryKubectl("", "scale", "scaletarget/"+path, "--replicas=4").Stderr; !strings.Contains(shown, cause) || len(shown) > 300 {
			t.Errorf("kubectl shows %s", shown)
		}
	}
}

func TestRevertLeavesASuspendedTargetItsCount(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("web", "{size: 1}")
	f.Apply(f.widgetTarget("web", "externalChanges: Revert, "+shapeMapping(`effectiveReplicas: "has(self.spec.suspend) ? 0 : replicas"`)))
	f.scale("web", 4, 4)
	f.patchWidget("web", "person", `{"spec": {"suspend": true}}`)
	f.waitForCount("web", 0)
	f.scale("web", 5, 0)
	f.patchWidget("web", "person", `{"spec": {"suspend": null}}`)
	if got := *f.waitForCount("web", 5).Status.LastWrittenReplicas; got != 5 {
		t.Errorf("%d would be put back, want 5", got)
	}
}
