package node

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// scaleInWorkers has an HPA that would want one pod, but for its minimum.
const scaleInWorkers = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 5
  selector: {matchLabels: {app: worker}}
  template: %s
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 5
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: "1"}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
`

func TestADecreaseSparesAPodThatSaysItIsBusyAndOneThatUsesCPU(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install("--set=scaleIn.enabled=true")
		labelled, twin := clustertest.NewNamespace(t, n.Cluster), clustertest.NewNamespace(t, n.Cluster)
		labelled.Label("scalebridge.dev/scale-in", "enabled")
		both, busy := []*clustertest.Namespace{labelled, twin}, map[*clustertest.Namespace][]string{}
		for _, ns := range both {
			ns.Apply(fmt.Sprintf(scaleInWorkers, podTemplate("worker")))
			pods := ns.WaitForReadyPods("app", 5)
			busy[ns] = []string{pods[0].Name, pods[1].Name}
			ns.Kubectl("annotate", "pod", "--all", "scalebridge.dev/busy-above=cpu=20m")
			ns.Kubectl("annotate", "pod", pods[0].Name, "scalebridge.dev/busy=true")
			ns.Kubectl("get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:8080/proxy/work", ns.Name, pods[1].Name))
			// A stock ReplicaSet is then sure to take them.
			ns.Kubectl("annotate", "pod", pods[0].Name, pods[1].Name, "controller.kubernetes.io/pod-deletion-cost=-1")
		}
		clustertest.Within(t, hpaPatience, func() error {
			samples, err := podSamples(t, labelled, "app", 5)
			for _, sample := range samples {
				if used := sample.Containers[0].Usage.Cpu().MilliValue(); (used > 20) != (sample.Name == busy[labelled][1]) {
					return fmt.Errorf("%s uses %dm", sample.Name, used)
				}
			}
			return err
		})

		released := time.Now()
		for _, ns := range both {
			ns.Kubectl("patch", "hpa/worker", "-p", `{"spec": {"minReplicas": 1}}`)
		}
		leaves := func(ns *clustertest.Namespace, want int) (left []string) {
			clustertest.Within(t, hpaPatience, func() error {
				left = nil
				for _, pod := range ns.Pods("app") {
					left = append(left, pod.Name)
				}
				if len(left) > want {
					return fmt.Errorf("%s has the pods %q", ns.Name, left)
				}
				return nil
			})
			t.Logf("after %s, %s has %q", time.Since(released).Round(time.Second), ns.Name, left)
			return left
		}
		if left := leaves(twin, 1); slices.Contains(busy[twin], left[0]) {
			t.Errorf("the twin has kept %s", left[0])
		}
		leaves(labelled, 2)
		clustertest.Consistently(t, 20*time.Second, func() error {
			if pods := labelled.Pods("app"); len(pods) != 2 || !slices.Equal([]string{pods[0].Name, pods[1].Name}, busy[labelled]) {
				return fmt.Errorf("want just %q:\n%s", busy[labelled], labelled.Kubectl("get", "pods,events"))
			}
			return nil
		})
		t.Log(labelled.Kubectl("get", "events", "--field-selector=source=scalebridge,involvedObject.kind=Deployment"))
	})
}
