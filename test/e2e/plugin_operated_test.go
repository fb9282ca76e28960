package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const pluginOpenVersion = "{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}"

type pluginObject struct{ apiVersion, kind, name string }

// operate makes owner the controller of child, and keeps setting the child's spec.replicas to the owner's count,
// except while the lock that it returns is held.
func (u pluginUser) operate(owner, child pluginObject, count func(spec map[string]any) any) sync.Locker {
	u.t.Helper()
	live, err := u.Get(owner.apiVersion, owner.kind, owner.name)
	clustertest.Must(u.t, err)
	owners, err := u.Client.Resource(schema.FromAPIVersionAndKind(owner.apiVersion, owner.kind), u.Name)
	clustertest.Must(u.t, err)
	children, err := u.Client.Resource(schema.FromAPIVersionAndKind(child.apiVersion, child.kind), u.Name)
	clustertest.Must(u.t, err)
	reconcile := func(ctx context.Context, live *unstructured.Unstructured) error {
		_, err := children.Patch(ctx, child.name, types.MergePatchType, fmt.Appendf(nil,
			`{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q,"controller":true}]},"spec":{"replicas":%v}}`,
			owner.apiVersion, owner.kind, owner.name, live.GetUID(), count(live.Object["spec"].(map[string]any))), metav1.PatchOptions{FieldManager: "operator"})
		return err
	}
	clustertest.Must(u.t, reconcile(u.t.Context(), live))
	var running sync.WaitGroup
	var round sync.Mutex
	u.t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(u.t.Context(), func(ctx context.Context) {
			round.Lock()
			defer round.Unlock()
			if live, err := owners.Get(ctx, owner.name, metav1.GetOptions{}); err == nil {
				_ = reconcile(ctx, live) // The next round tries again.
			}
		}, 500*time.Millisecond)
	})
	return &round
}

func (u pluginUser) scalesTo(replicas int) {
	u.t.Helper()
	u.loadFor(int64(replicas))
	u.WaitForReadyPods("app=web", replicas)
}

func TestAdviceForAFunctionThatItsMeshResetsWorks(t *testing.T) {
	const group, apiVersion = "compute.functionmesh.io", "compute.functionmesh.io/v1alpha1"
	u := newPluginUser(t)
	u.Apply(targetCRD(group, "FunctionMesh", "functionmeshes", pluginOpenVersion) + "---" + targetCRD(group, "Sink", "sinks", pluginOpenVersion))
	u.loadFor(2)
	u.Apply(`
{apiVersion: ` + apiVersion + `, kind: FunctionMesh, metadata: {name: mesh}, spec: {functions: [{name: out, replicas: 5}], sinks: [{name: log, replicas: 5}, {name: out, replicas: 2}]}}
---
{apiVersion: ` + apiVersion + `, kind: Sink, metadata: {name: mesh-out}, spec: {replicas: 2}}
` + strings.Replace(pluginWorkload("Deployment", "web", 2), "labels: {app: web}}", "labels: {app: web, "+group+"/component: sink, "+group+"/name: mesh-out}}", 1))
	mesh, sink := pluginObject{apiVersion, "FunctionMesh", "mesh"}, pluginObject{apiVersion, "Sink", "mesh-out"}
	meshOperator := u.operate(mesh, sink, func(spec map[string]any) any { return spec["sinks"].([]any)[1].(map[string]any)["replicas"] })
	u.operate(sink, pluginObject{"apps/v1", "Deployment", "web"}, func(spec map[string]any) any { return spec["replicas"] })
	u.WaitForReadyPods("app=web", 2)

	// Revert holds a count against the mesh, so that to let go of it would cost pods. The mesh's operator
	// rests meanwhile, since on a busy machine one of its writes may get past the webhook.
	meshOperator.Lock()
	resume := sync.OnceFunc(meshOperator.Unlock)
	defer resume()
	u.Apply(`{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: web}, spec: {externalChanges: Revert, targetRef: {apiVersion: ` + apiVersion + `, kind: Sink, name: mesh-out}}}
` + pluginHPA("web", pluginTargetRef, pluginCPU))
	u.scalesTo(3)
	u.follows("web", u.finds("web", "OwnedByOperator", "FunctionMesh mesh"))
	u.keepsReadyPods(func() {
		resume()
		u.healthy("web")
		u.scalesTo(4)
	})
	if got := u.Kubectl("get", "functionmesh/mesh", "-o=jsonpath={.spec.functions[*].replicas} {.spec.sinks[*].replicas}"); got != "5 5 4" {
		t.Errorf("the mesh's counts are %s", got)
	}
	for _, object := range []string{"functionmesh/mesh", "sink/mesh-out", "deployment/web"} {
		u.explains(object, "web")
	}
}

