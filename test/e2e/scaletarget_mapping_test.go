package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const widgetJobMapping = `mapping: {replicasPath: '.spec.jobs[?(@.name=="$(component)")].size', selector: '{"job": component}'}`

func TestScaleTargetTwoHPAsScaleTwoComponentsOfOneObject(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.Apply("apiVersion: example.com/v1\nkind: Pipeline\nmetadata: {name: video}\nspec: {stages: [{name: decode, workers: 2}, {name: encode, workers: 2, maxWorkers: 5}]}")
	var loads []metrics.Load
	for stage, milliCPU := range map[string]int64{"decode": 300, "encode": 900} {
		f.runPods(stage, "example.com/pipeline: video, example.com/stage: "+stage, 2)
		f.Apply(targetManifest(stage, "example.com/v1", "Pipeline", "video", "component: "+stage))
		f.autoscale("scalebridge.dev/v1", "ScaleTarget", stage)
		loads = append(loads, metrics.Load{Selector: map[string]string{"run": stage}, MilliCPU: milliCPU})
	}
	f.SetLoad(loads...)
	f.waitForCount("decode", 3)
	f.waitForCount("encode", 5)

	if got := f.Kubectl("get", "pipelines.example.com/video", "-o=jsonpath={.spec.stages[*].workers}"); got != "3 5" {
		t.Errorf("the stages have %s workers, want 3 5", got)
	}
	table := strings.Fields(f.Kubectl("get", "scaletargets", "decode"))
	want := strings.Fields("NAME TARGET DESIRED CURRENT READY REASON AGE decode Pipeline/video[decode] 3 2 True")
	if diff := cmp.Diff(want, table[:len(table)-1]); diff != "" {
		t.Errorf("kubectl get (-want +got):\n%s", diff)
	}
}

func TestScaleTargetWritesOnlyItsEntryWhileTheListIsReordered(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{jobs: [{name: driver, size: 1}, {name: workers, size: 1}]}")
	f.Apply(f.widgetTarget("w", "component: workers, "+widgetJobMapping))

	var shuffler sync.WaitGroup
	defer shuffler.Wait()
	const rounds = 20
	turns := make(chan struct{}, rounds)
	defer close(turns)
	shuffler.Go(func() {
		for range turns {
			swap := []byte(`[{"op": "move", "from": "/spec/jobs/1", "path": "/spec/jobs/0"}]`)
			if _, err := f.widgets().Patch(t.Context(), "w", types.JSONPatchType, swap, metav1.PatchOptions{}); err != nil {
				t.Error(err)
			}
		}
	})
	// Both entries have the same count before every other write, so only the key tells them apart.
	for i := range int32(rounds) {
		turns <- struct{}{}
		want := 5 - 4*(i%2)
		f.scale("w", want, want)
		widget, err := f.widgets().Get(t.Context(), "w", metav1.GetOptions{})
		clustertest.Must(t, err)
		got := map[any]any{}
		for _, job := range widget.Object["spec"].(map[string]any)["jobs"].([]any) {
			got[job.(map[string]any)["name"]] = job.(map[string]any)["size"]
		}
		if diff := cmp.Diff(map[any]any{"driver": int64(1), "workers": int64(want)}, got); diff != "" {
			t.Fatalf("write %d (-want +got):\n%s", i, diff)
		}
	}
}

func TestScaleTargetSaysWhyItHasNoCountAndWritesNothing(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	const jobs = "{jobs: [{name: small, size: 1}, {name: large, size: 1}, {name: large, size: 2}]}"
	const fromSpec = "mapping: {replicasPath: .spec.size, selector: self.spec.selector}"
	tests := map[string]struct{ widget, target, want string }{
		"missing":  {jobs, "component: gpu, " + widgetJobMapping, `no entry whose name is "gpu", and needs exactly one; it has: small, large, large`},
		"twice":    {jobs, "component: large, " + widgetJobMapping, `2 entries whose name is "large"`},
		"absent":   {"{}", widgetMapping, ".spec.size is absent"},
		"string":   {`{count: "3"}`, strings.Replace(widgetMapping, "size", "count", 1), ".spec.count is a string"},
		"fraction": {"{count: 2.5}", strings.Replace(widgetMapping, "size", "count", 1), ".spec.count is 2.5"},
		"huge":     {"{count: 2147483648}", strings.Replace(widgetMapping, "size", "count", 1), ".spec.count is 2147483648"},
		"empty":    {"{size: 1, selector: {}}", fromSpec, "selector gives no usable selector: it is empty"},
		"mistyped": {"{size: 1, selector: 3}", fromSpec, "selector gives no usable selector: it is of type int"},
		"unmapped": {"{size: 1}", "", "set mapping.selector"},
	}
	for name, test := range tests {
		f.applyWidget(name, test.widget)
		f.Apply(f.widgetTarget(name, test.target))
	}
	for name, test := range tests {
		f.waitForProblem(name, "MappingFailed", "Widget "+f.Name+"/"+name, test.want)
		widget, err := f.widgets().Get(t.Context(), name, metav1.GetOptions{})
		clustertest.Must(t, err)
		if widget.GetGeneration() != 1 {
			t.Errorf("%s was written: %v", name, widget)
		}
	}

	f.patchWidget("absent", "someone", `{"spec": {"size": 2}}`)
	f.waitForCount("absent", 2)
}

