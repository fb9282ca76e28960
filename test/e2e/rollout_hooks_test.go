package e2e

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

func rolloutHook(policy, command string) string {
	return fmt.Sprintf(`{"failurePolicy":%q,"execNewPod":{"command":[%q]}}`, policy, command)
}

func TestRolloutRunsHooksInOrderAndOutsideTheScale(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 2", "strategy: {type: Recreate, labels: {app: web, deploymentconfig: web}}")
	web.patch(`{"spec":{"strategy":{"recreateParams":{"pre":%[1]s,"mid":%[1]s,"post":%[1]s}}}}`, rolloutHook("Abort", "migrate"))
	web.simulate(map[string]kubelet.Behavior{"web-2-hook-pre": kubelet.Held, "web-2-hook-mid": kubelet.Held, "web-2-hook-post": kubelet.Held})
	web.setImage("web:2")
	scale, err := web.configs().GetScale(t.Context(), "web", metav1.GetOptions{})
	clustertest.Must(t, err)

	stages := []struct {
		hook  string
		sizes []int
	}{{"web-2-hook-pre", []int{2, 0}}, {"web-2-hook-mid", []int{0, 0}}, {"web-2-hook-post", []int{0, 2}}}
	for i, stage := range stages {
		pod := web.waitForPod(stage.hook)
		clustertest.Must(t, web.hasSizes(stage.sizes...))
		if c := pod.Spec.Containers[0]; c.Image != "web:2" || !slices.Equal(c.Command, []string{"migrate"}) {
			t.Errorf("%s runs %v in %s", pod.Name, c.Command, c.Image)
		}
		if slices.Contains(web.podNames(scale.Status.Selector), pod.Name) {
			t.Errorf("the Scale's selector %s matches %s", scale.Status.Selector, pod.Name)
		}
		later := map[string]kubelet.Behavior{}
		for _, next := range stages[i+1:] {
			later[next.hook] = kubelet.Held
		}
		web.simulate(later)
	}
	web.waitFor(2, rolloutComplete)
}

func TestRolloutFollowsAHooksFailurePolicy(t *testing.T) {
	t.Parallel()
	failing := func(t *testing.T, stage, policy string) rolloutSubject {
		t.Parallel()
		web := newRolledOutSubject(t, "replicas: 1")
		web.patch(`{"spec":{"strategy":{"rollingParams":{%q:%s}}}}`, stage, rolloutHook(policy, "false"))
		web.setImage("web:2")
		return web
	}
	for _, stage := range []string{"pre", "post"} {
		t.Run("Abort "+stage, func(t *testing.T) {
			web := failing(t, stage, "Abort")
			rolloutMentions(t, web.waitFor(2, rolloutFailed), "the "+stage+" hook failed")
			web.waitForSizes(1, 0)
			web.waitForPod("web-2-hook-" + stage)
		})
	}
	t.Run("Ignore", func(t *testing.T) {
		failing(t, "pre", "Ignore").waitFor(2, rolloutComplete)
	})
	t.Run("Retry", func(t *testing.T) {
		web := failing(t, "pre", "Retry")
		first := web.waitForPod("web-2-hook-pre")
		clustertest.Eventually(t, func() error {
			if web.waitForPod(first.Name).UID == first.UID {
				return fmt.Errorf("%s has not been run again", first.Name)
			}
			return nil
		})
		clustertest.Must(t, web.hasSizes(1, 0))
		web.simulate(map[string]kubelet.Behavior{first.Name: kubelet.Succeed})
		web.waitFor(2, rolloutComplete)
	})
}

func TestRolloutStopsTheHookOfASupersededRevision(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t)
	web.simulate(map[string]kubelet.Behavior{"web-1-hook-pre": kubelet.Held})
	web.Apply(rolloutManifest("web:1", "strategy: {rollingParams: {pre: "+rolloutHook("Retry", "migrate")+"}}"))
	web.waitForPod("web-1-hook-pre")
	web.setImage("web:2")
	web.waitFor(2, rolloutComplete)
	web.WaitForReadyPods(appsv1.HookForLabel+"=web-1", 0)
}

// Not parallel, because it kills the server.
func TestRolloutGoesOnAfterARestartWithoutRepeatingAHook(t *testing.T) {
	web := newRolledOutSubject(t, "replicas: 2")
	web.patch(`{"spec":{"strategy":{"rollingParams":{"pre":%s}}}}`, rolloutHook("Retry", "migrate"))
	web.simulate(map[string]kubelet.Behavior{"web-2": kubelet.Held})
	web.setImage("web:2")
	web.waitForSizes(2, 1)

	shared.Server.Kill()
	err := web.Client.Kube.CoreV1().Pods(web.Name).Delete(t.Context(), "web-2-hook-pre", metav1.DeleteOptions{})
	web.simulate(map[string]kubelet.Behavior{"web-2": kubelet.Ready})
	clustertest.Must(t, shared.Server.Start(t.Context()))
	clustertest.Must(t, err)

	web.waitFor(2, rolloutComplete)
	if again := web.podNames(appsv1.HookForLabel); len(again) > 0 {
		t.Errorf("%v ran again", again)
	}
}
