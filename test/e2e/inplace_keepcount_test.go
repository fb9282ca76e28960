package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// A deliverer puts a manifest into a namespace, as a GitOps tool would.
type deliverer func(a *guardApp, manifest string) clustertest.Result

func kubectlApply(flags ...string) deliverer {
	return func(a *guardApp, manifest string) clustertest.Result {
		return a.TryKubectl("---\n"+manifest, append([]string{"apply", "-f", "-"}, flags...)...)
	}
}

func helmUpgrade(flags ...string) deliverer {
	return func(a *guardApp, manifest string) clustertest.Result {
		return a.Run("", clustertest.Tool(a.t, "helm"), append([]string{"upgrade", "--install", "web", chartOf(a.t, manifest), "-n", a.Name}, flags...)...)
	}
}

var deliverers = map[string]deliverer{
	"client-side":      kubectlApply(),
	"server-side":      kubectlApply("--server-side", "--field-manager=kustomize-controller"),
	"forced":           kubectlApply("--server-side", "--force-conflicts"),
	"helm":             helmUpgrade(),
	"helm client-side": helmUpgrade("--server-side=false"),
}

// forcers take a field from whoever owns it, as Argo CD and Flux always do.
var forcers = map[string]deliverer{
	"client-side":      kubectlApply(),
	"server-side":      kubectlApply("--server-side", "--field-manager=kustomize-controller", "--force-conflicts"),
	"helm":             helmUpgrade("--force-conflicts"),
	"helm client-side": helmUpgrade("--server-side=false"),
}

func (a *guardApp) deliver(how deliverer, manifest string) clustertest.Result {
	a.t.Helper()
	result := how(a, manifest)
	if result.ExitCode != 0 {
		a.t.Fatal(result)
	}
	return result
}

// watchCounts returns a function that gives each count that a watch of web has seen from now on,
// once it has seen the version that is stored.
func (a *guardApp) watchCounts(resource schema.GroupVersionResource, count func(*unstructured.Unstructured) any) func() []string {
	a.t.Helper()
	objects := a.Client.Dynamic.Resource(resource).Namespace(a.Name)
	watch, err := objects.Watch(a.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=web"})
	clustertest.Must(a.t, err)
	var mu sync.Mutex
	var seen []string
	var generation int64
	go func() {
		for event := range watch.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok {
				mu.Lock()
				seen, generation = slices.Compact(append(seen, fmt.Sprint(count(object)))), object.GetGeneration()
				mu.Unlock()
			}
		}
	}()
	return func() (counts []string) {
		clustertest.Eventually(a.t, func() error {
			stored, err := objects.Get(a.t.Context(), "web", metav1.GetOptions{})
			mu.Lock()
			defer mu.Unlock()
			if counts = slices.Clone(seen); err == nil && stored.GetGeneration() != generation {
				return fmt.Errorf("the watch is at generation %d", generation)
			}
			return err
		})
		return counts
	}
}

func countAt(path ...string) func(*unstructured.Unstructured) any {
	return func(object *unstructured.Unstructured) any {
		count, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		return count
	}
}

// keptDeployment is a manifest. count is its field replicas, with a comma, or empty.
func keptDeployment(count, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {%s selector: {matchLabels: {app: web} }, template: %s } }`,
		count, strings.Replace(guardTemplate("{app: web}"), "web:1", image, 1))
}

// holdAt gives web an HPA that raises it to a count once, and then leaves it alone unless it falls below.
func (a *guardApp) holdAt(count int32) {
	a.t.Helper()
	a.apply(fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {scaleTargetRef: %s, minReplicas: %d, maxReplicas: 20}}`, a.front.ref(), count))
	a.reaches(count, count)
}

func newKeptApp(t *testing.T, workload guardFront) *guardApp {
	t.Helper()
	a := newGuardApp(t, newNamespace(t), workload)
	a.Label("scalebridge.dev/keep-count", "enabled")
	return a
}

