package node

import (
	"fmt"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestTheSpotExampleOverflowsWhileTheSchedulerFindsNoSpotNode(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install()
		ns := clustertest.NewNamespace(t, n.Cluster)
		example := clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/scalegroup-spot.yaml"))
		ns.Apply(strings.NewReplacer("image: nginx", "image: "+WorkloadImage, "cpu: 200m", "cpu: 10m", "overflowAfter: 2m", "overflowAfter: 40s").Replace(example))
		await := func(want string) {
			t.Helper()
			clustertest.Within(t, hpaPatience, func() error {
				const counts = "{.status.members[*].desiredReplicas}, ready {.status.members[*].readyReplicas}, in all {.status.replicas}"
				if got := ns.Kubectl("get", "scalegroup/web", "-o=jsonpath="+counts); got != want {
					return fmt.Errorf("the group has %q, want %q", got, want)
				}
				return nil
			})
		}
		await("1 4, ready 0 4, in all 4")
		if reason := ns.Kubectl("get", "pods", "--selector=pool=spot", "-o=jsonpath={..conditions[*].reason}"); reason != "Unschedulable" {
			t.Errorf("the spot pods are %q, want one that is unschedulable", reason)
		}

		ns.Kubectl("label", "nodes", "--all", "example.com/capacity-type=spot")
		await("3 1, ready 3 1, in all 4")
	})
}
