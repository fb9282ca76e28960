package node

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// startupDeployment has 4 pods that use half of the CPU that they request, once they have started.
const startupDeployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 4
  selector: {matchLabels: {app: %[1]s}}
  strategy: {rollingUpdate: {maxSurge: 100%%, maxUnavailable: 0}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers:
      - name: app
        image: %[2]s
        args: ["-listen=:8080", -millicpu=10]
        resources: {requests: {cpu: 20m, memory: 16Mi}}
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 5, timeoutSeconds: 10}
`

const startupTarget = `---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: guarded}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: guarded}
`

const startupHPA = `---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[3]s}
spec:
  scaleTargetRef: {apiVersion: %[1]s, kind: %[2]s, name: %[3]s}
  minReplicas: 4
  maxReplicas: 10
  metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
  - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: "%[4]d"}}}
`

// startupBurn makes new pods use three times their request for a minute, and only then turn ready.
const startupBurn = `[{"op": "replace", "path": "/spec/template/spec/containers/0/args",
  "value": ["-listen=:8080", "-millicpu=10", "-startup=60s", "-startup-millicpu=60", "-ready-after=60s"]}]`

// The memory of the starting pods misleads the HPA. When they turn ready, their last CPU sample
// is still that of their start, and must not be taken for the load that would justify its count.
func TestGuardHoldsARolloutWhosePodsBurnCPUBeforeTheyAreReady(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install()
		ns := clustertest.NewNamespace(t, n.Cluster)
		ns.Apply(fmt.Sprintf(startupDeployment, "guarded", WorkloadImage) + startupTarget + fmt.Sprintf(startupDeployment, "twin", WorkloadImage))
		ns.WaitForReadyPods("app", 8)

		memory := meanMemory(t, ns, 8)
		ns.Apply(fmt.Sprintf(startupHPA, "scalebridge.dev/v1", "ScaleTarget", "guarded", memory*10/7) +
			fmt.Sprintf(startupHPA, "apps/v1", "Deployment", "twin", memory*10/7))
		ns.Kubectl("wait", "hpa", "--all", "--for=condition=ScalingActive", "--timeout=110s")
		ns.Kubectl("patch", "deployment", "guarded", "twin", "--type=json", "--patch="+startupBurn)

		counts := map[string][]int32{}
		defer func() { t.Logf("the counts were %v, at %d bytes a pod", counts, memory) }()
		clustertest.Within(t, 2*hpaPatience, func() error {
			deployments, err := ns.Client.Kube.AppsV1().Deployments(ns.Name).List(t.Context(), metav1.ListOptions{})
			clustertest.Must(t, err)
			for _, d := range deployments.Items {
				counts[d.Name] = slices.Compact(append(counts[d.Name], *d.Spec.Replicas))
			}
			if !slices.Equal(counts["guarded"], []int32{4}) {
				t.Fatalf("the guarded count moved:\n%s", ns.Kubectl("describe", "scaletarget/guarded", "hpa/guarded"))
			}
			return startIsForgotten(t, ns)
		})
		if slices.Max(counts["twin"]) <= 4 {
			t.Error("the twin did not inflate")
		}
		if history := ns.Kubectl("get", "scaletarget/guarded", "-o=jsonpath={.status.history}"); history != "" {
			t.Errorf("the count has changed: %s", history)
		}
		held := ns.Kubectl("get", "events", "--field-selector=involvedObject.kind=ScaleTarget,reason=ScaleGuarded", `-o=jsonpath={range .items[*]}{.message}{"\n"}{end}`)
		if held == "" {
			t.Error("the guard held no write")
		}
		t.Log(held)
	})
}

// meanMemory is for a target that puts the pods at 70%, since what they need depends on the machine.
func meanMemory(t *testing.T, ns *clustertest.Namespace, pods int) (memory int64) {
	clustertest.Within(t, hpaPatience, func() error {
		samples, err := podSamples(t, ns, "app", pods)
		memory = 0
		for _, sample := range samples {
			memory += sample.Containers[0].Usage.Memory().Value() / int64(pods)
		}
		return err
	})
	return memory
}

// startIsForgotten returns nil once only new pods are left, each sampled well after it has started.
func startIsForgotten(t *testing.T, ns *clustertest.Namespace) error {
	// That is the start, a sample's window, and two periods of the HPA.
	const age = 60*time.Second + 15*time.Second + 30*time.Second
	pods := ns.Pods("app=guarded")
	for _, pod := range pods {
		if !slices.Contains(pod.Spec.Containers[0].Args, "-startup=60s") {
			return fmt.Errorf("the old pod %s still runs", pod.Name)
		}
	}
	samples, err := podSamples(t, ns, "app=guarded", len(pods))
	for _, sample := range samples {
		for _, pod := range pods {
			if pod.Name == sample.Name && sample.Timestamp.Sub(pod.Status.StartTime.Time) < age {
				return fmt.Errorf("%s was last sampled at %s", pod.Name, sample.Timestamp)
			}
		}
	}
	return err
}

// podSamples returns what metrics-server has of so many pods.
func podSamples(t *testing.T, ns *clustertest.Namespace, selector string, want int) ([]metricsv1beta1.PodMetrics, error) {
	raw, err := ns.Client.Kube.Discovery().RESTClient().Get().
		AbsPath("/apis/metrics.k8s.io/v1beta1/namespaces", ns.Name, "pods").Param("labelSelector", selector).DoRaw(t.Context())
	if err != nil {
		return nil, err
	}
	var list metricsv1beta1.PodMetricsList
	if err := json.Unmarshal(raw, &list); err != nil {
		return nil, err
	}
	if len(list.Items) != want {
		return nil, fmt.Errorf("%d pods that match %q have metrics, want %d", len(list.Items), selector, want)
	}
	return list.Items, nil
}
