package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// installOpenKind installs a stand-in for another project's CRD, which takes any fields.
func (u pluginUser) installOpenKind(group, version, kind, plural string) {
	u.t.Helper()
	u.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
  names: {kind: %[3]s, plural: %[4]s}, versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, version, kind, plural))
}

// What the real Argo CD makes of these fixes is tested in test/operators.
func TestAdviceMendsAnArgoCDApplication(t *testing.T) {
	u := newPluginUser(t)
	u.installOpenKind("argoproj.io", "v1alpha1", "Application", "applications")
	application := "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: " + u.Name + "}, spec: {syncPolicy: {automated: {}}}}"
	u.loadFor(2)
	a := newGuardApp(t, u.Namespace, guardDeployment)
	a.deliver(kubectlApply(), strings.Replace(pluginWorkload("Deployment", "web", 1), "{name: web}", "{name: web, labels: {argocd.argoproj.io/instance: "+u.Name+"}}", 1))
	u.Apply(application + "\n" + pluginHPA("web", pluginDeploymentRef, pluginCPU))
	a.reaches(2, 2)
	u.mendsFirst(u.findsWithRemedy("web", "CountIsReset", "in Application "+u.Name), "patch application")
	u.reports(`"AppliesReset":false`)

	u.Kubectl("patch", "application/"+u.Name, "--type=merge", "-p", `{"spec":{"ignoreDifferences":null}}`)
	u.Label("scalebridge.dev/keep-count", "enabled")
	u.mends("web", u.finds("web", "ApplicationOutOfSync", "Git has 1", "keeps the HPA's 2"))
}

func TestAdviceGivesAManifestTheReplicasThatWereKeptFromIt(t *testing.T) {
	u := newPluginUser(t)
	u.Label("scalebridge.dev/keep-count", "enabled")
	u.deploy(2)
	u.healthy("web")
	a := newGuardApp(t, u.Namespace, guardDeployment)
	pluginWantText(t, a.deliver(kubectlApply(), pluginWorkload("Deployment", "web", 1)).Stderr, "stays at 2")
	pluginWantText(t, u.must("explain", "web").Stdout, "asked for 1 in .spec.replicas", "kept at 2")

	a.deliver(kubectlApply(), pluginWorkload("Deployment", "web", 4))
	u.mends("web", u.finds("web", "CountKept", "asked for 4", "kept at 2"))
	u.WaitForReadyPods("app=web", 4)
}

func TestAdoptWarnsOfACanaryThatHasNotCopiedTheHPAYet(t *testing.T) {
	u := newPluginUser(t)
	u.installOpenKind("flagger.app", "v1beta1", "Canary", "canaries")
	u.deploy(1)
	for hpa, warns := range map[string]bool{"web": true, "other": false} {
		u.Apply("{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: shop}, spec: {autoscalerRef: {kind: HorizontalPodAutoscaler, name: " + hpa + "}}}")
		if result := u.must("adopt", "hpa/web", "--dry-run"); strings.Contains(result.Stderr, "Canary shop") != warns {
			t.Errorf("with a Canary that names hpa/%s: %s", hpa, result)
		}
	}
}
