package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func TestExplainWorksOnAClusterWithoutScalebridge(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true})
	u := pluginUser{clustertest.NewNamespace(t, c), t}
	u.deploy(1)
	u.healthy("web")
	if result := u.run("adopt", "hpa/web"); result.ExitCode != 2 || !strings.Contains(result.Stderr, "install Scalebridge") {
		t.Errorf("adopt without a server: %s", result)
	}

	// No webhook mends a reference here.
	u.Apply(pluginHPA("web", "{apiVersion: extensions/v1beta1, kind: Deployment, name: web}", pluginCPU))
	u.mends("web", u.finds("web", "StaleReference", "extensions/v1beta1"))
	// A reference without a group can be created only before Kubernetes 1.34, and lives on after an upgrade.
	if err := u.TryApply(pluginHPA("web", "{apiVersion: v1, kind: Deployment, name: web}", pluginCPU)); err == nil {
		u.mends("web", u.finds("web", "StaleReference", "no API group"))
	} else {
		t.Logf("this release refuses a reference without a group: %v", err)
	}
	u.Apply(pluginHPA("old", "{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web}", pluginCPU))
	pluginWantText(t, u.looks(u.finds("old", "KindNotServed", "DeploymentConfig")), "deployments")

	if e := u.exposure("old", false); e.Unguarded != nil || e.Protected != nil || !strings.Contains(fmt.Sprint(e.Unknown), "KindNotServed") {
		t.Errorf("report on a broken HPA: %s", e)
	}

	u.Kubectl("create", "clusterrolebinding", "auditor", "--clusterrole=cluster-admin", "--user=auditor")
	auditor, err := c.User("auditor")
	clustertest.Must(t, err)
	requests := func() int {
		audit := c.Audit()
		pluginUser{u.As(auditor), t}.run("explain", "-A")
		made, err := audit.Requests("auditor")
		clustertest.Must(t, err)
		return len(made)
	}
	few := requests()
	for i := range 20 {
		name := fmt.Sprintf("more-%d", i)
		u.Apply(pluginWorkload("Deployment", name, 1) + pluginHPA(name, "{apiVersion: apps/v1, kind: Deployment, name: "+name+"}", pluginCPU))
	}
	// The audit log may still lack the last request of a run, and pods that are lacking take one list more.
	if many := requests(); few == 0 || many > few+3 {
		t.Errorf("explain -A made %d requests for 2 HPAs and %d for 22", few, many)
	}

	registration := filepath.Join(t.TempDir(), "components.yaml")
	clustertest.Must(t, os.WriteFile(registration, []byte(u.Kubectl("get", "apiservice/v1beta1.metrics.k8s.io", "-o=yaml")), 0o600))
	u.Kubectl("patch", "apiservice/v1beta1.metrics.k8s.io", "--type=merge", "-p", `{"spec":{"service":{"name":"gone"}}}`)
	pluginWantText(t, u.looks(u.finds("web", "APIServiceUnavailable", "v1beta1.metrics.k8s.io", "ServiceNotFound")), "ServiceNotFound")
	u.Kubectl("delete", "apiservice/v1beta1.metrics.k8s.io")
	// This cluster's own registration stands in for the download.
	finding := u.finds("web", "NoMetricsAPI", "metrics.k8s.io")
	apply, _, _ := strings.Cut(finding.Commands[0], "https://")
	u.follows("web", finding, apply+registration)
}

func TestReleaseWorksWithTheServerDownAndUninstallingKeepsEveryPod(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{})
	u := pluginUser{clustertest.NewNamespace(t, c), t}
	u.deploy(1)
	u.SetLoad(metrics.Load{Selector: map[string]string{"app": "web"}, MilliCPU: 50})
	u.Apply(pluginWorkload("DeploymentConfig", "legacy", 2))
	podUIDs := func() (uids []types.UID) {
		for _, pod := range u.WaitForReadyPods("app=legacy", 2) {
			uids = append(uids, pod.UID)
		}
		return uids
	}
	pods := podUIDs()
	u.must("adopt", "hpa/web")

	c.Server.Kill()
	finding := u.finds("web", "APIServiceUnavailable", "v1.scalebridge.dev")
	u.explains("deployment/web", "web")
	export := filepath.Join(t.TempDir(), "export.yaml")
	u.mends("web", finding)
	u.wantReference("web", "Deployment/web")
	if result := u.run("prepare-uninstall", "--export", export); result.ExitCode != 2 || !strings.Contains(result.Stderr, "--skip-export") {
		t.Fatalf("uninstalling without a way to export: %s", result)
	}
	clustertest.Must(t, c.Server.Start(t.Context()))
	u.must("adopt", "hpa/web")

	plan := u.must("prepare-uninstall", "--export", export, "--dry-run").Stdout
	pluginWantText(t, plan, "now points at Deployment web (dry run)", "replicationcontroller/legacy-1", "v1.apps.openshift.io deleted (dry run)")
	u.wantReference("web", "ScaleTarget/web")
	u.Kubectl("get", "dc/legacy", "scaletarget/web")

	u.must("prepare-uninstall", "--export", export)
	u.wantReference("web", "Deployment/web")
	if left := u.Kubectl("get", "apiservices", "--selector="+cluster.NotAutomanaged, "-o", "name"); strings.Contains(left, "scalebridge") || strings.Contains(left, "openshift") {
		t.Errorf("APIServices are left:\n%s", left)
	}
	if owners := u.Kubectl("get", "rc/legacy-1", "-o", "jsonpath={.metadata.ownerReferences}"); owners != "" {
		t.Errorf("the ReplicationController still has owners: %s", owners)
	}
	exported := clustertest.ReadFile(t, export)
	pluginWantText(t, exported, "kind: DeploymentConfig", "kind: ScaleTarget", "replicas: 2")
	if u.must("prepare-uninstall", "--export", export); clustertest.ReadFile(t, export) != exported {
		t.Error("a second run changed the export")
	}

	// The garbage collector looks at every owner anew when it starts. That it finishes a
	// deletion shows that it has, and that a namespace can be deleted shows that nothing is stuck.
	clustertest.Must(t, c.Server.Terminate(t.Context()))
	clustertest.Must(t, c.ControllerManager.Restart(t.Context()))
	u.Kubectl("create", "deployment", "canary", "--image=web:1")
	u.WaitForReadyPods("app=canary", 1)
	u.Kubectl("delete", "deployment/canary", "--cascade=foreground", "--timeout="+clustertest.Patience.String())
	u.Kubectl("create", "namespace", "doomed")
	u.Kubectl("delete", "namespace/doomed", "--timeout="+clustertest.Patience.String())
	if diff := cmp.Diff(pods, podUIDs()); diff != "" {
		t.Errorf("the pods changed (-before +after):\n%s", diff)
	}

	// The way back: install again, and apply the export.
	clustertest.Must(t, c.Install(t.Context(), cluster.Installation{Volumes: map[string]string{"data": filepath.Dir(c.Server.Flag("--data-dir"))}}))
	u.Apply(exported)
	u.Kubectl("wait", "rc/legacy-1", "--for=jsonpath={.metadata.ownerReferences[0].name}=legacy", "--timeout="+clustertest.Patience.String())
	if diff := cmp.Diff(pods, podUIDs()); diff != "" {
		t.Errorf("applying the export replaced pods (-before +after):\n%s", diff)
	}
}
