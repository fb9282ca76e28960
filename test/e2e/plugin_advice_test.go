package e2e

import (
	"fmt"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

const pluginTargetRef = "{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}"

func TestAdviceMendsAReferenceThatCannotBeScaled(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.Apply(pluginHPA("web", "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: web}", pluginCPU))
	u.followsByEditing("web", u.finds("web", "ClusterScopedKind"), `s,rbac.authorization.k8s.io/,apps/,;s/kind: ClusterRole/kind: Deployment/`)
	u.healthy("web")

	// The only Deployment has an HPA, and a second would stop both.
	u.Apply(pluginHPA("left-over", "{apiVersion: apps/v1, kind: Deployment, name: wbe}", pluginCPU))
	u.mends("web", u.finds("left-over", "TargetNotFound", "which has: web"))
	if left := u.Kubectl("get", "hpa", "-o=name"); strings.Contains(left, "left-over") {
		t.Errorf("the HPAs are:\n%s", left)
	}
}

func TestAdviceMendsASelectorThatAnHPACannotParse(t *testing.T) {
	u := newPluginUser(t)
	apiVersion := u.installKind("{scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .status.selector}}")
	u.loadFor(1)
	u.Apply(fmt.Sprintf("{apiVersion: %s, kind: Cache, metadata: {name: web}, spec: {size: 1}, status: {selector: 'app=web,role!=backup'}}\n", apiVersion) +
		pluginWorkload("Deployment", "web", 1) + pluginHPA("web", "{apiVersion: "+apiVersion+", kind: Cache, name: web}", pluginCPU))
	finding := u.finds("web", "InvalidSelector", "role!=backup")
	u.follows("web", finding, strings.Replace(finding.Commands[0], "KEY=VALUE", "app=web", 1))
}

func TestAdviceMendsAScaleTargetsZeroItsBoundAndItsGuard(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(4)
	u.Apply(pluginWorkload("Deployment", "web", 0) + "  strategy: {rollingUpdate: {maxSurge: 50%}}\n---\n" +
		"{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, metadata: {name: web}, spec: {minReplicas: 2, maxReplicas: 3, targetRef: " + pluginDeploymentRef + "}}\n" +
		pluginHPA("web", pluginTargetRef, pluginCPU))
	// The HPA's minimum, 1, would be refused.
	u.follows("web", u.finds("web", "TargetAtZero"))
	u.WaitForReadyPods("app=web", 3)
	u.followsByEditing("web", u.finds("web", "ClampedByTarget", "gets 3"), `s/^  maxReplicas: 3/  maxReplicas: 8/`)
	u.WaitForReadyPods("app=web", 4)

	u.Apply(pluginHPA("web", pluginTargetRef, pluginCPU+","+pluginMemory))
	u.Kubectl("patch", "scaletarget/web", "--type=merge", "-p", `{"spec":{"rolloutGuard":"Disabled"}}`)
	u.mends("web", u.finds("web", "RolloutWouldInflate"))
}

func TestAdviceMendsAGroupThatOnlyObserves(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(2)
	u.Apply(pluginWorkload("Deployment", "web", 2) + "---\n" +
		"{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, metadata: {name: all}, spec: {policy: Observe, members: [{name: a, targetRef: " + pluginDeploymentRef + "}]}}\n")
	u.WaitForReadyPods("app=web", 2)
	u.Apply(pluginHPA("web", "{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, name: all}", pluginCPU))
	u.followsByEditing("web", u.finds("web", "ReadOnlyTarget", "Observe"), `s/policy: Observe/policy: Weighted/`)
	u.healthy("web")
	u.explains("deployment/web", "web")
}

func TestAdviceKeepsTheHPAThatTakesNoPodAway(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(2)
	u.Apply(pluginHPA("a", pluginDeploymentRef, pluginCPU) + pluginHPA("b", pluginDeploymentRef, pluginCPU))
	u.Kubectl("patch", "hpa/a", "hpa/b", "-p", `{"spec":{"maxReplicas":2}}`)
	u.mends("web", u.finds("a", "SharedPods", "hpa/b", "hpa/web"))
}

func TestFindingsWithoutAFixShowTheCause(t *testing.T) {
	u := newPluginUser(t)
	u.SetLoad(metrics.Load{MilliCPU: 50})
	u.Apply(strings.Replace(pluginWorkload("Deployment", "web", 1), "      containers:", "      priorityClassName: absent\n      containers:", 1) +
		pluginHPA("web", pluginDeploymentRef, pluginCPU) + "---\n" + targetManifest("lost", "apps/v1", "Deployment", "absent", "") +
		pluginHPA("lost", "{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: lost}", pluginCPU))
	pluginWantText(t, u.looks(u.finds("web", "NoPods")), "app=web")
	finding := u.finds("lost", "ScaleUnavailable")
	clustertest.Eventually(t, func() error {
		if output := u.looks(finding); !strings.Contains(output, "TargetNotFound") {
			return fmt.Errorf("it does not say why:\n%s", output)
		}
		return nil
	})
}
