package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// It takes two replicas, and leaves them running.
func testAHoldSurvives(t *testing.T, c *cluster.Cluster) {
	s := shop{clustertest.NewNamespace(t, c), t}
	s.apply(2, "first")
	s.SetLoad(metrics.Load{MilliCPU: 1000})
	s.Apply(shopHPA)
	s.Kubectl("patch", "hpa/web", "-p", `{"spec": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}}`)
	s.Apply(clustertest.HoldManifest("sale", "targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 6"))
	s.WaitForHold("sale", "Holding", "")
	// Each change of the count is a generation, so none can hide between two looks.
	generation := func() int64 {
		deployment, err := c.Kube.AppsV1().Deployments(s.Name).Get(t.Context(), "web", metav1.GetOptions{})
		clustertest.Must(t, err)
		return deployment.Generation
	}
	// A write that is under way as a server dies may pass, and the count is then raised again. So this waits for three in a row.
	isKept := func() {
		t.Helper()
		audit, before := c.Audit(), generation()
		clustertest.Eventually(t, func() error {
			requests, err := audit.Requests(cluster.HPAUser)
			clustertest.Must(t, err)
			writes := slices.DeleteFunc(requests, func(r cluster.Request) bool {
				return r.Namespace != s.Name || !r.IsWrite() || !strings.Contains(r.URI, "/scale")
			})
			if now := generation(); now != before {
				audit, before, writes = c.Audit(), now, nil
			}
			if replicas := s.replicas(); len(writes) < 3 || replicas != 6 {
				return fmt.Errorf("the count has stayed at %d through %d writes of the HPA", replicas, len(writes))
			}
			return nil
		})
	}

	for _, server := range c.Servers {
		if !server.Running() {
			clustertest.Must(t, server.Start(t.Context()))
		}
	}
	for _, server := range c.Servers {
		server.Kill()
		isKept()
		clustertest.Must(t, server.Start(t.Context()))
	}

	// With no server, the cluster is a stock one.
	for _, server := range c.Servers {
		server.Kill()
	}
	s.Kubectl("wait", "deployment/web", "--for=jsonpath={.spec.replicas}=2", "--timeout=2m")
	for _, server := range c.Servers {
		clustertest.Must(t, server.Start(t.Context()))
	}
	isKept()
}

// It takes a release of Helm's, and uninstalls it.
func testHelmUpgradesTheCRDAndAnUninstallKeepsTheHolds(t *testing.T, c *cluster.Cluster) {
	ns := clustertest.NewNamespace(t, c)
	ns.Apply(clustertest.HoldManifest("incident", "freeze: All"))
	next := t.TempDir()
	clustertest.Must(t, os.CopyFS(next, os.DirFS(clustertest.Path(t, "artifacts/chart"))))
	definition := filepath.Join(next, "definitions", "policy.scalebridge.dev_scaleholds.yaml")
	clustertest.Must(t, os.WriteFile(definition, []byte(strings.Replace(clustertest.ReadFile(t, definition), "name: Freeze", "name: Frozen", 1)), 0o600))
	// The test has changed the ports of the release's objects.
	mustHelm(t, c, "upgrade", "scalebridge", next, "--reuse-values", "--force-conflicts")
	mustHelm(t, c, "uninstall", "scalebridge")
	clustertest.Eventually(t, func() error {
		if table := ns.Kubectl("get", "scalehold/incident"); !strings.Contains(table, "FROZEN") {
			return fmt.Errorf("kubectl get shows:\n%s", table)
		}
		return nil
	})
}
