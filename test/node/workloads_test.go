package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// hpaPatience covers the start of metrics-server, a pod's first samples, and the HPA's period.
const hpaPatience = 4 * time.Minute

// podTemplate is a pod of the workload, with these flags, that requests 10m of CPU.
func podTemplate(app string, flags ...string) string {
	args, _ := json.Marshal(append(flags, "-listen=:8080"))
	return fmt.Sprintf(`{metadata: {labels: {app: %s}}, spec: {containers: [{name: app, image: %q, args: %s,
    resources: {requests: {cpu: 10m, memory: 16Mi}}, readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2, timeoutSeconds: 10}}]}}`, app, WorkloadImage, args)
}

func deploymentConfig(name string, flags ...string) string {
	return fmt.Sprintf(`---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: %s}
spec:
  template: %s
`, name, podTemplate(name, flags...))
}

// scaleTarget is a Deployment, and a ScaleTarget of the same name in front of it.
func scaleTarget(name string, flags ...string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template: %[2]s
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: %[1]s}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
`, name, podTemplate(name, flags...))
}

// hpa aims at 10m of CPU for each pod.
func hpa(apiVersion, kind, name string, maxReplicas int) string {
	return fmt.Sprintf(`---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[3]s}
spec:
  scaleTargetRef: {apiVersion: %[1]s, kind: %[2]s, name: %[3]s}
  maxReplicas: %[4]d
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 100}}}]
`, apiVersion, kind, name, maxReplicas)
}

// A shop is two busy workloads and an idle one, each under an HPA. A busy pod uses two and a half
// times its target however many there are, so the HPAs of those go as far as they may.
type shop struct {
	*clustertest.Namespace
	t *testing.T
	// restarts has each pod that has been seen, none of which may go or restart.
	restarts map[types.UID]int32
}

func openShop(t *testing.T, n *Node) *shop {
	t.Helper()
	s := &shop{Namespace: clustertest.NewNamespace(t, n.Cluster), t: t, restarts: map[types.UID]int32{}}
	s.Apply(deploymentConfig("web", "-millicpu=25") + scaleTarget("worker", "-millicpu=25") + deploymentConfig("idle"))
	s.Apply(hpa("apps.openshift.io/v1", "DeploymentConfig", "idle", 5))
	s.WaitForReadyPods("app", 3)
	s.expectNoPodLost()
	return s
}

// grow lets the busy workloads have so many pods, and waits until their HPAs have made them.
func (s *shop) grow(replicas int) {
	s.t.Helper()
	s.Apply(hpa("apps.openshift.io/v1", "DeploymentConfig", "web", replicas) + hpa("scalebridge.dev/v1", "ScaleTarget", "worker", replicas))
	for name, want := range map[string]int{"web": replicas, "worker": replicas, "idle": 1} {
		clustertest.Within(s.t, hpaPatience, func() error {
			hpa, err := s.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(s.Name).Get(s.t.Context(), name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			metrics := hpa.Status.CurrentMetrics
			if len(metrics) == 0 || metrics[0].Resource == nil || int(hpa.Status.DesiredReplicas) != want {
				return fmt.Errorf("want the HPA %s to measure CPU and ask for %d pods: %+v", name, want, hpa.Status)
			}
			s.t.Logf("the HPA %s measures %s a pod, and asks for %d", name, metrics[0].Resource.Current.AverageValue, want)
			return nil
		})
		s.WaitForReadyPods("app="+name, want)
	}
	s.expectNoPodLost()
}

func (s *shop) expectNoPodLost() {
	s.t.Helper()
	clustertest.Must(s.t, s.noPodLost())
}

func (s *shop) noPodLost() error {
	now := map[types.UID]int32{}
	for _, pod := range s.Pods("app") {
		if pod.Status.Phase == corev1.PodRunning {
			now[pod.UID] = pod.Status.ContainerStatuses[0].RestartCount
			s.restarts[pod.UID] = 0
		}
	}
	if diff := cmp.Diff(s.restarts, now); diff != "" {
		return errors.New("pods have gone or restarted (-want +got):\n" + diff)
	}
	return nil
}

// uninstall follows the manual, and then has a new garbage collector look up the owner of everything.
func (s *shop) uninstall(o operator) {
	s.t.Helper()
	o.follow("Leave for good")
	s.expectNoAPIService()
	s.restartCollector("v1", "ConfigMap")
	s.Kubectl("delete", "namespace", "scalebridge-system", "--timeout=100s")
	s.expectNoPodLost()
}