func TestAdviceForAWorkloadThatItsOwnerResetsWorks(t *testing.T) {
	t.Parallel()
	const scale = "specReplicasPath: .spec.size, statusReplicasPath: .status.size"
	for name, subresources := range map[string]string{
		"scale":       "{scale: {" + scale + ", labelSelectorPath: .status.selector}}",
		"no selector": "{scale: {" + scale + "}}",
		"no scale":    "{}",
	} {
		t.Run(name, func(t *testing.T) {
			u := newPluginUser(t)
			cache := pluginObject{u.installKind(subresources), "Cache", "web"}
			u.deploy(2)
			u.Apply("{apiVersion: " + cache.apiVersion + ", kind: Cache, metadata: {name: web}, spec: {size: 2}, status: {selector: app=web}}")
			u.operate(cache, pluginObject{"apps/v1", "Deployment", "web"}, func(spec map[string]any) any { return spec["size"] })
			finding := u.finds("web", "OwnedByOperator", "Cache web")
			if name == "no scale" {
				u.Apply(u.looks(finding))
				finding = u.finds("web", "OwnedByOperator")
			}
			u.follows("web", finding)
			// The HPA controller takes up to 30 seconds to learn of a new kind.
			if name != "scale" {
				u.scalesTo(3)
			}
		})
	}
}

func TestAnHPAThatBypassesItsScaleTargetIsNotTakenForHelm(t *testing.T) {
	u := newPluginUser(t)
	u.Label("scalebridge.dev/keep-count", "enabled")
	u.loadFor(1)
	newGuardApp(t, u.Namespace, guardDeployment).deliver(helmUpgrade(), strings.Replace(pluginWorkload("Deployment", "web", 1), "  replicas: 1\n", "", 1))
	u.Apply(targetManifest("web", "apps/v1", "Deployment", "web", "") + pluginHPA("web", pluginDeploymentRef, pluginCPU))
	u.Kubectl("wait", "scaletarget/web", "--for=condition=Ready", "--timeout="+clustertest.Patience.String())
	u.healthy("web")
	u.scalesTo(2)
	says := func(object, words string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			if result := u.run("explain", object); result.ExitCode != 0 || !strings.Contains(result.Stdout, words) {
				return fmt.Errorf("want no finding, and %q: %s", words, result)
			}
			return nil
		})
	}
	says("scaletarget/web", "the HPA controller set the count")
	says("hpa/web", "the HPA writes deployment/web directly")
	u.Kubectl("wait", "scaletarget/web", "--for=jsonpath={.status.history[0].to}=2", "--timeout="+clustertest.Patience.String())
	u.must("adopt", "hpa/web")
	u.Kubectl("label", "namespace", u.Name, "scalebridge.dev/keep-count-")
	says("hpa/web", "the HPA controller changed the count from 1 to 2")

	// The server has the HPA's status to go by, unless that comes seconds late. Then it gets another write.
	u.must("release", "hpa/web", "--keep-scaletarget")
	u.Label("scalebridge.dev/keep-count", "enabled")
	for replicas := 3; ; replicas++ {
		u.scalesTo(replicas)
		u.Kubectl("wait", "scaletarget/web", fmt.Sprint("--for=jsonpath={.status.history[0].to}=", replicas), "--timeout="+clustertest.Patience.String())
		if user := u.Kubectl("get", "scaletarget/web", "-o=jsonpath={.status.history[0].user}"); user == "kube-controller-manager" {
			break
		} else if replicas == 5 {
			t.Fatalf("the history says that %s changed the count", user)
		}
	}
}

func TestAdviceFreesAnHPAFromAScaleTargetThatUndoesItsWrites(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.Apply("{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: web}, spec: {externalChanges: Revert, targetRef: " + pluginDeploymentRef + "}}")
	clustertest.Eventually(t, func() error {
		if result := u.TryKubectl("", "scale", "deployment/web", "--dry-run=server", "--replicas=9"); !strings.Contains(result.Stderr, "stays at 1") {
			return fmt.Errorf("the count is not kept yet: %s", result)
		}
		return nil
	})
	u.loadFor(2)
	u.follows("web", u.finds("web", "ScaleTargetBypassed", "Revert"))
	u.WaitForReadyPods("app=web", 2)
}
