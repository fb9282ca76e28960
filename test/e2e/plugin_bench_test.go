package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// BenchmarkExplainAll checks 1,000 HPAs in 10 namespaces, each with a Deployment and a pod. Its
// peer is kubectl, which only fetches the same objects.
func BenchmarkExplainAll(b *testing.B) {
	const namespaces, perNamespace = 10, 100
	// The pods are made here, which spares the machine a controller manager with 1,000 HPAs.
	c := clustertest.Start(b, cluster.Options{NoScalebridge: true, NoControllerManager: true,
		APIServerFlags: []string{"--disable-admission-plugins=ServiceAccount"}})
	var group errgroup.Group
	var ns *clustertest.Namespace
	for n := range namespaces {
		namespace := fmt.Sprint("team-", n)
		clustertest.Must(b, c.EnsureNamespace(b.Context(), namespace))
		ns = clustertest.In(b, c, namespace)
		var manifest strings.Builder
		var loads []metrics.Load
		for i := range perNamespace {
			name := fmt.Sprint("web-", i)
			manifest.WriteString(pluginWorkload("Deployment", name, 1) + pluginHPA(name, "{apiVersion: apps/v1, kind: Deployment, name: "+name+"}", pluginCPU))
			fmt.Fprintf(&manifest, "---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s, labels: {app: %[1]s}}\nspec: {containers: [{name: app, image: web, resources: {requests: %s}}]}\n", name, pluginRequests)
			loads = append(loads, metrics.Load{Selector: map[string]string{"app": name}, MilliCPU: 50})
		}
		ns.SetLoad(loads...)
		group.Go(func() error { return c.Apply(b.Context(), namespace, manifest.String()) })
	}
	clustertest.Must(b, group.Wait())
	explain := func() error {
		result := ns.Run("", filepath.Join(pluginDir(b), "kubectl-scalebridge"), "explain", "-A")
		if healthy := strings.Count(result.Stdout, " OK "); result.ExitCode != 0 || healthy != namespaces*perNamespace {
			return fmt.Errorf("%d HPAs are healthy, and the exit code is %d: %s", healthy, result.ExitCode, result.Stderr)
		}
		return nil
	}
	clustertest.Eventually(b, explain)

	var peer time.Duration
	for b.Loop() {
		clustertest.Must(b, explain())
		b.StopTimer()
		start := time.Now()
		ns.Kubectl("get", "hpa,deployments,pods", "-A", "-o", "json")
		peer += time.Since(start)
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()/peer.Seconds(), "x-kubectl")
}
