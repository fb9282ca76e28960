package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestAPlainUninstallLosesNoPodAndBlocksNoNamespace(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install()
		system, operator := clustertest.In(t, n.Cluster, cluster.ServerNamespace), newOperator(t, n)
		shop := openShop(t, n)
		// uninstall acts while the garbage collector knows the kind, and so believes a 404.
		uninstall := func(remove func()) {
			t.Helper()
			shop.restartCollector("apps.scalebridge.dev/v1", "DeploymentConfig")
			remove()
			shop.LookUpOwners("web-1")
			shop.expectNoAPIService()
			shop.expectNoPodLost()
		}

		uninstall(func() { operator.follow("Uninstall") })
		system.Kubectl("wait", "--for=delete", "pods", "--all", "--timeout=100s")

		t.Log("a new release finds the configs on the volume")
		n.StartInstall()
		n.WaitForServer()
		shop.Kubectl("wait", "rc/web-1", "--for=jsonpath={.metadata.ownerReferences[0].name}=web", "--timeout=100s")
		shop.Kubectl("scale", "deploymentconfigs.apps.scalebridge.dev/web", "--replicas=2")
		shop.WaitForReadyPods("app=web", 2)
		shop.expectNoPodLost()

		t.Log("a move of the store cuts the server off, and an upgrade brings it back")
		operator.follow("Move to an external etcd")
		if info, err := os.Stat(filepath.Join(operator.dir, "backup.db")); err != nil || info.Size() == 0 {
			t.Fatalf("there is no snapshot: %v", err)
		}
		n.must("helm", "upgrade", "scalebridge", n.packagedChart(clustertest.Path(t, ".")), "--namespace", cluster.ServerNamespace, "--force-conflicts")
		n.WaitForServer()

		t.Log("the server is down, and no hook runs")
		uninstall(func() {
			system.Kubectl("scale", "deployment/scalebridge", "--replicas=0")
			shop.Kubectl("wait", "apiservice/v1.apps.scalebridge.dev", "--for=condition=Available=false", "--timeout=100s")
			n.must("helm", "uninstall", "scalebridge", "--namespace", cluster.ServerNamespace, "--no-hooks")
		})
		shop.restartCollector("v1", "ConfigMap")
		shop.Kubectl("delete", "namespace", cluster.ServerNamespace, "--timeout=100s")
		shop.expectNoPodLost()

		t.Log("the ReplicationController still replaces a pod")
		shop.Kubectl("delete", "pod", shop.Pods("app=web")[0].Name)
		shop.WaitForReadyPods("app=web", 2)
	})
}

// restartCollector starts a new garbage collector, and waits until it has deleted a decoy whose owner of that kind is missing.
func (s *shop) restartCollector(apiVersion, kind string) {
	s.t.Helper()
	s.Cluster.ControllerManager.Kill()
	s.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "decoy",
		"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": "gone", "uid": "1"}]}}`, apiVersion, kind))
	clustertest.Must(s.t, s.Cluster.ControllerManager.Start(s.t.Context()))
	s.Kubectl("wait", "--for=delete", "configmap/decoy", "--timeout=100s")
}

func (s *shop) expectNoAPIService() {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error {
		if left := s.Kubectl("get", "apiservices", "--selector="+cluster.NotAutomanaged, "-o=name"); strings.Contains(left, "scalebridge") || strings.Contains(left, "openshift") {
			return fmt.Errorf("APIServices are left:\n%s", left)
		}
		return nil
	})
}
