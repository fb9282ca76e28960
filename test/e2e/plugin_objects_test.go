package e2e

import (
	"fmt"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// explains waits until explain, given an object, prints the report of just that name.
func (u pluginUser) explains(object, name string) {
	u.t.Helper()
	clustertest.Eventually(u.t, func() error {
		if report, result := u.explain(object, false); report.Name != name || report.Kind != "" {
			return fmt.Errorf("want the report on hpa/%s: %s", name, result)
		}
		return nil
	})
}

// findsOn waits until the first finding on a TYPE/NAME has the code, and a cause with all the words.
func (u pluginUser) findsOn(object, code string, words ...string) (found pluginFinding) {
	u.t.Helper()
	clustertest.Eventually(u.t, func() error {
		report, result := u.explain(object, false)
		if result.ExitCode != 1 || len(report.findings()) == 0 || report.findings()[0].Code != code {
			return fmt.Errorf("want exit code 1 and %s: %s", code, result)
		}
		found = report.findings()[0]
		for _, word := range words {
			if !strings.Contains(found.Cause, word) {
				return fmt.Errorf("want %q in the cause: %s", word, result)
			}
		}
		return nil
	})
	return found
}

func TestExplainFindsTheHPAOfAWorkloadOrSaysThatThereIsNone(t *testing.T) {
	u := newPluginUser(t)
	u.loadFor(1)
	u.Apply(pluginWorkload("Deployment", "web", 2) + pluginWorkload("DeploymentConfig", "legacy", 1) + pluginWorkload("StatefulSet", "store", 1) +
		pluginHPA("of-legacy", "{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: legacy}", pluginCPU) +
		pluginHPA("misspelt", "{apiVersion: apps/v1, kind: Deployment, name: wbe}", pluginCPU))
	pod := u.WaitForReadyPods("app=web", 2)[0].Name
	u.WaitForReadyPods("app=store", 1)
	u.WaitForReadyPods("app=legacy", 1)
	u.explains("dc/legacy", "of-legacy")
	u.explains("deployments.v1.apps/wbe", "misspelt")
	for _, args := range [][]string{{"deploy/absent"}, {"nonesuch/web"}, {"namespace/default"}, {"store"}} {
		if result := u.run(append([]string{"explain"}, args...)...); result.ExitCode != 2 {
			t.Errorf("want exit code 2: %s", result)
		}
	}
	pluginWantText(t, u.run("explain", "deployment", "web").Stdout, "deployment/web in "+u.Name+": not scaling", "NoAutoscaler")
	pluginWantText(t, u.looks(u.findsOn("serviceaccount/default", "NoAutoscaler", "no scale subresource")), "default")

	// The load would do for fewer pods than there are.
	u.follows("pod/"+pod, u.findsOn("pod/"+pod, "NoAutoscaler", "Deployment web"))
	u.explains("deploy/web", "web")

	u.Apply(targetManifest("front", "apps/v1", "StatefulSet", "store", ""))
	u.follows("sts/store", u.findsOn("sts/store", "NoAutoscaler", "ScaleTarget front"))
	u.explains("sts/store", "front")
	u.explains("scaletarget/front", "front")
}
