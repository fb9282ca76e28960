// Package node runs a test on a real Kubernetes node: containerd, the kubelet,
// kube-proxy, the scheduler and metrics-server, under the control plane of
// package cluster with Kubernetes' default timings.
//
// Each test has a node of its own, which isolate.sh keeps apart from the machine.
// That needs root, so the tests are skipped unless SCALEBRIDGE_NODE is set, as
// `make test-node` does.
package node

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const (
	// Name is the name of the Node object.
	Name = "node"

	address  = "10.244.0.1"
	podRange = "10.244.0.0/24"

	// insideVariable marks the isolated process, and carries its programs.
	insideVariable = "SCALEBRIDGE_NODE_PROGRAMS"
)

// A Node is a cluster of one real node. It has metrics-server, the images of this
// checkout and of the workload, and no Scalebridge until Install.
type Node struct {
	*cluster.Cluster

	t        *testing.T
	programs programs
}

// Run runs the body of a top-level test on a new node, in parallel with the
// others. It does so by running the test again, in an isolated process.
func Run(t *testing.T, test func(*Node)) {
	t.Helper()
	run(t, findPrograms, test)
}

// RunWithRelease is Run for a test that calls InstallRelease.
func RunWithRelease(t *testing.T, test func(*Node)) {
	t.Helper()
	run(t, findProgramsAndRelease, test)
}

func run(t *testing.T, find func() (programs, error), test func(*Node)) {
	t.Helper()
	if encoded := os.Getenv(insideVariable); encoded != "" {
		n := &Node{t: t}
		clustertest.Must(t, json.Unmarshal([]byte(encoded), &n.programs))
		n.start()
		test(n)
		return
	}
	if os.Getenv("SCALEBRIDGE_NODE") == "" {
		t.Skip("needs root: run make test-node")
	}
	if os.Geteuid() != 0 {
		t.Fatal("a kubelet needs root: run make test-node as root")
	}
	t.Parallel()
	found, err := find()
	clustertest.Must(t, err)
	clustertest.Must(t, runIsolated(clustertest.Path(t, "test/node/isolate.sh"), t.Name(), found, t.Output()))
}

// runIsolated keeps the node's directory if the test fails.
func runIsolated(script, test string, found programs, output io.Writer) error {
	self, selfErr := os.Executable()
	encoded, encodeErr := json.Marshal(found)
	dir, dirErr := os.MkdirTemp("", "scalebridge-node-")
	if err := errors.Join(selfErr, encodeErr, dirErr); err != nil {
		return err
	}
	pattern := "^" + regexp.QuoteMeta(test) + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	_, bits, _ := strings.Cut(podRange, "/")
	// The signal makes the script clean up even if this process is killed.
	cmd := exec.Command("setpriv", "--pdeathsig=TERM", script, dir, address+"/"+bits, cluster.ServiceRange,
		self, "-test.v", "-test.parallel=16", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), insideVariable+"="+string(encoded))
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w; the pods' logs are in %s", err, filepath.Join(dir, "log", "pods"))
	}
	return os.RemoveAll(dir)
}

// must runs a program as the administrator, and returns its standard output.
func (n *Node) must(program string, args ...string) string {
	n.t.Helper()
	result := clustertest.In(n.t, n.Cluster, "").Run("", program, args...)
	if result.ExitCode != 0 {
		n.t.Fatal(result)
	}
	return result.Stdout
}
