package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// deployInflatable runs a Deployment that a rollout would take from 4 replicas to 12.
func (u pluginUser) deployInflatable() {
	u.t.Helper()
	u.loadFor(4)
	u.Apply(pluginWorkload("Deployment", "web", 4) + "  minReadySeconds: 500\n  strategy: {rollingUpdate: {maxSurge: 50%, maxUnavailable: 0}}\n")
	u.WaitForReadyPods("app=web", 4)
	u.Apply(pluginHPA("web", pluginDeploymentRef, pluginMemory))
}

// mendsFirst checks that the first command of a finding has the words, and is all that it takes.
func (u pluginUser) mendsFirst(finding pluginFinding, words string) {
	u.t.Helper()
	pluginWantText(u.t, finding.Commands[0], words)
	finding.Commands = finding.Commands[:1]
	u.mends("web", finding)
}

func TestExplainOffersTheGuardsLabelAndKnowsItsExemptions(t *testing.T) {
	u := newPluginUser(t)
	u.deployInflatable()
	u.mendsFirst(u.finds("web", "RolloutWouldInflate"), "scalebridge.dev/guard=enabled")
	u.wantReference("web", "Deployment/web")
	for _, exempt := range []string{"hpa/web", "deployment/web"} {
		u.Kubectl("annotate", exempt, "scalebridge.dev/guard=disabled")
		u.mendsFirst(u.finds("web", "RolloutWouldInflate"), "annotate "+exempt)
	}

	rules := []rbacv1.PolicyRule{clustertest.Rule("autoscaling", "horizontalpodautoscalers", "get,list"), clustertest.Rule("apps", "deployments,deployments/scale", "get"),
		clustertest.Rule("", "pods", "list"), clustertest.Rule("metrics.k8s.io", "pods", "list")}
	blind := pluginUser{u.User("blind", rules...), t}
	pluginWantText(t, blind.run("explain", "web").Stdout, "RolloutWouldInflate", "could not be seen")
	blind.reports(`"Unguarded":12`, `"Protected":null`)
	tenant := pluginUser{u.User("tenant", append(rules, clustertest.Rule("", "namespaces", "get"))...), t}
	pluginWantText(t, tenant.must("explain", "web").Stdout, "in place", "could not be confirmed")
	tenant.reports(`"Protected":null`)

	u.Label("scalebridge.dev/guard", "observe")
	u.Kubectl("set", "image", "deployment/web", "app=web:2")
	u.Kubectl("wait", "deployment/web", "--for=jsonpath={.spec.replicas}=12", "--timeout="+clustertest.Patience.String())
	u.mendsFirst(u.finds("web", "RolloutInflates"), "scalebridge.dev/guard=enabled")
}

func TestExplainHonoursTheWarmupOfTheNamespace(t *testing.T) {
	u := newPluginUser(t)
	u.Kubectl("annotate", "namespace", u.Name, "scalebridge.dev/warmup=1h")
	u.SetLoad(metrics.Load{MemoryBytes: 170 << 20})
	u.Apply(pluginWorkload("Deployment", "web", 1) + strings.Replace(pluginHPA("web", pluginDeploymentRef, pluginMemory), "maxReplicas: 12", "maxReplicas: 2", 1))
	u.mendsFirst(u.finds("web", "RolloutInflates", "warming up"), "scalebridge.dev/guard=enabled")
}

func TestEachRemedyForACountThatAppliesResetMendsIt(t *testing.T) {
	t.Parallel()
	for _, remedy := range []string{"scalebridge.dev/keep-count=enabled", "edit-last-applied", "Revert"} {
		t.Run(remedy, func(t *testing.T) {
			u := newPluginUser(t)
			a := newGuardApp(t, u.Namespace, guardDeployment)
			manifest := strings.Replace(pluginWorkload("Deployment", "web", 1), "metadata: {name: web}", "metadata: {name: web, labels: {argocd.argoproj.io/instance: shop}}", 1)
			u.loadFor(2)
			a.deliver(kubectlApply(), manifest)
			u.Apply(pluginHPA("web", pluginDeploymentRef, pluginCPU))
			a.reaches(2, 2)
			if remedy == "Revert" {
				u.must("adopt", "hpa/web")
			}
			finding := u.finds("web", "CountIsReset", "Argo CD")
			pluginWantText(t, finding.Commands[0], "scalebridge.dev/keep-count=enabled")
			u.reports(`"AppliesReset":true`)
			i := slices.IndexFunc(finding.Commands, func(command string) bool { return strings.Contains(command, remedy) })
			if i < 0 {
				t.Fatalf("it is not among %q", finding.Commands)
			}
			u.follows("web", finding, `KUBE_EDITOR="sed -i /replicas:/d" `+finding.Commands[i])
			u.healthy("web")
			u.reports(`"AppliesReset":false`)
			if i == 0 {
				pluginWantText(t, a.deliver(kubectlApply(), manifest).Stderr, "stays at 2")
			}
		})
	}
}

