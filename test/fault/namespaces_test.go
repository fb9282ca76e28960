package fault

import (
	"fmt"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/internal/kube/watches"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestOneWatchServesNamespacesThatAreTooManyForTheirOwn(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoMetrics: true, Controllers: []string{}})
	server, err := c.Server.Direct(t.Context())
	clustertest.Must(t, err)
	awaitWatches := func(want int) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			line := fmt.Sprintf("scalebridge_target_watches{kind=\"Deployment.apps\"} %d\n", want)
			all, err := server.Kube.Discovery().RESTClient().Get().AbsPath("metrics").DoRaw(t.Context())
			if err == nil && !strings.Contains(string(all), line) {
				return fmt.Errorf("the metrics lack %s", line)
			}
			return err
		})
	}
	var tenants []*clustertest.Namespace
	grow := func(to int) {
		for len(tenants) < to {
			ns := clustertest.In(t, c, fmt.Sprint("tenant-", len(tenants)))
			clustertest.Must(t, c.EnsureNamespace(t.Context(), ns.Name))
			ns.Apply(shopWorkload("Deployment", "web", "{app: web}", 1, "") + `---
{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: web},
  spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, mapping: {replicasPath: .spec.replicas, selector: '"app=web"'}}}`)
			tenants = append(tenants, ns)
		}
	}
	grow(2)
	awaitWatches(2)
	grow(watches.MaxNamespaces + 2)
	awaitWatches(1)

	for _, ns := range []*clustertest.Namespace{tenants[0], tenants[len(tenants)-1]} {
		ns.Kubectl("scale", "deployment/web", "--replicas=5")
		ns.Kubectl("run", "web", "--image=web:1", "--labels=app=web")
		for _, field := range []string{"{.status.desiredReplicas}=5", "{.status.replicas}=1"} {
			ns.Kubectl("wait", "scaletarget/web", "--for=jsonpath="+field, "--timeout="+clustertest.Patience.String())
		}
	}
}