func TestScaleTargetCreatesAbsentParentsAndCountsOnlyLivePods(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{other: 1}")
	f.Apply(f.widgetTarget("w", `component: "a.b/c", mapping: {replicasPath: .spec.parts.$(component).size, defaultReplicas: "2", selector: '"widget=w,role!=hook"'}`))
	f.waitForCount("w", 2)
	f.scale("w", 3, 3)
	if got, want := f.Kubectl("get", "widgets."+f.group, "w", "-o=jsonpath={.spec}"), `{"other":1,"parts":{"a.b/c":{"size":3}}}`; got != want {
		t.Errorf("the spec is %s, want %s", got, want)
	}

	f.runPods("hook", "widget: w, role: hook", 1)
	f.runPods("main", "widget: w", 2)
	f.Apply("apiVersion: v1\nkind: Pod\nmetadata: {name: leaving, labels: {widget: w}, finalizers: [example.com/hold]}\nspec: {containers: [{name: main, image: a}]}")
	f.Kubectl("wait", "--timeout=2m", "--for=jsonpath={.status.replicas}=3", "scaletarget/w")
	f.Kubectl("delete", "pod/leaving", "--wait=false")
	f.Kubectl("wait", "--timeout=2m", "--for=jsonpath={.status.replicas}=2", "scaletarget/w")
	f.Kubectl("patch", "pod/leaving", `--patch={"metadata": {"finalizers": null}}`)

	// This client fails on a selector with !=.
	scale, err := f.Client.Scales.Scales(f.Name).Get(t.Context(), scalebridgev1.Resource("scaletargets"), "w", metav1.GetOptions{})
	clustertest.Must(t, err)
	if scale.Status.Replicas != 2 || scale.Status.Selector != "role notin (hook),widget=w" {
		t.Errorf("the Scale has the status %+v", scale.Status)
	}
}

func TestScaleTargetGivesASelectorToAScaleThatHasNone(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{size: 2}")
	f.runPods("w", "widget: w", 2)
	f.SetLoad(metrics.Load{MilliCPU: 400})
	f.Apply(f.widgetTarget("w", `mapping: {selector: '{"widget": self.metadata.name}'}`))
	f.autoscale("scalebridge.dev/v1", "ScaleTarget", "w")
	f.waitForScalingActive("w", "ValidMetricFound")
	f.waitForCount("w", 4)
	f.wantWidgetSize("w", 4)
}

func TestScaleTargetPassesADeploymentThroughAndLeavesItWhenDeleted(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.runPods("web", "app: web", 2)
	f.Apply(f.example("scaletarget-deployment.yaml"))
	if target := f.waitForCount("web", 2); target.Status.Selector != "run=web" || !slices.Contains(target.Status.RevisionLabels, "pod-template-hash") {
		t.Errorf("the status is %+v", target.Status)
	}
	f.Kubectl("scale", "scaletarget/web", "--replicas=3")
	_, err := f.putScale("web", 1)
	f.wantRefusal(err, 422, "spec.minReplicas")
	f.Kubectl("scale", "deployment/web", "--replicas=4")
	f.waitForHistory("web", "External kubectl 3>4", "Requested admin 2>3")

	f.Kubectl("delete", "scaletarget/web")
	f.WaitForReadyPods("run=web", 4)
}

func TestScaleTargetPassesOnTheTargetsOwnRefusal(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.Apply("apiVersion: example.com/v1\nkind: Pipeline\nmetadata: {name: p}\nspec: {stages: [{name: a, workers: 2}]}")
	f.Apply(targetManifest("p", "example.com/v1", "Pipeline", "p", "component: a"))
	_, err := f.putScale("p", 51)
	f.wantRefusal(err, 422, "should be less than or equal to 50")

	f.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [example.com], apiVersions: [v1], resources: [pipelines], operations: [UPDATE]}]
  validations: [{expression: "object.spec.stages[0].workers <= 5", message: at most 5, reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, f.Name))
	clustertest.Eventually(t, func() error {
		if result := f.TryKubectl("", "scale", "scaletarget/p", "--replicas=6", "--dry-run=server"); !strings.Contains(result.Stderr, "at most 5") {
			return fmt.Errorf("the policy is not in force: %s", result)
		}
		return nil
	})
	_, err = f.asHPA().putScale("p", 6)
	f.wantRefusal(err, 403, "at most 5")

	// The host would drop this field and report success.
	f.Apply(targetManifest("typo", "example.com/v1", "Pipeline", "p", "component: a, mapping: {replicasPath: '.spec.stages[0].worker'}"))
	_, err = f.putScale("typo", 3)
	f.wantRefusal(err, 422, `unknown field "spec.stages[0].worker"`)

	f.waitForCount("p", 2)
	f.waitForHistory("p")
}

