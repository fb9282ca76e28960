package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestHoldIsOneLineAndWaitsUntilItIsInForce(t *testing.T) {
	u := newPluginUser(t)
	a := newGuardDeployment(t, u.Namespace, 2, "1").byQueue(2, holdNoWindow)
	holds := func() string { return u.Kubectl("get", "scaleholds", "-o=jsonpath={.items[*].metadata.name}") }

	manifest := u.must("hold", "hpa/web", "--at-least=5", "--until=2030-01-02T07:00:00+01:00", "--reason", `a "sale": $(now)`, "--dry-run", "-o=yaml").Stdout
	pluginWantText(t, manifest, "kind: ScaleHold", "minReplicas: 5", `until: "2030-01-02T06:00:00Z"`)
	pluginWantText(t, u.must("hold", "--freeze=all", "--for=1h", "--dry-run=server").Stdout, "scalehold/namespace-freeze created (server dry run)")
	if result := u.TryKubectl(manifest, "apply", "-f", "-", "--dry-run=server"); result.ExitCode != 0 || holds() != "" {
		t.Fatalf("the dry runs have left %q, and applying what one printed gives %s", holds(), result)
	}

	for _, floor := range []int32{5, 7} {
		pluginWantText(t, u.must("hold", "hpa/web", fmt.Sprint("--at-least=", floor), "--for=2h", "--reason=sale").Stdout, "It is in force, until ", fmt.Sprint("keeps at least ", floor))
		if scale, err := a.scale(); err != nil || scale.Spec.Replicas != floor {
			t.Fatalf("hold has returned at %d replicas, want %d: %v", scale.Spec.Replicas, floor, err)
		}
	}
	pluginWantText(t, u.must("hold", "--freeze=decreases").Stderr, "this hold has no end")
	pluginWantText(t, u.run("explain", "hpa/web").Stdout, "ScaleHold web-floor keeps at least 7, until", "ScaleHold namespace-freeze is on the whole namespace")
	pluginWantText(t, u.run("report").Stdout, "hold: yes (namespace-freeze freezes decreases; web-floor keeps at least 7)")
	pluginWantText(t, u.run("timeline", "hpa/web").Stdout, "ScaleHold web-floor keeps at least 7")

	pluginWantText(t, u.run("prepare-uninstall", "--dry-run", "--skip-export").Stdout, "These holds will end", "in "+u.Name+", ScaleHold web-floor keeps at least 7")

	a.hold("minReplicas: 3")
	for command, want := range map[string]string{
		"hold hpa/web --at-least=4 --name=sale": "scalehold/sale exists, and was written by test",
		"hold hpa/absent --at-least=4":          `"absent" not found`,
		"unhold hold/absent":                    `no ScaleHold "absent"`,
	} {
		if result := u.run(strings.Fields(command)...); result.ExitCode != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("want exit code 2 and %q: %s", want, result)
		}
	}

	pluginWantText(t, u.must("unhold", "hpa/web", "--dry-run=server", "-o=yaml").Stdout, "name: web-floor", "name: sale")
	pluginWantText(t, u.must("unhold", "hpa/web").Stderr, "if it is in Git", "still in force: hold/namespace-freeze")
	if holds() != "namespace-freeze" {
		t.Fatalf("the holds are %q", holds())
	}
	a.keeps(7, 2)
	u.must("unhold")
	a.reaches(2, 2)

	u.Kubectl("scale", "deployment/web", "--replicas=0")
	if result := u.run("hold", "hpa/web", "--at-least=4", "--for=1h"); result.ExitCode != 2 || !strings.Contains(result.Stderr, "not in force (TargetStopped)") {
		t.Errorf("want a failure that says why: %s", result)
	}
}

func TestExplainFindsAHoldThatIsForgottenOrNotInForce(t *testing.T) {
	u := newPluginUser(t)
	a := newGuardDeployment(t, u.Namespace, 2, "1").byQueue(2, "{scaleDown: {stabilizationWindowSeconds: 3600}}")
	a.hold(fmt.Sprintf("minReplicas: 4, from: %q", time.Now().Add(-25*time.Hour).Format(time.RFC3339)))
	u.WaitForReadyPods("app=web", 4)
	u.follows("web", u.finds("web", "HoldForgotten", "ScaleHold sale began 25h ago"))
	u.WaitForHold("sale", "Ended", "delays a decrease")

	u.Apply(clustertest.HoldManifest("successor", "targetRef: "+a.front.ref()+", minReplicasOf: {apiVersion: apps/v1, kind: Deployment, name: typo}"))
	pluginWantText(t, u.looks(u.finds("web", "HoldNotInForce", "Deployment typo")), "FollowedNotFound")
}
