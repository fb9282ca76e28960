package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/test/argo"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// A guardFront is a kind that an HPA can point at.
type guardFront struct {
	schema.GroupVersionResource
	kind string
}

func guardFrontOf(apiVersion, kind string) guardFront {
	version := schema.FromAPIVersionAndKind(apiVersion, kind).GroupVersion()
	return guardFront{version.WithResource(strings.ToLower(kind) + "s"), kind}
}

var (
	guardDeployment = guardFrontOf("apps/v1", "Deployment")
	guardRollout    = guardFrontOf(argo.APIVersion, argo.Kind)
	guardConfig     = guardFrontOf("apps.scalebridge.dev/v1", "DeploymentConfig")
	guardTarget     = guardFrontOf("scalebridge.dev/v1", "ScaleTarget")
	guardGroup      = guardFrontOf("scalebridge.dev/v1", "ScaleGroup")
)

func (f guardFront) ref() string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, name: web}", f.GroupVersion(), f.kind)
}

const (
	guardCPU    = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}`
	guardMemory = `{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 85}}}`
)

// guardLoad is CPU load that so many replicas carry at their target, and a percentage of memory.
func guardLoad(replicas, memory int64) metrics.Load {
	return metrics.Load{MilliCPU: replicas * 500, MemoryBytes: memory << 20}
}

func guardTemplate(labels string) string {
	return fmt.Sprintf(`{metadata: {labels: %s}, spec: {containers: [{name: app, image: "web:1", resources: {requests: {cpu: "1", memory: 100Mi}}}]}}`, labels)
}

func guardPodTemplate(t *testing.T, labels map[string]string) (template corev1.PodTemplateSpec) {
	t.Helper()
	clustertest.Must(t, yaml.Unmarshal([]byte(guardTemplate("{}")), &template))
	template.Labels = labels
	return template
}

// A guardApp is a workload called web, alone in a namespace, with the pod label app=web.
type guardApp struct {
	*clustertest.Namespace
	t *testing.T
	// front is what its HPA scales.
	front guardFront
	// revised names the objects that hold a pod template, which are of the kind workload.
	workload guardFront
	revised  []string
	canary   argo.Rollout
}

func newGuardApp(t *testing.T, ns *clustertest.Namespace, workload guardFront) *guardApp {
	return &guardApp{Namespace: ns, t: t, front: workload, workload: workload, revised: []string{"web"}}
}

func guardDeploymentYAML(name string, replicas int, surge string) string {
	labels := fmt.Sprintf("{app: web, part: %s}", name)
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: %s},
  strategy: {rollingUpdate: {maxSurge: %s, maxUnavailable: 0}}, template: %s}}`, name, replicas, labels, surge, guardTemplate(labels))
}

// apply applies a manifest in YAML's flow style, which would otherwise be taken for JSON.
func (a *guardApp) apply(manifest string) {
	a.t.Helper()
	a.Apply("---\n" + manifest)
}

func newGuardDeployment(t *testing.T, ns *clustertest.Namespace, replicas int, surge string) *guardApp {
	t.Helper()
	a := newGuardApp(t, ns, guardDeployment)
	a.apply(guardDeploymentYAML("web", replicas, surge))
	a.WaitForReadyPods("app=web", replicas)
	return a
}

