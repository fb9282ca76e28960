package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// followsWithHelm is follows for advice that changes a release with default values. No pod runs on this
// cluster, so Helm only renders the upgrade, and the server is started anew from that.
func (u pluginUser) followsWithHelm(name string, finding pluginFinding) {
	u.t.Helper()
	render := strings.NewReplacer("helm upgrade", clustertest.Tool(u.t, "helm")+" template", "CHART", clustertest.Path(u.t, "artifacts/chart"), "--reset-then-reuse-values", "")
	u.cures(name, finding, func() {
		for _, line := range finding.Commands {
			if output := u.paste(render.Replace(line)).Stdout; strings.HasPrefix(line, "helm ") {
				data := filepath.Dir(u.Cluster.Server.Flag("--data-dir"))
				clustertest.Must(u.t, u.Cluster.Server.Terminate(u.t.Context()))
				clustertest.Must(u.t, u.Cluster.Install(u.t.Context(), cluster.Installation{Manifest: output, Volumes: map[string]string{"data": data}}))
			}
		}
	})
}

// revision creates what Knative would under its own autoscaler.
func (u pluginUser) revision(generation int, routingState, image string) {
	u.t.Helper()
	name, ready := fmt.Sprint("web-", generation), map[bool]string{true: "False", false: "True"}[image == "crash-loop"]
	u.Apply(fmt.Sprintf(`{apiVersion: serving.knative.dev/v1, kind: Revision, status: {desiredReplicas: 1, conditions: [{type: Ready, status: %q}]}, metadata: {name: %s,
  labels: {serving.knative.dev/configuration: web, serving.knative.dev/configurationGeneration: "%d", serving.knative.dev/routingState: %s},
  annotations: {serving.knative.dev/routingStateModified: "2020-01-01T00:00:00Z"}}}`, ready, name, generation, routingState))
	live, err := u.Get("serving.knative.dev/v1", "Revision", name)
	clustertest.Must(u.t, err)
	u.Apply(fmt.Sprintf(`{apiVersion: autoscaling.internal.knative.dev/v1alpha1, kind: PodAutoscaler, metadata: {name: %[1]s},
  spec: {reachability: Unreachable, scaleTargetRef: {name: %[1]s-deployment}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s-deployment, labels: {serving.knative.dev/revision: %[1]s, serving.knative.dev/configuration: web},
  ownerReferences: [{apiVersion: serving.knative.dev/v1, kind: Revision, name: %[1]s, uid: %[2]s, controller: true}]},
  spec: {selector: {matchLabels: {serving.knative.dev/revision: %[1]s}},
    template: {metadata: {labels: {serving.knative.dev/revision: %[1]s}}, spec: {containers: [{name: app, image: "web:%[3]s"}]}}}}`, name, live.GetUID(), image))
}

func TestAdviceThatChangesTheReleaseWorks(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{})
	u := pluginUser{clustertest.NewNamespace(t, c), t}
	u.Apply(targetCRD("serving.knative.dev", "Revision", "revisions", strings.Replace(pluginOpenVersion, "v1alpha1", "v1", 1)) +
		"---" + targetCRD("autoscaling.internal.knative.dev", "PodAutoscaler", "podautoscalers", pluginOpenVersion))
	u.revision(0, "reserve", "crash-loop")
	u.Apply(pluginHPA("web-0", "{apiVersion: apps/v1, kind: Deployment, name: web-0-deployment}", pluginCPU))
	u.revision(1, "reserve", "crash-loop")
	u.revision(2, "active", "2")
	u.revision(3, "reserve", "crash-loop")
	u.WaitForReadyPods("serving.knative.dev/revision=web-2", 1)

	t.Log("A failing revision loses its pods only where a newer one is ready, and can come back.")
	pluginWantText(t, u.must("explain", "revision/web-2").Stdout, "revision/web-2 in "+u.Name+": healthy", "wants 1 replica")
	u.looks(u.findsOn("revision/web-3", "SupersededRevisionFails"))
	finding := u.findsOn("deployment/web-1-deployment", "SupersededRevisionFails", "web-1", "CrashLoopBackOff")
	if table := u.run("explain", "-A"); table.ExitCode != 1 || !strings.Contains(table.Stdout, "revision/web-1") || strings.Contains(table.Stdout, "web-2") {
		t.Errorf("want only the failing revisions: %s", table)
	}
	u.explains("revision/web-0", "web-0")
	withHPA := u.finds("web-0", "SupersededRevisionFails")
	if !slices.Equal(withHPA.Commands, finding.Commands) {
		t.Errorf("with an HPA the advice is %q, and without %q", withHPA.Commands, finding.Commands)
	}
	u.followsWithHelm("revision/web-1", finding)
	u.cures("web-0", withHPA, func() { u.WaitForReadyPods("serving.knative.dev/revision=web-0", 0) })
	pluginWantText(t, u.run("explain", "revision/web-0").Stdout, "it needs no pods")
	u.Kubectl("label", "revision/web-1", "serving.knative.dev/routingState=active", "--overwrite")
	u.looks(u.findsOn("revision/web-1", "PodsFail"))

	t.Log("An autoscaler's name reaches the server's flag.")
	u.Apply(pluginWorkload("Deployment", "web", 1) + "---" + targetManifest("web", "apps/v1", "Deployment", "web", ""))
	other := u.User("custom-autoscaler", clustertest.Rule("scalebridge.dev", "scaletargets,scaletargets/scale", "get,patch"))
	clustertest.Eventually(t, func() error {
		if result := other.TryKubectl("", "scale", "scaletarget/web", "--replicas=2"); result.ExitCode != 0 {
			return fmt.Errorf("it cannot be scaled yet: %s", result)
		}
		return nil
	})
	u.WaitForReadyPods("app=web", 2)
	u.Apply(strings.Replace(pluginHPA("web", pluginTargetRef, pluginCPU), "minReplicas: 1", "minReplicas: 2", 1))
	u.followsWithHelm("web", u.finds("web", "UnlistedAutoscaler", other.Client.UserName, "--autoscaler-users"))
	u.loadFor(2)
	u.healthy("web")
	pluginWantText(t, c.Server.Flag("--autoscaler-users"), other.Client.UserName, "horizontal-pod-autoscaler")

	t.Log("Safe scale-in is off until it is asked for.")
	u.Label("scalebridge.dev/scale-in", "enabled")
	u.followsWithHelm("web", u.finds("web", "WebhookNotInstalled", "safe scale-in is not installed"))
}
