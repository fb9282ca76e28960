package node

import (
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/discovery"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// Volume is the directory of the server's PersistentVolume.
const Volume = "/var/lib/volume"

const volumeManifest = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec:
  capacity: {storage: 5Gi}
  accessModes: [ReadWriteOnce]
  %s: {path: %s}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]
`

// Install installs the chart of `make dist` on a local volume, with further
// arguments for Helm, and waits until the server is available.
func (n *Node) Install(args ...string) {
	n.t.Helper()
	n.AddVolume("local")
	n.StartInstall(args...)
	n.WaitForServer()
}

// InstallRelease is Install for the chart and the server of the released commit.
func (n *Node) InstallRelease() {
	n.t.Helper()
	n.loadRelease()
	n.AddVolume("local")
	n.helmInstall(n.programs.Release)
	n.WaitForServer()
}

// AddVolume offers Volume, which root owns, as a PersistentVolume of the type "local" or "hostPath".
func (n *Node) AddVolume(volumeType string) {
	n.t.Helper()
	n.addVolume(volumeType, Volume)
}

// AddVolumes offers so many further local volumes.
func (n *Node) AddVolumes(count int) {
	n.t.Helper()
	for range count {
		n.addVolume("local", Volume+"-"+rand.String(5))
	}
}

func (n *Node) addVolume(volumeType, dir string) {
	n.t.Helper()
	clustertest.Must(n.t, os.Mkdir(dir, 0o755))
	clustertest.Must(n.t, n.Apply(n.t.Context(), "", fmt.Sprintf(volumeManifest, filepath.Base(dir), volumeType, dir, Name)))
}

// StartInstall is the helm install of Install alone.
func (n *Node) StartInstall(args ...string) {
	n.t.Helper()
	n.helmInstall(clustertest.Path(n.t, "."), args...)
}

// WaitForServer waits until the server's pod is up to date, and answers through kube-apiserver.
func (n *Node) WaitForServer() {
	n.t.Helper()
	n.must("kubectl", "--namespace", cluster.ServerNamespace, "rollout", "status", "deployment/scalebridge", "--timeout=110s")
	n.waitForAPIs()
}

// WaitForMembers is WaitForServer for the three pods of a StatefulSet.
func (n *Node) WaitForMembers() {
	n.t.Helper()
	n.must("kubectl", "--namespace", cluster.ServerNamespace, "rollout", "status", "statefulset/scalebridge", "--timeout=110s")
	n.waitForAPIs()
}

func (n *Node) waitForAPIs() {
	n.t.Helper()
	clustertest.Eventually(n.t, func() error {
		_, discovered, _, err := n.Kube.Discovery().(discovery.AggregatedDiscoveryInterface).GroupsAndMaybeResources()
		if err != nil {
			return err
		}
		for _, group := range []string{"scalebridge.dev", "apps.scalebridge.dev", "apps.openshift.io"} {
			if err := n.Kube.Discovery().RESTClient().Get().AbsPath("/apis", group, "v1").MaxRetries(0).Do(n.t.Context()).Error(); err != nil {
				return fmt.Errorf("%s: %w", group, err)
			}
			if discovered[schema.GroupVersion{Group: group, Version: "v1"}] == nil {
				return fmt.Errorf("%s is not in discovery", group)
			}
		}
		return nil
	})
}

func (n *Node) helmInstall(checkout string, args ...string) {
	n.t.Helper()
	n.must("helm", append([]string{"install", "scalebridge", n.packagedChart(checkout), "--namespace", cluster.ServerNamespace, "--create-namespace"}, args...)...)
}

func (n *Node) packagedChart(checkout string) string {
	n.t.Helper()
	charts, err := filepath.Glob(filepath.Join(checkout, "dist", "scalebridge-*.tgz"))
	if err != nil || len(charts) != 1 {
		n.t.Fatalf("want one chart in %s/dist, but found %v (%v)", checkout, charts, err)
	}
	return charts[0]
}