func TestNoApplyResetsACountThatAnHPAHolds(t *testing.T) {
	t.Parallel()
	for name, how := range forcers {
		t.Run(name+" twin", func(t *testing.T) {
			t.Parallel()
			a := newGuardApp(t, newNamespace(t), guardDeployment)
			a.deliver(how, keptDeployment("replicas: 2,", "web:1"))
			a.holdAt(7)
			counts := a.watchCounts(guardDeployment.GroupVersionResource, countAt("spec", "replicas"))
			a.deliver(how, keptDeployment("replicas: 3,", "web:2"))
			if got := counts(); !slices.Contains(got, "3") {
				t.Errorf("without the label a watch saw the counts %q", got)
			}
		})
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newKeptApp(t, guardDeployment)
			a.deliver(how, keptDeployment("replicas: 2,", "web:1"))
			a.holdAt(7)
			counts := a.watchCounts(guardDeployment.GroupVersionResource, countAt("spec", "replicas"))
			imageIs := func(want string) {
				if got := a.Kubectl("get", "deployment/web", "-o=jsonpath={.spec.template.spec.containers[0].image}"); got != want {
					t.Errorf("the image is %s, want %s", got, want)
				}
			}
			for i, count := range []string{"replicas: 2,", ""} {
				image := fmt.Sprint("web:", i+2)
				if result := a.deliver(how, keptDeployment(count, image)); i == 0 && !strings.Contains(result.Stderr, ".spec.replicas stays at 7") {
					t.Errorf("there is no warning: %s", result)
				}
				imageIs(image)
				a.expectCountOwners("kube-controller-manager")
			}
			if strings.HasPrefix(name, "helm") {
				a.deliver(func(a *guardApp, _ string) clustertest.Result {
					return a.Run("", clustertest.Tool(t, "helm"), "rollback", "web", "1", "-n", a.Name, fmt.Sprint("--force-conflicts=", name == "helm"))
				}, "")
				imageIs("web:1")
			}
			if got := counts(); !slices.Equal(got, []string{"7"}) {
				t.Errorf("a watch saw the counts %q", got)
			}
		})
	}
}

func TestWhoeverMeansACountGetsIt(t *testing.T) {
	t.Parallel()
	a := newKeptApp(t, guardDeployment)
	apply := func(count int) {
		a.deliver(kubectlApply(), keptDeployment(fmt.Sprintf("replicas: %d,", count), "web:1"))
	}
	apply(2)
	apply(3)
	a.holdAt(3)
	counts := a.watchCounts(guardDeployment.GroupVersionResource, countAt("spec", "replicas"))
	a.Kubectl("scale", "deployment/web", "--replicas=4")
	a.Kubectl("patch", "deployment/web", "-p", `{"spec": {"replicas": 5}}`)
	apply(2)
	apply(0)
	apply(6)
	a.Kubectl("annotate", "deployment/web", "scalebridge.dev/keep-count=disabled")
	apply(7)
	if got := counts(); !slices.Equal(got, []string{"3", "4", "5", "0", "6", "7"}) {
		t.Errorf("a watch saw the counts %q", got)
	}
}

// A Function of Function Mesh is such a kind: it has a Scale and an HPA of its own.
func TestTheLabelKeepsTheCountOfAnyKindWithAScale(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]struct {
		front    guardFront
		manifest string
		path     []string
	}{
		"a kind without a right": {guardGadget, `{apiVersion: gadgets.example.com/v1, kind: Gadget, metadata: {name: web}, spec: {pool: {size: 1}, image: %s}}`, []string{"spec", "pool", "size"}},
		"a DeploymentConfig": {guardConfig, `{apiVersion: apps.scalebridge.dev/v1, kind: DeploymentConfig, metadata: {name: web},
  spec: {replicas: 1, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: %s}]}}}}`, []string{"spec", "replicas"}},
	} {
		for _, how := range []string{"client-side", "server-side"} {
			t.Run(name+" "+how, func(t *testing.T) {
				t.Parallel()
				a := newKeptApp(t, kind.front)
				installGadgets(a.Namespace)
				a.deliver(forcers[how], fmt.Sprintf(kind.manifest, "old"))
				a.holdAt(3)
				if kind.front == guardGadget {
					a.WaitForWebhookRule(guardGadget.GroupResource())
				}
				counts := a.watchCounts(kind.front.GroupVersionResource, countAt(kind.path...))
				owners := a.countOwners(kind.path...)
				a.deliver(forcers[how], fmt.Sprintf(kind.manifest, "new"))
				if got := counts(); !slices.Equal(got, []string{"3"}) {
					t.Errorf("a watch saw the counts %q", got)
				}
				if got := a.countOwners(kind.path...); !slices.Equal(got, owners) || !slices.Equal(got, []string{"kube-controller-manager"}) {
					t.Errorf("the count's owners went from %q to %q", owners, got)
				}
			})
		}
	}
}

