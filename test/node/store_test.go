package node

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestAVolumeThatTheServerCannotWriteIsCuredAsItsMessageSays(t *testing.T) {
	Run(t, func(n *Node) {
		system := clustertest.In(t, n.Cluster, cluster.ServerNamespace)
		// advice waits for the server's last words, as kubectl describe shows them, and returns the part that matches.
		advice := func(pattern string) (found []string) {
			t.Helper()
			clustertest.Eventually(t, func() error {
				message := system.Kubectl("get", "pods", "-o=jsonpath={..terminated.message}")
				if found = regexp.MustCompile(pattern).FindStringSubmatch(message); found == nil {
					return fmt.Errorf("want %q in the server's last words: %s", pattern, message)
				}
				t.Log(message)
				return nil
			})
			return found
		}
		// whileStopped also spares the test the kubelet's back-off.
		whileStopped := func(command ...string) {
			t.Helper()
			system.Kubectl("scale", "deployment/scalebridge", "--replicas=0")
			system.Kubectl("wait", "--for=delete", "pods", "--all", "--timeout=100s")
			n.must(command[0], command[1:]...)
			system.Kubectl("scale", "deployment/scalebridge", "--replicas=1")
		}
		cureOwner := func() {
			t.Helper()
			whileStopped(append(strings.Fields(advice("`(chown [^`]+)`.*hostPath")[1]), Volume)...)
			n.WaitForServer()
		}

		n.AddVolume("hostPath")
		n.StartInstall()
		cureOwner()

		whileStopped("chown", "-R", "1234:1234", filepath.Join(Volume, "etcd", "member", "wal"))
		cureOwner()

		whileStopped("mount", "--bind", "--read-only", Volume, Volume)
		advice("read-only file system.*mount a writable volume")
		whileStopped("umount", Volume)
		n.WaitForServer()
	})
}