func TestScaleTargetKeepsToItsBoundsAndNeverMovesACountByItself(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	const mapping = `mapping: {replicasPath: .spec.size, selector: '"a=b"', maxReplicas: self.spec.most}`
	f.applyWidget("w", "{size: 3, most: 5}")
	f.Apply(f.widgetTarget("w", "scaleDown: Deny, maxReplicas: 8, "+mapping))
	hpa := f.asHPA()

	hpa.scale("w", 2, 3)
	_, err := f.putScale("w", 2)
	f.wantRefusal(err, 422, "spec.scaleDown is Deny")
	hpa.scale("w", 9, 5)
	_, err = f.putScale("w", 6)
	f.wantRefusal(err, 422, "the target's own maxReplicas")
	f.patchWidget("w", "someone", `{"spec": {"most": 20}}`)
	hpa.scale("w", 9, 8)

	f.Apply(f.widgetTarget("w", "maxReplicas: 4, externalChanges: Revert, "+mapping))
	if target := f.waitForCount("w", 8); !meta.IsStatusConditionTrue(target.Status.Conditions, scalebridgev1.ConditionOutOfBounds) {
		t.Errorf("the conditions are %+v, want OutOfBounds", target.Status.Conditions)
	}
	f.wantWidgetSize("w", 8)
}

func TestScaleTargetWithAnExpressionIsReadOnly(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{size: 3}")
	f.Apply(f.widgetTarget("w", `mapping: {replicasExpression: 2 * self.spec.size, selector: '"a=b"'}`))
	f.waitForCount("w", 6)
	for _, replicas := range []int32{6, 7} {
		_, err := f.putScale("w", replicas)
		f.wantRefusal(err, 405, "read-only")
	}
}

func TestScaleTargetRefusesBadInputAndNamesTheField(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	profile := func(mapping string) string {
		return fmt.Sprintf("apiVersion: scalebridge.dev/v1\nkind: ScaleProfile\nmetadata: {name: %s}\nspec: {group: a.example.com, kind: A, mapping: %s}", f.Name, mapping)
	}
	f.Apply(f.widgetTarget("fixed", widgetMapping))
	for manifest, want := range map[string][]string{
		f.widgetTarget("w", "mapping: {replicasPath: '.spec.a[*].b'}"):                   {"spec.mapping.replicasPath", "position 9"},
		f.widgetTarget("w", "mapping: {replicasPath: .metadata.name}"):                   {"spec.mapping.replicasPath", "under .spec"},
		f.widgetTarget("w", "mapping: {selector: 'self.('}"):                             {"spec.mapping.selector", "position 1:6"},
		f.widgetTarget("w", "mapping: {selector: '1 + 1'}"):                              {"spec.mapping.selector", "not int"},
		f.widgetTarget("w", "minReplicas: 3, maxReplicas: 2"):                            {"spec.minReplicas"},
		f.widgetTarget("w", "scaleDown: Never"):                                          {"spec.scaleDown", `"Deny"`},
		f.widgetTarget("w", "profile: dragonfly"):                                        {"spec.profile", "describes Dragonfly"},
		targetManifest("w", "v1", "Secret", "a", ""):                                     {"spec.targetRef.kind", "only ReplicationController"},
		targetManifest("w", "storage.k8s.io/v1", "CSINode", "a", ""):                     {"spec.targetRef.kind", "cluster-scoped"},
		targetManifest("w", "scalebridge.dev/v1", "ScaleGroup", "a", ""):                 {"spec.targetRef.apiVersion"},
		targetManifest("w", "../v1", "Deployment", "a", ""):                              {"spec.targetRef.apiVersion"},
		targetManifest("w", "apps/v1", "Deployment", "../a", ""):                         {"spec.targetRef.name"},
		targetManifest("fixed", f.group+"/v1", "Widget", "other", ""):                    {"spec.targetRef.name", "immutable"},
		targetManifest("fixed", "example.com/v1", "Widget", "fixed", ""):                 {"spec.targetRef.apiVersion", "immutable"},
		profile("{replicasPath: .status.a}"):                                             {"spec.mapping.replicasPath", "position 1"},
		profile("{minReplicas: 'size(self.a.map(x, self.a.map(y, self.a.map(z, z))))'}"): {"spec.mapping.minReplicas", "position 1:44", "cost"},
	} {
		f.wantRefusal(f.TryApply(manifest), 422, want...)
	}
}

func TestScaleTargetWarnsOfATargetThatAnOperatorOwns(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.runPods("web", "app: web", 1)
	child := f.Kubectl("get", "replicasets", "-o=jsonpath={.items[0].metadata.name}")
	ns, warnings := f.WithWarnings()
	ns.Apply(targetManifest("parent", "apps/v1", "Deployment", "web", ""))
	ns.Apply(targetManifest("child", "apps/v1", "ReplicaSet", child, ""))
	if got := warnings.All(); len(got) != 1 || !strings.Contains(got[0], `is owned by Deployment "web"`) {
		t.Errorf("got the warnings %q, want one that names the owner", got)
	}
}