func TestExplainFindsALabelWithNothingBehindItAndNeedsNoAPI(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{NoScalebridge: true})
	u := pluginUser{clustertest.NewNamespace(t, c), t}
	u.deployInflatable()
	u.reports(`"Unguarded":12,"Guarded":4`, `"Protected":false`)
	remedy := u.finds("web", "RolloutWouldInflate").Commands
	u.paste(remedy[len(remedy)-1])

	// No pod runs on this cluster, so Helm only renders what the command would install.
	finding := u.finds("web", "WebhookNotInstalled", "scalebridge.dev/guard")
	install := finding.Commands[0]
	if install != remedy[0] {
		t.Errorf("the remedies begin with %q and %q", remedy[0], install)
	}
	helm, chart := clustertest.Tool(t, "helm")+" template", clustertest.Path(t, "artifacts/chart")
	manifest := u.paste(strings.NewReplacer("helm install", helm, "CHART", chart).Replace(install)).Stdout
	u.cures("web", finding, func() { clustertest.Must(t, c.Install(t.Context(), cluster.Installation{Manifest: manifest})) })
	u.healthy("web")
	u.reports(`"Protected":true`)
	if result := u.run("adopt", "hpa/web"); result.ExitCode != 2 || !strings.Contains(result.Stderr, "scalebridge.dev/guard=enabled") {
		t.Errorf("adopt without the API: %s", result)
	}

	u.Label("scalebridge.dev/keep-count", "enabled")
	for _, mode := range []string{"--dry-run=client", "--dry-run=none"} {
		plan := u.must("prepare-uninstall", mode).Stdout
		if pluginWantText(t, plan, "next apply will reset", "deployment/web in "+u.Name); strings.Contains(plan, "every pod will keep running") {
			t.Errorf("prepare-uninstall %s promises too much:\n%s", mode, plan)
		}
	}
	u.Kubectl("label", "namespace", u.Name, "scalebridge.dev/keep-count-")

	// An older release has a configuration without these webhooks.
	u.Kubectl("patch", "mutatingwebhookconfiguration/scalebridge", "--type=json", "-p", `[{"op":"replace","path":"/webhooks/0/name","value":"older.scalebridge.dev"}]`)
	upgrade := u.finds("web", "WebhookNotInstalled").Commands[0]
	port := u.Kubectl("get", "mutatingwebhookconfiguration/scalebridge", "-o=jsonpath={.webhooks[0].clientConfig.service.port}")
	u.paste(strings.NewReplacer("helm upgrade", helm, "CHART", chart,
		"--reset-then-reuse-values", "-s templates/webhook.yaml --set api.enabled=false,servicePort="+port).Replace(upgrade) + " | kubectl replace -f -")
	u.healthy("web")

	for _, server := range c.Servers {
		server.Kill()
	}
	u.looks(u.finds("web", "WebhookUnavailable", "Lease"))
	u.reports(`"Protected":false`)
	clustertest.Must(t, c.Server.Start(t.Context()))
	u.healthy("web")
}

func TestExplainFindsAWriteThatWentUncheckedInPlace(t *testing.T) {
	u := newPluginUser(t)
	u.Label("scalebridge.dev/guard", "enabled")
	u.deployInflatable()
	u.healthy("web")
	// A real one takes 30 seconds without metrics, and has a test of its own.
	u.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Event
metadata: {name: skipped}
involvedObject: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, namespace: %s, name: web, uid: %s}
source: {component: scalebridge}
reason: GuardSkipped
message: asked for 5, granted 5 unchecked
lastTimestamp: "2020-01-01T00:00:00Z"
`, u.Name, u.hpa("web").UID))
	pluginWantText(t, u.looks(u.finds("web", "GuardUnchecked", "granted 5")), "granted 5 unchecked")
	// The real server's Event about a write that it could check ends the finding.
	u.Kubectl("set", "image", "deployment/web", "app=web:2")
	u.healthy("web")
}
