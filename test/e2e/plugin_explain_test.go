package e2e

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func TestExplainFindsNothingOnHealthyHPAs(t *testing.T) {
	u := newPluginUser(t)
	var loads []metrics.Load
	for _, name := range []string{"plain", "stateful", "config", "behind", "member", "queue"} {
		kind := map[string]string{"stateful": "StatefulSet", "config": "DeploymentConfig"}[name]
		if kind == "" {
			kind = "Deployment"
		}
		u.Apply(pluginWorkload(kind, name, 1))
		loads = append(loads, metrics.Load{Selector: map[string]string{"app": name}, MilliCPU: 50, MemoryBytes: 20 << 20})
	}
	loads[0].External = map[string]float64{"jobs": 10}
	u.SetLoad(loads...)
	u.Apply(`
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: behind}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: behind}}
---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: member}
spec: {members: [{name: a, targetRef: {apiVersion: apps/v1, kind: Deployment, name: member}}]}
` + pluginHPA("plain", "{apiVersion: apps/v1, kind: Deployment, name: plain}", pluginCPU+","+pluginMemory) +
		pluginHPA("stateful", "{apiVersion: apps/v1beta2, kind: StatefulSet, name: stateful}", pluginCPU) +
		pluginHPA("config", "{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: config}", pluginCPU) +
		pluginHPA("behind", "{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: behind}", pluginCPU) +
		pluginHPA("member", "{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, name: member}", pluginCPU) +
		pluginHPA("queue", "{apiVersion: apps/v1, kind: Deployment, name: queue}",
			`{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: "10"}}}`))
	for _, name := range []string{"plain", "stateful", "config", "behind", "member", "queue"} {
		u.healthy(name)
	}
	trees := u.paste("kubectl scalebridge explain -n " + u.Name)
	if got := strings.Count(trees.Stdout, ": healthy\n"); got != 6 || strings.Contains(trees.Stdout, "\x1b") || trees.Stderr != "" {
		t.Errorf("want six healthy trees, and neither colour nor progress in a pipe: %s", trees)
	}
	pluginWantText(t, u.paste("kubectl __complete scalebridge explain -n "+u.Name+" hpa/st").Stdout, "hpa/stateful\n")
}

func TestExplainFindsAMissingTarget(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.Apply(pluginHPA("web", "{apiVersion: apps/v1, kind: Deployment, name: wbe}", pluginCPU))
	finding := u.finds("web", "TargetNotFound", "wbe", "which has: web")
	pluginWantText(t, u.run("explain", "web").Stdout, "✓ discovery", "✗ scale", "first broken link", finding.Commands[0])
	u.mends("web", finding)
}

func TestExplainFindsATargetAtZero(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(1)
	u.Apply(pluginWorkload("Deployment", "web", 0) + pluginHPA("web", pluginDeploymentRef, pluginCPU))
	u.mends("web", u.finds("web", "TargetAtZero"))
}

func TestExplainNamesBothHPAsOnTheSamePods(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	// The second reaches the same pods through another object.
	u.Apply(`
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: web}
spec: {targetRef: ` + pluginDeploymentRef + "}\n" + pluginHPA("wider", "{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}", pluginCPU))
	u.finds("wider", "SharedPods", "hpa/web", "hpa/wider")
	u.mends("web", u.finds("web", "SharedPods", "hpa/web", "hpa/wider"))
}

func TestExplainFindsAMetricThatNobodyServes(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.Apply(pluginHPA("web", pluginDeploymentRef, pluginCPU+`,{type: External, external: {metric: {name: misspelt}, target: {type: AverageValue, averageValue: "1"}}}`))
	pluginWantText(t, u.looks(u.finds("web", "MetricUnavailable", "misspelt", "never scales down")), "external.metrics.k8s.io")
}

func TestExplainFindsAnHPAAtItsMaximum(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(2)
	u.Apply(pluginWorkload("Deployment", "web", 1) + strings.Replace(pluginHPA("web", pluginDeploymentRef, pluginCPU), "maxReplicas: 12", "maxReplicas: 1", 1))
	u.mends("web", u.finds("web", "AtMaxReplicas", "ask for 2"))
}

func TestExplainFindsAKindWithoutScaleAndAdoptMendsIt(t *testing.T) {
	u := newPluginUser(t)
	apiVersion := u.installKind("{}")
	u.loadFor(1)
	// The Deployment stands in for the pods that an operator would run.
	u.Apply(fmt.Sprintf("apiVersion: %s\nkind: Cache\nmetadata: {name: web}\nspec: {size: 1}\n", apiVersion) +
		pluginWorkload("Deployment", "web", 1) + pluginHPA("web", "{apiVersion: "+apiVersion+", kind: Cache, name: web}", pluginCPU))
	finding := u.finds("web", "NoScaleSubresource", "Cache")
	finding.Commands[0] = strings.NewReplacer("FIELD", "size", "KEY=VALUE", "app=web").Replace(finding.Commands[0])
	u.mends("web", finding)
}

func TestExplainFindsAScaleWithoutSelectorAndAdoptMendsIt(t *testing.T) {
	u := newPluginUser(t)
	apiVersion := u.installKind("{scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}")
	u.loadFor(1)
	u.Apply(fmt.Sprintf("apiVersion: %s\nkind: Cache\nmetadata: {name: web}\nspec: {size: 1}\n", apiVersion) +
		pluginWorkload("Deployment", "web", 1) + pluginHPA("web", "{apiVersion: "+apiVersion+", kind: Cache, name: web}", pluginCPU))
	finding := u.finds("web", "NoSelector", "Cache")
	finding.Commands[0] = strings.Replace(finding.Commands[0], "KEY=VALUE", "app=web", 1)
	u.mends("web", finding)
}

