package node

import (
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// WorkloadImage runs ./workload, whose flags set its use of CPU and its readiness.
const WorkloadImage = "workload:test"

// loadServer builds a checkout's Dockerfile, as the image that the chart in its dist/ names by default.
func (n *Node) loadServer(checkout string) {
	n.t.Helper()
	var chart struct{ AppVersion string }
	clustertest.Must(n.t, yaml.Unmarshal([]byte(n.must("helm", "show", "chart", n.packagedChart(checkout))), &chart))
	n.load("scalebridge:"+chart.AppVersion, checkout)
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
