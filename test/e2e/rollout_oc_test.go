package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

// asEditor has the rights that a developer has in a namespace.
func (s rolloutSubject) asEditor() rolloutSubject {
	return rolloutSubject{s.UserWithRole("developer", "edit"), s.t}
}

func (s rolloutSubject) ocFails(reason string, args ...string) {
	s.t.Helper()
	if result := s.TryOC("", args...); result.ExitCode == 0 || !strings.Contains(result.Stderr, reason) {
		s.t.Errorf("want a failure that says %q, got %s", reason, result)
	}
}

func TestOCCreatesShowsAndScales(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t).asEditor()
	web.OC("create", "deploymentconfig", "web", "--image=web:1")
	rolloutMentions(t, web.OC("rollout", "status", "dc/web"), `"web-1" successfully rolled out`)
	if table := web.OC("get", "dc"); !regexp.MustCompile(`REVISION +DESIRED +CURRENT +TRIGGERED BY\nweb +1 +1 +1 +config$`).MatchString(table) {
		t.Errorf("oc get printed:\n%s", table)
	}
	rolloutMentions(t, web.OC("describe", "dc/web"), "Rolling", "Deployment #1 (latest)", "Complete", "1 current / 1 desired")

	web.OC("scale", "dc/web", "--replicas=2")
	web.OC("autoscale", "dc/web", "--min=3", "--max=5")
	web.WaitForReadyPods("deployment=web-1", 3)
}

func TestOCAppliesAndSets(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t).asEditor()
	for range 2 {
		if result := web.TryOC(rolloutManifest("web:1"), "apply", "-f", "-"); result.ExitCode != 0 {
			t.Fatal(result)
		}
		web.waitFor(1, rolloutComplete)
	}
	web.OC("set", "image", "dc/web", "web=web:2")
	rolloutMentions(t, web.OC("rollout", "status", "dc/web"), `"web-2" successfully rolled out`)

	web.OC("set", "triggers", "dc/web", "--from-config", "--remove")
	web.OC("set", "env", "dc/web", "COLOR=blue")
	web.waitFor(2, rolloutComplete)
	web.OC("rollout", "latest", "dc/web")
	rolloutMentions(t, web.OC("rollout", "status", "dc/web"), `"web-3" successfully rolled out`)
	if c := web.WaitForReadyPods("deploymentconfig=web", 1)[0].Spec.Containers[0]; c.Image != "web:2" || len(c.Env) != 1 || c.Env[0].Value != "blue" {
		t.Errorf("the pod runs %s with %v", c.Image, c.Env)
	}
	if history := web.OC("rollout", "history", "dc/web"); !regexp.MustCompile(`2\s+Complete\s+config change\n3\s+Complete\s+manual change`).MatchString(history) {
		t.Errorf("oc rollout history printed:\n%s", history)
	}

	web.OC("set", "triggers", "dc/web", "--from-image=web:latest", "--containers=web")
	rolloutMentions(t, web.OC("get", "dc"), "image(web:latest)")
}

func TestOCPausesResumesAndUndoes(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1").asEditor()
	web.OC("rollout", "pause", "dc/web")
	web.setImage("web:2")
	web.ocFails("paused", "rollout", "status", "dc/web")
	web.OC("rollout", "resume", "dc/web")
	web.waitFor(2, rolloutComplete)

	web.scale(2)
	// As on OpenShift, oc's update conflicts with a write of status that comes between its two requests.
	clustertest.Eventually(t, func() error {
		if result := web.TryOC("", "rollout", "undo", "dc/web"); result.ExitCode != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	web.waitFor(3, rolloutComplete)
	if image := web.WaitForReadyPods("deploymentconfig=web", 2)[0].Spec.Containers[0].Image; image != "web:1" {
		t.Errorf("the pods run %s after the undo", image)
	}
}

func TestOCCancelsAndRetriesWithoutRepeatingAHook(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1").asEditor()
	web.patch(`{"spec":{"strategy":{"rollingParams":{"pre":%s}}}}`, rolloutHook("Abort", "migrate"))
	web.simulate(map[string]kubelet.Behavior{"web-2": kubelet.Held})
	web.setImage("web:2")
	web.waitForSizes(1, 1)

	web.OC("rollout", "cancel", "dc/web")
	web.waitFor(2, rolloutCancelled)
	web.ocFails("cancelled", "rollout", "status", "dc/web")
	web.waitForSizes(1, 0)

	web.simulate(map[string]kubelet.Behavior{"web-2": kubelet.Ready})
	web.OC("rollout", "retry", "dc/web")
	web.waitFor(2, rolloutComplete)
	// oc has deleted the first pod.
	if again := web.podNames(appsv1.HookForLabel); len(again) > 0 {
		t.Errorf("%v ran again", again)
	}
}

// Simulated pods have no node and so no lines, but the host's audit log shows whose log was read.
func TestOCLogsReadsTheHookOrAReplica(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1").asEditor()
	reads := func(pod string, flags ...string) {
		t.Helper()
		audit := shared.Audit()
		web.OC(append([]string{"logs", "dc/web", "--tail=7"}, flags...)...)
		clustertest.Eventually(t, func() error {
			requests, err := audit.Requests(cluster.ServerUser)
			for _, r := range requests {
				if r.Namespace == web.Name && r.Name == pod && r.Subresource == "log" && strings.Contains(r.URI, "tailLines=7") {
					return nil
				}
			}
			return fmt.Errorf("the log of %s was not read (%w)", pod, err)
		})
	}
	replica := web.podNames("")[0]
	reads(replica)
	web.patch(`{"spec":{"strategy":{"rollingParams":{"pre":%s}}}}`, rolloutHook("Abort", "false"))
	web.setImage("web:2")
	web.waitFor(2, rolloutFailed)
	reads("web-2-hook-pre")
	reads(replica, "--version=1")
	web.ocFails("no revision 5", "logs", "dc/web", "--version=5")
}