func TestExplainFindsGitOpsResettingTheCount(t *testing.T) {
	// It is not parallel: all HPAs share one queue of Events, which drops what it has no room for.
	u := pluginUser{newNamespace(t), t}
	sync := func(manifest string) {
		if result := u.TryKubectl(manifest, "apply", "--server-side", "--force-conflicts", "--field-manager=argocd-controller", "-f", "-"); result.ExitCode != 0 {
			t.Fatal(result)
		}
	}
	u.loadFor(1)
	manifest := pluginWorkload("Deployment", "web", 1)
	sync(manifest + pluginHPA("web", pluginDeploymentRef, pluginCPU))
	u.finds("web", "CountIsReset", "Argo CD", "argocd-controller")

	// When the HPA wins each round, the field managers no longer show who resets the count.
	u.loadFor(2)
	for range 2 {
		u.Kubectl("wait", "deployment/web", "--for=jsonpath={.spec.replicas}=2", "--timeout="+clustertest.Patience.String())
		sync(manifest)
	}
	u.finds("web", "CountIsReset", "Argo CD", "in a row")
}

func TestExplainFindsARolloutThatWouldInflateAndThenDoes(t *testing.T) {
	u := newPluginUser(t)
	// Memory is at 70% of a target of 85%, which keeps 4 replicas.
	u.loadFor(4)
	u.Apply(pluginWorkload("Deployment", "web", 4) + "  minReadySeconds: 500\n  strategy: {rollingUpdate: {maxSurge: 50%, maxUnavailable: 0}}\n")
	u.WaitForReadyPods("app=web", 4)
	u.Apply(pluginHPA("web", pluginDeploymentRef, pluginMemory))
	u.finds("web", "RolloutWouldInflate", "2 extra pods", "from 4 to 5")

	// The prediction comes true.
	u.Kubectl("set", "image", "deployment/web", "app=web:2")
	u.Kubectl("wait", "deployment/web", "--for=jsonpath={.spec.replicas}=12", "--timeout="+clustertest.Patience.String())
	finding := u.finds("web", "RolloutInflates", "memory is at 70% of a target of 85%")

	u.mends("web", finding)
	u.Kubectl("scale", "scaletarget/web", "--replicas=6")
	clustertest.Eventually(t, func() error {
		if result := u.run("explain", "hpa/web"); result.ExitCode != 0 || !strings.Contains(result.Stdout, "holding: asked for") {
			return fmt.Errorf("want the guard at work: %s", result)
		}
		return nil
	})
}

func TestExplainFindsASupersededRevisionThatCrashLoops(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(1)
	// The second revision is never available, so the Deployment keeps the first one's pod.
	u.Apply(strings.Replace(pluginWorkload("Deployment", "web", 1), "web:1", "web:crash-loop", 1) +
		"  minReadySeconds: 500\n  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}\n" + pluginHPA("web", pluginDeploymentRef, pluginCPU))
	pluginWantText(t, u.looks(u.finds("web", "PodsFail", "CrashLoopBackOff")), "CrashLoopBackOff")
	broken := u.Pods("app=web")[0].OwnerReferences[0].Name
	u.Kubectl("set", "image", "deployment/web", "app=web:2")
	u.mends("web", u.finds("web", "SupersededRevisionFails", broken, "CrashLoopBackOff"))
}

func TestExplainFindsResourceMetricsOnAGroupWithRemoteMembers(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(1)
	// The other cluster is this one under another name.
	u.Kubectl("create", "secret", "generic", "cluster-"+u.Name, "--from-file=kubeconfig="+shared.Kubeconfig, "-n", "scalebridge-system")
	u.Apply(pluginWorkload("Deployment", "web", 1) + `---
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  members: [{name: east, cluster: ` + u.Name + ", targetRef: " + pluginDeploymentRef + "}]\n" +
		pluginHPA("web", "{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, name: web}", pluginCPU))
	finding := u.finds("web", "RemoteMembersUnmeasured", "east", "cpu")
	pluginWantText(t, finding.Remedy, "AverageValue")
	u.SetLoad(metrics.Load{External: map[string]float64{"jobs": 10}})
	u.followsByEditing("web", finding, `/^  metrics:/,/type: Resource/c\\  metrics: [{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 10}}}]`)
}

func TestExplainExitsWithTwoWhenItCannotLook(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.healthy("web")
	if result := u.run("explain", "hpa/absent"); result.ExitCode != 2 || !strings.Contains(result.Stderr, `"absent" not found`) {
		t.Errorf("a missing HPA: %s", result)
	}
	rules := []rbacv1.PolicyRule{clustertest.Rule("autoscaling", "horizontalpodautoscalers", "get"), clustertest.Rule("apps", "deployments,deployments/scale", "get")}
	blind := pluginUser{u.User("no-pods", rules...), t}
	if result := blind.run("explain", "hpa/web"); result.ExitCode != 2 || !strings.Contains(result.Stdout, "? pods") || !strings.Contains(result.Stdout, "forbidden") {
		t.Errorf("a user who may not list pods: %s", result)
	}
	// Rights in the one namespace are enough.
	rules = append(rules, clustertest.Rule("", "pods", "list"), clustertest.Rule("metrics.k8s.io", "pods", "list"))
	pluginUser{u.User("viewer", rules...), t}.must("explain", "hpa/web")
}
