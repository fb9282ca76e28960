package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestReleaseAndUninstallEndByListingStrandedHPAs(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.must("adopt", "hpa/web")
	u.Apply(pluginWorkload("DeploymentConfig", "legacy", 1) +
		pluginHPA("adopted", "{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: legacy}", pluginCPU))
	u.Kubectl("annotate", "hpa/adopted", `scalebridge.dev/adopted-from={"apiVersion":"apps.openshift.io/v1","kind":"DeploymentConfig","name":"legacy","scaleTarget":"legacy"}`)
	u.Kubectl("patch", "hpa/adopted", "-p", `{"spec":{"scaleTargetRef":{"apiVersion":"scalebridge.dev/v1","kind":"ScaleTarget"}}}`)
	u.Apply(pluginHPA("openshift", "{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: a}", pluginCPU) +
		pluginHPA("native", "{apiVersion: apps.scalebridge.dev/v1, kind: DeploymentConfig, name: b}", pluginCPU) +
		pluginHPA("group", "{apiVersion: scalebridge.dev/v1, kind: ScaleGroup, name: c}", pluginCPU) +
		pluginHPA("target", "{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: d}", pluginCPU))

	// The cluster is shared, so whatever acts on all of it is a dry run.
	uninstall := []string{"prepare-uninstall", "--dry-run", "--export", filepath.Join(t.TempDir(), "export.yaml")}
	for _, command := range [][]string{uninstall, {"release", "-A", "--dry-run"}, {"release", "--all"}} {
		for exitCode, flags := range [][]string{nil, {"--strict"}} {
			result := u.run(append(command, flags...)...)
			_, list, _ := strings.Cut(result.Stderr, "are stranded")
			if result.ExitCode != exitCode || strings.Contains(list, "hpa/web in "+u.Name) || exitCode == 1 && strings.Contains(result.Stdout, "apiservice") {
				t.Errorf("want exit code %d, no hpa/web, and no step past a failure: %s", exitCode, result)
			}
			for hpa, target := range map[string]string{
				"adopted": "DeploymentConfig legacy", "openshift": "DeploymentConfig a", "native": "DeploymentConfig b", "group": "ScaleGroup c", "target": "ScaleTarget d",
			} {
				pluginWantText(t, list, "hpa/"+hpa+" in "+u.Name+" scales "+target)
			}
		}
	}

	u.Kubectl("delete", "hpa", "adopted", "openshift", "native", "group", "target")
	pluginWantText(t, u.must("release", "--all", "--strict").Stderr, "No HPA needs to be released")
}

func TestUninstallListsTheCountsThatTheNextApplyWillReset(t *testing.T) {
	u := newPluginUser(t)
	u.Label("scalebridge.dev/keep-count", "enabled")
	a, manifest := newGuardApp(t, u.Namespace, guardDeployment), pluginWorkload("Deployment", "web", 1)
	u.loadFor(2)
	a.deliver(kubectlApply(), manifest)
	u.Apply(pluginHPA("web", pluginDeploymentRef, pluginCPU))
	a.reaches(2, 2)
	pluginWantText(t, u.must("report").Stdout, "keep-count: yes (label)")

	plan := func() string {
		return u.must("prepare-uninstall", "--dry-run", "--skip-export").Stdout
	}
	entry := "deployment/web in " + u.Name + " has 2 replicas"
	pluginWantText(t, plan(), entry+", and its manifest has 1", "namespace/"+u.Name+" has scalebridge.dev/keep-count=enabled")

	manifest = strings.Replace(manifest, "  replicas: 1\n", "", 1)
	u.keepsReadyPods(func() {
		a.deliver(kubectlApply(), manifest)
		if left := plan(); strings.Contains(left, entry) {
			t.Errorf("the manifest has no count, and is still listed:\n%s", left)
		}
		u.Kubectl("label", "namespace", u.Name, "scalebridge.dev/keep-count-")
		a.deliver(kubectlApply(), manifest)
		a.reaches(2, 2)
	})
}
