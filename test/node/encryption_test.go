package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestTheDocumentedEncryptionCoversTheVolumeAndItsBackups(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install()
		ns, operator := clustertest.NewNamespace(t, n.Cluster), newOperator(t, n)
		ns.Apply(deploymentConfig("before", "plain-text"))
		operator.follow("Encryption")
		n.WaitForServer()
		ns.Apply(deploymentConfig("after", "secret-text"))
		ns.Kubectl("scale", "deploymentconfigs.apps.openshift.io/after", "--replicas=2")
		operator.follow("Back up")

		files, err := filepath.Glob(filepath.Join(Volume, "etcd", "member", "*", "*"))
		clustertest.Must(t, err)
		plain := 0
		for _, file := range append(files, filepath.Join(operator.dir, "backup.db")) {
			content, err := os.ReadFile(file)
			clustertest.Must(t, err)
			if strings.Contains(string(content), "secret-text") {
				t.Errorf("%s has a config in the clear", file)
			}
			if strings.Contains(string(content), "plain-text") {
				plain++
			}
		}
		if plain < 3 {
			t.Errorf("want the config from before in the database, its log and the backup, but %d files have it", plain)
		}

		operator.follow("Restore")
		n.WaitForServer()
		for name, want := range map[string]string{"before": "1", "after": "2"} {
			if got := ns.Kubectl("get", "deploymentconfigs.apps.openshift.io", name, "--subresource=scale", "-o=jsonpath={.spec.replicas}"); got != want {
				t.Errorf("the Scale of %s has %s replicas, want %s", name, got, want)
			}
		}
	})
}

func TestThreeRunningServersTurnEncryptionOnInTwoSteps(t *testing.T) {
	Run(t, func(n *Node) {
		n.AddVolumes(3)
		n.StartInstall("--set=replicas=3,resources.requests.cpu=50m")
		n.WaitForMembers()
		shop, operator := openShop(t, n), newOperator(t, n)
		stop := shop.poll()

		const identity = "  - identity: {}\n"
		operator.paste("operations.md", "kind: EncryptionConfiguration", identity, "", "providers:\n", "providers:\n"+identity)
		n.WaitForMembers()
		shop.Kubectl("annotate", "deploymentconfigs.apps.scalebridge.dev/web", "step=plain-text")

		secrets := n.Kube.CoreV1().Secrets(cluster.ServerNamespace)
		secret, err := secrets.Get(t.Context(), "scalebridge-encryption", metav1.GetOptions{})
		clustertest.Must(t, err)
		secret.StringData = map[string]string{"encryption.yaml": strings.Replace(string(secret.Data["encryption.yaml"]), identity, "", 1) + identity}
		_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
		clustertest.Must(t, err)
		operator.paste("operations.md", "rollout restart")
		n.WaitForMembers()
		shop.Kubectl("annotate", "--overwrite", "deploymentconfigs.apps.scalebridge.dev/web", "step=secret-text")
		if gap := stop(); gap > hpaPeriod {
			t.Errorf("no read succeeded for %s", gap)
		}
		shop.expectConfigs("idle web")

		operator.follow("Back up three servers")
		backup := clustertest.ReadFile(t, filepath.Join(operator.dir, "backup.db"))
		if first, second := strings.Contains(backup, "plain-text"), strings.Contains(backup, "secret-text"); !first || second {
			t.Errorf("in the clear: the write after the first step, %t, and after the second, %t; want only the first", first, second)
		}
	})
}
