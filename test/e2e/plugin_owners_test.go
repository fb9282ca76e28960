package e2e

import (
	"fmt"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// lost waits until kubectl get says of a ScaleTarget that it has lost its HPA, in those words, or without words that it has not.
func (u pluginUser) lost(target, words string) {
	u.t.Helper()
	clustertest.Eventually(u.t, func() error {
		row := u.Kubectl("get", "scaletarget/"+target, "-o", "wide")
		if !strings.Contains(row, "True") || strings.Contains(row, "HPALost") != (words != "") || !strings.Contains(row, words) {
			return fmt.Errorf("want the loss %q in:\n%s", words, row)
		}
		return nil
	})
}

func TestHelmUpgradesAndRollsBackAfterAdoptAndRelease(t *testing.T) {
	u := newPluginUser(t)
	a := newGuardApp(t, u.Namespace, guardDeployment)
	upgrade := func(name string) {
		t.Helper()
		a.deliver(helmUpgrade(), pluginWorkload("Deployment", name, 1)+pluginHPA("web", "{apiVersion: apps/v1, kind: Deployment, name: "+name+"}", pluginCPU))
		u.wantReference("web", "Deployment/"+name)
	}
	u.loadFor(1)
	upgrade("web")
	pluginWantText(t, u.must("adopt", "hpa/web").Stderr, "deployed by Helm, whose next upgrade or rollback", "kubectl label namespace "+u.Name+" scalebridge.dev/guard=enabled")
	upgrade("web")
	u.lost("web", "hpa/web points at Deployment web directly")

	u.must("adopt", "hpa/web")
	u.lost("web", "")
	u.paste(clustertest.Tool(t, "helm") + " rollback web 1 -n " + u.Name)
	u.wantReference("web", "Deployment/web")

	// This is how version 0.1.0 left an HPA.
	u.Kubectl("patch", "hpa/web", "--field-manager=kubectl-scalebridge", "-p", `{"spec":{"scaleTargetRef":{"apiVersion":"scalebridge.dev/v1","kind":"ScaleTarget"}}}`)
	if result := helmUpgrade()(a, pluginWorkload("Deployment", "web", 1)+pluginHPA("web", pluginDeploymentRef, pluginCPU)); !strings.Contains(result.Stderr, "conflict") {
		t.Fatalf("want a conflict with the plugin's field manager: %s", result)
	}
	u.must("adopt", "hpa/web")
	upgrade("web")

	// After a release, only a chart that changes the reference could conflict.
	u.must("adopt", "hpa/web", "--name=other")
	u.must("release", "hpa/web")
	upgrade("renamed")
}

func TestAdoptSaysWhatKEDAAndFlaggerWillDo(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	// The garbage collector leaves alone what has an owner of a kind that is not served.
	own := func(hpa, kind string) {
		u.Kubectl("patch", "hpa/"+hpa, "--type=merge", "-p",
			fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":"unserved.example.com/v1","kind":%q,"name":"shop","uid":%q,"controller":true}]}}`, kind, u.Name+kind))
	}
	own("web", "ScaledObject")
	pluginWantText(t, u.must("adopt", "hpa/web", "--dry-run").Stderr, "KEDA will put the old reference back", "scalebridge.dev/guard=enabled")
	if result := u.must("adopt", "hpa/web", "--dry-run", "--pod-selector=a=b"); strings.Contains(result.Stderr, "label") {
		t.Errorf("the label mends no selector: %s", result)
	}
	u.Apply(pluginHPA("web-primary", "{apiVersion: apps/v1, kind: Deployment, name: web-primary}", pluginCPU))
	own("web-primary", "Canary")
	pluginWantText(t, u.must("adopt", "hpa/web", "--dry-run").Stderr, "copied by Flagger for Canary shop", "scalebridge.dev/guard=enabled")
}

func TestOnlyAScaleTargetThatHadAnHPAAndHasNoOtherUseHasLostIt(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.must("adopt", "hpa/web")
	for _, name := range []string{"never", "written"} {
		u.Apply(pluginWorkload("Deployment", name, 1) + "---\n" + targetManifest(name, "apps/v1", "Deployment", name, ""))
	}
	u.Apply(strings.Replace(pluginHPA("written", "{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: written}", pluginCPU), "minReplicas: 1", "minReplicas: 2", 1))
	u.Kubectl("wait", "scaletarget/written", "--for=jsonpath={.status.replicas}=2", "--timeout="+clustertest.Patience.String())
	u.Kubectl("delete", "hpa/web", "hpa/written")
	u.lost("web", "no HorizontalPodAutoscaler points at it")
	u.lost("written", "no HorizontalPodAutoscaler points at it")
	u.lost("never", "")

	u.Apply(`
apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: all}
spec: {members: [{name: a, targetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: web}}]}
`)
	u.lost("web", "")
	u.Kubectl("delete", "scalegroup/all")
	u.lost("web", "no HorizontalPodAutoscaler points at it")

	// Times are kept in seconds, so a write may have to be repeated to come after the loss.
	replicas := 2
	clustertest.Eventually(t, func() error {
		if row := u.Kubectl("get", "scaletarget/written"); strings.Contains(row, "HPALost") {
			replicas = 3 - replicas
			u.Kubectl("scale", "scaletarget/written", fmt.Sprint("--replicas=", replicas))
			return fmt.Errorf("it is scaled by hand, and still says:\n%s", row)
		}
		return nil
	})
}
