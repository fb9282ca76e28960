package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestTheDefaultInstallScalesOnRealCPUAndIsRestoredAndRemovedWithNoPodLost(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install()
		shop, operator := openShop(t, n), newOperator(t, n)
		shop.grow(2)

		operator.follow("Back up")
		shop.Apply(deploymentConfig("newer"))
		shop.WaitForReadyPods("app=newer", 1)
		shop.expectNoPodLost()

		operator.follow("Restore")
		n.WaitForServer()
		if _, err := shop.Get("apps.openshift.io/v1", "DeploymentConfig", "newer"); !apierrors.IsNotFound(err) {
			t.Fatalf("a config that is newer than the backup: %v, want 404", err)
		}
		shop.grow(3)
		shop.uninstall(operator)
	})
}

func TestAnUpgradeFromTheReleaseLosesNoPod(t *testing.T) {
	RunWithRelease(t, func(n *Node) {
		system := clustertest.In(t, n.Cluster, cluster.ServerNamespace)
		released := func() bool {
			return strings.Contains(system.Kubectl("exec", "deployment/scalebridge", "--", "/scalebridge-apiserver", "--version"), ReleasedVersion)
		}
		n.InstallRelease()
		if !released() {
			t.Fatal("the release's chart runs another server")
		}
		shop, operator := openShop(t, n), newOperator(t, n)
		shop.grow(2)

		operator.follow("Back up")
		operator.follow("Upgrade")
		n.WaitForServer()
		if released() {
			t.Fatal("the released server still runs")
		}
		shop.Kubectl("wait", "rc/idle-1", "--for=jsonpath={.metadata.ownerReferences[1].kind}=Namespace", "--timeout=100s")
		shop.grow(2)
		// What the release backed up is good for its successor.
		operator.follow("Restore")
		n.WaitForServer()
		shop.grow(3)
		shop.uninstall(operator)
	})
}

func TestARestoreOfATruncatedBackupStopsAndKeepsTheEvidence(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install()
		system := clustertest.In(t, n.Cluster, cluster.ServerNamespace)
		shop, operator := openShop(t, n), newOperator(t, n)
		operator.follow("Back up")
		shop.Apply(deploymentConfig("newer"))
		backup := filepath.Join(operator.dir, "backup.db")
		clustertest.Must(t, os.Truncate(backup, int64(len(clustertest.ReadFile(t, backup))/2)))

		if _, err := operator.try("Restore"); err == nil {
			t.Error("the recipe succeeded")
		}
		if log := system.Kubectl("logs", "scalebridge-restore"); !strings.Contains(log, "not a whole snapshot") {
			t.Errorf("the pod's log does not say why: %s", log)
		}
		if replicas := system.Kubectl("get", "deployment/scalebridge", "-o=jsonpath={.spec.replicas}"); replicas != "0" {
			t.Errorf("the recipe went on to scale the server to %s", replicas)
		}

		system.Kubectl("delete", "pod", "scalebridge-restore")
		system.Kubectl("scale", "deployment/scalebridge", "--replicas=1")
		n.WaitForServer()
		if _, err := shop.Get("apps.openshift.io/v1", "DeploymentConfig", "newer"); err != nil {
			t.Errorf("the store has changed: %v", err)
		}
		shop.expectNoPodLost()
	})
}