// awaitKept waits until the host sends a ScaleTarget's target to the webhook.
func (f *targetFixture) awaitKept(object, patch string) {
	f.t.Helper()
	clustertest.Eventually(f.t, func() error {
		if result := f.TryKubectl("", "patch", object, "--type=merge", "--dry-run=server", "-p", patch); !strings.Contains(result.Stderr, "externalChanges: Revert") {
			return fmt.Errorf("the count is not kept yet: %s", result)
		}
		return nil
	})
}

func TestRevertKeepsACountInAReorderedListWithNoLabel(t *testing.T) {
	t.Parallel()
	const pipeline = `{apiVersion: example.com/v1, kind: Pipeline, metadata: {name: web}, spec: {stages: [%s]} }`
	for name, how := range deliverers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newTargetFixture(t)
			a := newGuardApp(t, f.Namespace, guardFrontOf("example.com/v1", "Pipeline"))
			a.deliver(how, fmt.Sprintf(pipeline, "{name: a, workers: 1}, {name: b, workers: 1}"))
			f.Apply(targetManifest("b", "example.com/v1", "Pipeline", "web", "externalChanges: Revert, component: b"))
			f.scale("b", 9, 9)
			f.awaitKept("pipelines.example.com/web", `{"spec": {"stages": [{"name": "b", "workers": 0}]}}`)
			counts := a.watchCounts(a.front.GroupVersionResource, func(object *unstructured.Unstructured) any {
				return countAt("spec", "stages")(object)
			})
			a.deliver(how, fmt.Sprintf(pipeline, "{name: b, workers: 1}, {name: a, workers: 2}"))
			a.deliver(how, fmt.Sprintf(pipeline, "{name: a, workers: 3}, {name: b}"))
			if got, want := counts(), []string{
				"[map[name:a workers:1] map[name:b workers:9]]", "[map[name:b workers:9] map[name:a workers:2]]", "[map[name:a workers:3] map[name:b workers:9]]",
			}; !slices.Equal(got, want) {
				t.Errorf("a watch saw %q, want %q", got, want)
			}
			f.waitForHistory("b", "Requested admin 1>9")
		})
	}
}

func TestRevertKeepsACountAgainstItsOwnScaleToo(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	a := newGuardApp(t, f.Namespace, guardDeployment)
	a.deliver(deliverers["server-side"], keptDeployment("replicas: 1,", "web:1"))
	f.Apply(targetManifest("web", "apps/v1", "Deployment", "web", "externalChanges: Revert"))
	f.awaitKept("deployment/web", `{"spec": {"replicas": 0}}`)
	f.scale("web", 3, 3)
	counts := a.watchCounts(guardDeployment.GroupVersionResource, countAt("spec", "replicas"))
	a.Kubectl("scale", "deployment/web", "--replicas=1")
	a.deliver(deliverers["server-side"], keptDeployment("replicas: 1,", "web:2"))
	f.scale("web", 2, 2)
	if got := counts(); !slices.Equal(got, []string{"3", "2"}) {
		t.Errorf("a watch saw the counts %q", got)
	}
}