func newGuardStatefulSet(t *testing.T, ns *clustertest.Namespace, replicas int) *guardApp {
	t.Helper()
	a := newGuardApp(t, ns, guardFrontOf("apps/v1", "StatefulSet"))
	a.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {replicas: %d, podManagementPolicy: Parallel,
  selector: {matchLabels: {app: web}}, template: %s}}`, replicas, guardTemplate("{app: web}")))
	a.WaitForReadyPods("app=web", replicas)
	return a
}

// newGuardConfig runs a DeploymentConfig of 8 replicas with a surge of 50%.
func newGuardConfig(t *testing.T, mode string) *guardApp {
	t.Helper()
	a := newGuardApp(t, newNamespace(t), guardConfig)
	a.apply(fmt.Sprintf(`{apiVersion: apps.scalebridge.dev/v1, kind: DeploymentConfig, metadata: {name: web}, spec: {replicas: 8, rolloutGuard: %s,
  strategy: {type: Rolling, rollingParams: {maxSurge: 50%%, maxUnavailable: 0}}, template: %s}}`, mode, guardTemplate("{app: web}")))
	a.WaitForReadyPods("app=web", 8)
	a.Kubectl("wait", "--timeout=2m", "deploymentconfigs.apps.scalebridge.dev/web",
		`--for=jsonpath={.status.conditions[?(@.type=="Progressing")].reason}=NewReplicationControllerAvailable`)
	return a
}

// newGuardGroup runs 8 replicas in two Deployments, each with a surge of 50%.
func newGuardGroup(t *testing.T, mode string) *guardApp {
	t.Helper()
	a := newGuardApp(t, newNamespace(t), guardDeployment)
	a.front, a.revised = guardGroup, []string{"a", "b"}
	for _, name := range a.revised {
		a.apply(guardDeploymentYAML(name, 4, "50%"))
	}
	a.apply(fmt.Sprintf(`{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, metadata: {name: web}, spec: {replicas: 8, rolloutGuard: %s,
  selector: {matchLabels: {app: web}}, members: [
    {name: a, targetRef: {apiVersion: apps/v1, kind: Deployment, name: a}},
    {name: b, targetRef: {apiVersion: apps/v1, kind: Deployment, name: b}}]}}`, mode))
	a.WaitForReadyPods("app=web", 8)
	return a
}

func newGuardCanary(t *testing.T, ns *clustertest.Namespace, replicas int) *guardApp {
	t.Helper()
	a := newGuardApp(t, ns, guardRollout)
	clustertest.Must(t, argo.Install(t.Context(), ns.Client.Config))
	controller, err := argo.Start(t.Context(), ns.Client.Config, ns.Name)
	clustertest.Must(t, err)
	a.canary, err = controller.Create(t.Context(), "web", int32(replicas), guardPodTemplate(t, map[string]string{"app": "web"}))
	clustertest.Must(t, err)
	a.WaitForReadyPods("app=web", replicas)
	return a
}

// fronted puts a ScaleTarget with these further spec fields between the workload and its HPA.
func (a *guardApp) fronted(fields ...string) *guardApp {
	a.t.Helper()
	a.front = guardTarget
	a.apply(fmt.Sprintf(`{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: web}, spec: {targetRef: %s, %s}}`,
		a.workload.ref(), strings.Join(fields, ", ")))
	return a
}

// A guardHPA says how an HPA differs from one that holds CPU at 50% and memory at 85% with 1 to 20 replicas.
type guardHPA struct {
	minReplicas, maxReplicas int
	metrics                  []string
	behavior                 string
}

// autoscale gives the app a load and an HPA, and waits until the HPA has read its metrics.
func (a *guardApp) autoscale(hpa guardHPA, loads ...metrics.Load) *guardApp {
	a.t.Helper()
	a.SetLoad(loads...)
	if hpa.metrics == nil {
		hpa.metrics = []string{guardCPU, guardMemory}
	}
	clustertest.Eventually(a.t, func() error { _, err := a.scale(); return err })
	a.apply(fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {scaleTargetRef: %s, minReplicas: %d, maxReplicas: %d, metrics: [%s], behavior: %s}}`,
		a.front.ref(), cmp.Or(hpa.minReplicas, 1), cmp.Or(hpa.maxReplicas, 20), strings.Join(hpa.metrics, ", "), cmp.Or(hpa.behavior, "null")))
	clustertest.Eventually(a.t, func() error { return a.hpaIs("ScalingActive") })
	if a.front == guardGadget {
		a.WaitForWebhookRule(guardGadget.GroupVersion().WithResource("gadgets/scale").GroupResource())
	}
	return a
}

// stall starts a rolling update whose pods run, and so use memory, but never become ready.
func (a *guardApp) stall() *guardApp {
	a.t.Helper()
	for _, name := range a.revised {
		a.patch(a.workload, name, `{"spec": {"template": {"metadata": {"labels": {"revised": "true"}},
  "spec": {"containers": [{"name": "app", "image": "web:never-ready", "resources": {"requests": {"cpu": "1", "memory": "100Mi"}}}]}}}}`)
	}
	return a
}

// shiftTraffic starts a canary, and routes a percentage of the load to it.
func (a *guardApp) shiftTraffic(weight int32, load metrics.Load) *guardApp {
	a.t.Helper()
	a.SetLoad(guardRouted(weight, load))
	clustertest.Must(a.t, a.canary.StartCanary(a.t.Context(), weight))
	return a
}

func guardRouted(weight int32, load metrics.Load) metrics.Load {
	// The stable pods keep a trace of weight, so that they have the load until a canary is ready.
	load.WeightLabel, load.Weights = argo.RoleLabel, map[string]float64{"stable": 100.001 - float64(weight), "canary": float64(weight)}
	return load
}

func (a *guardApp) patch(kind guardFront, name, patch string) {
	a.t.Helper()
	_, err := a.Client.Dynamic.Resource(kind.GroupVersionResource).Namespace(a.Name).
		Patch(a.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	clustertest.Must(a.t, err)
}
