package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// start brings the node up. metrics-server follows half a minute later.
func (n *Node) start() {
	t := n.t
	t.Setenv("PATH", n.programs.path())
	libraries, err := filepath.Glob(filepath.Join(n.programs.Runtime, "usr/lib/*-linux-gnu"))
	clustertest.Must(t, err)
	t.Setenv("LD_LIBRARY_PATH", strings.Join(libraries, ":"))

	n.Cluster = clustertest.Start(t, cluster.Options{NodeAddress: address, NoScalebridge: true})
	t.Cleanup(n.describeFailure)
	n.writeConfiguration()
	n.serveDNS()
	n.must("kubectl", "create", "clusterrolebinding", "kubelet-client", "--clusterrole=system:kubelet-api-admin", "--user=kube-apiserver")

	n.run(func(context.Context) error {
		_, err := os.Stat("/run/containerd/containerd.sock")
		return err
	}, "containerd", "--config="+n.file("containerd.toml"))
	n.loadProgram(WorkloadImage, n.programs.Workload)

	launched := func(context.Context) error { return nil }
	n.run(launched, "kube-scheduler", n.kubeconfig("system:kube-scheduler"), "--leader-elect=false", "--secure-port=0")
	n.run(n.ready, "kubelet", n.kubeconfig("system:node:"+Name, "system:nodes"), "--config="+n.file("kubelet.yaml"),
		"--hostname-override="+Name, "--node-ip="+address)
	n.run(launched, "kube-proxy", n.kubeconfig("system:kube-proxy"), "--hostname-override="+Name, "--proxy-mode=nftables", "--oom-score-adj=0",
		// Any other values would change the machine's connection tracking.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")

	const image = "metrics-server:test"
	n.loadProgram(image, filepath.Join(n.programs.MetricsServer, "bin", "metrics-server"))
	manifest := n.must("kubectl", "kustomize", filepath.Join(n.programs.MetricsServer, "manifests"))
	clustertest.Must(t, n.Apply(t.Context(), "", regexp.MustCompile(`image: \S+`).ReplaceAllString(manifest, "image: "+image)))
	n.pullServer()
	t.Log("the node is ready")
}

// writeConfiguration fills in the files of config/.
func (n *Node) writeConfiguration() {
	values := map[string]string{"DIR": n.Dir, "RUNTIME": n.programs.Runtime, "ADDRESS": address, "PODS": podRange, "SERVICES": cluster.ServiceRange}
	templates, err := filepath.Glob(clustertest.Path(n.t, "test/node/config/*"))
	clustertest.Must(n.t, err)
	for _, template := range templates {
		content := os.Expand(clustertest.ReadFile(n.t, template), func(name string) string { return values[name] })
		clustertest.Must(n.t, os.WriteFile(n.file(filepath.Base(template)), []byte(content), 0o600))
	}
	clustertest.Must(n.t, n.CA.IssueFiles(n.file("kubelet"), Name))
}

func (n *Node) file(name string) string { return filepath.Join(n.Dir, name) }

func (n *Node) run(ready func(context.Context) error, program string, args ...string) {
	n.t.Helper()
	clustertest.Must(n.t, n.Run(n.t.Context(), ready, program, args...))
}

// kubeconfig returns the flag that makes a component that user.
func (n *Node) kubeconfig(user string, groups ...string) string {
	client, err := n.User(user, groups...)
	clustertest.Must(n.t, err)
	return "--kubeconfig=" + client.Kubeconfig
}

func (n *Node) ready(ctx context.Context) error {
	node, err := n.Kube.CoreV1().Nodes().Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			return fmt.Errorf("the node is not ready: %s", condition.Message)
		}
	}
	if len(node.Status.Conditions) == 0 {
		return errors.New("the node has no status yet")
	}
	return nil
}

func (n *Node) describeFailure() {
	if !n.t.Failed() {
		return
	}
	for _, args := range [][]string{{"get", "pods,hpa,pvc", "-A"}, {"events", "-A", "--types=Warning"}} {
		// The test's own context has ended by now.
		output, _ := n.Kubectl(context.Background(), append(args, "--request-timeout=10s")...).CombinedOutput()
		n.t.Logf("kubectl %s\n%s", strings.Join(args, " "), output)
	}
}
