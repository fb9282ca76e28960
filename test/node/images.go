package node

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// WorkloadImage runs ./workload, whose flags set its use of CPU and its readiness.
const WorkloadImage = "workload:test"

// Registry is on the node's own loopback. It has this checkout's image, as `make image` pushes it.
const Registry = "127.0.0.1:5000"

// pullServer fills Registry. containerd also gets that image under the name that the chart has by default.
func (n *Node) pullServer() {
	n.t.Helper()
	n.run(func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", Registry)
		if err != nil {
			return err
		}
		return connection.Close()
	}, clustertest.Path(n.t, "bin/registry"))

	var chart struct{ AppVersion string }
	clustertest.Must(n.t, yaml.Unmarshal([]byte(clustertest.ReadFile(n.t, clustertest.Path(n.t, "artifacts/chart/Chart.yaml"))), &chart))
	server := clustertest.Path(n.t, "dist/scalebridge-apiserver_linux_"+runtime.GOARCH)
	n.t.Log("pushed", n.must(clustertest.Path(n.t, "bin/image"), Registry, chart.AppVersion, server))
	image := "/scalebridge:" + chart.AppVersion
	n.must("ctr", "--namespace=k8s.io", "images", "pull", "--plain-http", Registry+image)
	n.must("ctr", "--namespace=k8s.io", "images", "tag", Registry+image, "docker.io/library"+image)
	// A pod that names the registry has the kubelet pull from it.
	n.must("ctr", "--namespace=k8s.io", "images", "remove", Registry+image)
}

// loadRelease builds the released commit's Dockerfile, as the image that its chart names by default.
func (n *Node) loadRelease() {
	n.t.Helper()
	n.load("scalebridge:"+ReleasedVersion, n.programs.Release)
}

// loadProgram makes an image of one static program.
func (n *Node) loadProgram(image, program string) {
	n.t.Helper()
	n.load(image, "--file="+clustertest.Path(n.t, "test/node/program.Dockerfile"), "--build-arg=PROGRAM="+filepath.Base(program), filepath.Dir(program))
}

// load builds an image with buildah, and gives it to containerd.
func (n *Node) load(image string, buildArgs ...string) {
	n.t.Helper()
	archive := n.file("image.tar")
	n.must("env", append([]string{
		"CONTAINERS_CONF=" + n.file("containers.conf"), n.programs.Buildah, "--storage-driver=vfs",
		"build", "--signature-policy=" + n.file("policy.json"), "--tag=docker-archive:" + archive + ":" + image,
	}, buildArgs...)...)
	n.must("ctr", "--namespace=k8s.io", "images", "import", archive)
	clustertest.Must(n.t, os.Remove(archive))
}
