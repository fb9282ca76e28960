package node

import (
	"fmt"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// Each step of a runaway brings pods that metrics-server has no sample of yet.
func TestExplainNeverCallsARunawayHealthy(t *testing.T) {
	Run(t, func(n *Node) {
		ns := clustertest.NewNamespace(t, n.Cluster)
		ns.Apply(fmt.Sprintf(startupDeployment, "web", WorkloadImage))
		ns.WaitForReadyPods("app", 4)
		ns.Apply(fmt.Sprintf(startupHPA, "apps/v1", "Deployment", "web", meanMemory(t, ns, 4)*10/7))
		ns.Kubectl("wait", "hpa/web", "--for=condition=ScalingActive", "--timeout=110s")
		explain := func() clustertest.Result { return ns.Run("", n.programs.Plugin, "explain", "web", "-n", ns.Name) }
		if result := explain(); !strings.Contains(result.Stdout, "RolloutWouldInflate") {
			t.Errorf("want a warning before the rollout: %s", result)
		}

		// The new pods are ready, but never available.
		ns.Kubectl("patch", "deployment/web", "--patch", `{"spec": {"minReadySeconds": 590, "template": {"metadata": {"labels": {"revised": "true"}}}}}`)
		runs := map[string]int{}
		defer func() { t.Logf("explain ran so often at each count: %v", runs) }()
		clustertest.Within(t, 2*hpaPatience, func() error {
			count := ns.Kubectl("get", "deployment/web", "-o=jsonpath={.spec.replicas}")
			result := explain()
			if runs[count]++; result.ExitCode != 1 || count != "4" && !strings.Contains(result.Stdout, "RolloutInflates") || strings.Contains(result.Stdout, "AtMaxReplicas") {
				t.Errorf("at %s replicas, want the rollout to be blamed: %s", count, result)
			}
			if count != "10" || runs[count] < 15 {
				return fmt.Errorf("the count is %s, and not yet at rest at the maximum", count)
			}
			return nil
		})
	})
}
