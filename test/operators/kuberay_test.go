package operators

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const gpuPods = "ray.io/group=gpu"

func startKubeRay(ctx context.Context, bin, source string) error {
	kubeconfig, err := install(ctx, "kuberay", "kuberay-operator", source, "config/crd/bases/*.yaml", "config/rbac/service_account.yaml", "config/rbac/role.yaml")
	if err != nil {
		return err
	}
	// The project's own binding leaves the namespace to kustomize.
	if err := shared.Apply(ctx, "", `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kuberay-operator},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kuberay-operator},
  subjects: [{kind: ServiceAccount, namespace: kuberay, name: kuberay-operator}]}`); err != nil {
		return err
	}
	health, err := cluster.FreePort()
	if err != nil {
		return err
	}
	return shared.Run(ctx, listens(health), filepath.Join(bin, "ray-operator"), "--kubeconfig="+kubeconfig, "--enable-leader-election=false",
		"--metrics-addr=0", "--reconcile-concurrency=4", fmt.Sprintf("--health-probe-bind-address=127.0.0.1:%d", health))
}

// rayCluster is called train, and has worker groups that leave their counts out.
func rayCluster(hosts int, groups ...string) string {
	const template = `{spec: {containers: [{name: ray, image: "ray:1", resources: {requests: {cpu: "1", memory: 100Mi}}}]}}`
	var specs []string
	for _, name := range groups {
		specs = append(specs, fmt.Sprintf("{groupName: %s, minReplicas: 1, maxReplicas: 10, numOfHosts: %d, rayStartParams: {}, template: %s}", name, hosts, template))
	}
	return fmt.Sprintf(`---
{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: train}, spec: {headGroupSpec: {rayStartParams: {}, template: %s}, workerGroupSpecs: [%s]}}`,
		template, strings.Join(specs, ", "))
}

func newRay(t *testing.T) *workload {
	t.Helper()
	t.Parallel()
	need(t, "kuberay")
	return &workload{Namespace: clustertest.NewNamespace(t, shared), t: t}
}

func (w *workload) gpuPodNames() (names []string) {
	for _, pod := range w.Pods(gpuPods) {
		if pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func TestTheRayExampleReachesTheCountThatItsLoadNeeds(t *testing.T) {
	t.Parallel()
	for hosts, want := range map[int]string{1: "6", 2: "3"} {
		t.Run(fmt.Sprint(hosts, " hosts"), func(t *testing.T) {
			w := newRay(t)
			w.Apply(rayCluster(hosts, "cpu", "gpu"))
			w.WaitForReadyPods(gpuPods, hosts)
			w.SetLoad(metrics.Load{Selector: map[string]string{"ray.io/group": "gpu"}, MilliCPU: 6 * 500})
			w.Apply(clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/scaletarget-ray.yaml")))
			w.WaitForReadyPods(gpuPods, 6)
			w.outlast(func() {})

			counts := strings.Fields(w.Kubectl("get", "scaletarget/gpu-workers", "-o=jsonpath={.status.replicas} {.status.history[*].to}"))
			if counts[0] != want || counts[1] != want || slices.Max(counts) != want {
				t.Errorf("the observed count and the history are %q, want them to end at %s and never pass it", counts, want)
			}
			if others := len(w.Pods("ray.io/group=cpu")); others != hosts {
				t.Errorf("the other group has %d pods, want %d", others, hosts)
			}
		})
	}
}

func TestAnApplyCostsARayClusterNoWorker(t *testing.T) {
	t.Parallel()
	atNine := func(t *testing.T, externalChanges string, flags ...string) (w *workload, apply func(groups ...string) clustertest.Result) {
		w = newRay(t)
		apply = func(groups ...string) clustertest.Result {
			result := w.TryKubectl(rayCluster(1, groups...), append([]string{"apply", "-f", "-"}, flags...)...)
			if result.ExitCode != 0 {
				t.Fatal(result)
			}
			return result
		}
		apply("cpu", "gpu")
		w.apply(`{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: gpu},
  spec: {targetRef: {apiVersion: ray.io/v1, kind: RayCluster, name: train}, component: gpu, externalChanges: %s}}`, externalChanges)
		w.Kubectl("wait", "--timeout=2m", "--for=condition=Ready", "scaletarget/gpu")
		w.Kubectl("scale", "scaletarget/gpu", "--replicas=9")
		w.WaitForReadyPods(gpuPods, 9)
		return w, apply
	}
	t.Run("twin", func(t *testing.T) {
		w, apply := atNine(t, "Accept")
		apply("gpu", "cpu")
		w.WaitForReadyPods(gpuPods, 1)
	})
	for name, flags := range map[string][]string{"client-side": nil, "server-side": {"--server-side"}, "forced": {"--server-side", "--force-conflicts"}} {
		t.Run(name, func(t *testing.T) {
			w, apply := atNine(t, "Revert", flags...)
			before := w.gpuPodNames()
			clustertest.Eventually(t, func() error {
				if result := w.TryKubectl(rayCluster(1, "gpu"), "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"); !strings.Contains(result.Stderr, "stays at 9") {
					return fmt.Errorf("the count is not kept yet: %s", result)
				}
				return nil
			})
			apply("cpu", "gpu")
			apply("gpu", "cpu")
			// The new group's pod shows that the operator has seen the last apply.
			apply("extra", "cpu", "gpu")
			w.WaitForReadyPods("ray.io/group=extra", 1)
			if after := w.gpuPodNames(); !slices.Equal(before, after) {
				t.Errorf("the workers went from %q to %q", before, after)
			}
		})
	}
}
