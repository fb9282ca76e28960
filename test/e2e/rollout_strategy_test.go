package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
)

func TestRolloutStaysWithinSurgeAndUnavailable(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 4", "strategy: {rollingParams: {maxSurge: 1, maxUnavailable: 1}}")
	pods := web.Client.Kube.CoreV1().Pods(web.Name)
	list, err := pods.List(t.Context(), metav1.ListOptions{})
	clustertest.Must(t, err)
	ready := map[string]bool{}
	for _, pod := range list.Items {
		ready[pod.Name] = true
	}
	web.setImage("web:2")
	web.waitFor(2, rolloutComplete)

	// The watch replays every state that the pods were in.
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
	defer cancel()
	events, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	clustertest.Must(t, err)
	final := web.podNames("deployment=web-2")
	for event := range events.ResultChan() {
		pod := event.Object.(*corev1.Pod)
		ready[pod.Name] = kubelet.IsReady(pod)
		if event.Type == watch.Deleted || pod.DeletionTimestamp != nil {
			delete(ready, pod.Name)
		}
		var serving []string
		for name, is := range ready {
			if is {
				serving = append(serving, name)
			}
		}
		if len(ready) > 5 || len(serving) < 3 {
			t.Fatalf("%d pods of which %d are ready, want at most 5 and at least 3", len(ready), len(serving))
		}
		if slices.Sort(serving); len(ready) == 4 && slices.Equal(serving, final) {
			return
		}
	}
	t.Fatalf("the pods never were just %v", final)
}

func TestRolloutScalingTakesEffectInTheMiddle(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 4", "strategy: {rollingParams: {maxSurge: 1, maxUnavailable: 0}}")
	web.setImage("web:held")
	web.waitForSizes(4, 1)

	web.scale(8)
	web.WaitForReadyPods("deployment=web-1", 8)
	web.simulate(map[string]kubelet.Behavior{"web-2": kubelet.Ready})
	web.waitFor(2, rolloutComplete)
	web.waitForSizes(0, 8)
}

func TestRolloutKeepsItsMixWhilePaused(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 10")
	web.setImage("web:held")
	web.waitForSizes(8, 5)
	web.patch(`{"spec":{"paused":true}}`)
	web.waitFor(2, rolloutPaused)
	web.simulate(map[string]kubelet.Behavior{"web-2": kubelet.Ready})
	web.WaitForReadyPods("deploymentconfig=web", 13)

	web.scale(40)
	web.waitForSizes(32, 18)
	web.scale(10)
	web.waitForSizes(8, 5)

	web.patch(`{"spec":{"paused":false}}`)
	web.waitFor(2, rolloutComplete)
	web.waitForSizes(0, 10)
}

func TestRolloutOfAPausedConfigWaitsButScalingDoesNot(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1")
	web.patch(`{"spec":{"paused":true}}`)
	web.setImage("web:2")
	web.scale(2)
	web.waitFor(1, rolloutPaused)
	web.waitForSizes(2)

	web.patch(`{"spec":{"paused":false}}`)
	web.waitFor(2, rolloutComplete)
}

// Not parallel, because it has a limit on time.
func TestRolloutClearsASupersededCrashLoopAtOnce(t *testing.T) {
	web := newRolloutSubject(t)
	web.Apply(rolloutManifest("web:crash-loop", "replicas: 3"))
	clustertest.Eventually(t, func() error {
		if n := web.config().Status.Replicas; n != 3 {
			return fmt.Errorf("%d pods, want 3", n)
		}
		return nil
	})

	// The new revision never becomes ready, so nothing but its arrival can be the cause.
	web.setImage("web:never-ready")
	clustertest.Within(t, 5*time.Second, func() error {
		if left := web.podNames("deployment=web-1"); len(left) > 0 {
			return fmt.Errorf("revision 1 still has %v", left)
		}
		return nil
	})
	web.waitForSizes(0, 3)
	if phase := web.revisions()[2].Annotations[appsv1.PhaseAnnotation]; phase != "Running" {
		t.Errorf("the newest revision is %s before its timeout, want Running", phase)
	}
}

func TestRolloutThatTimesOutRestoresTheLastCompleteRevision(t *testing.T) {
	t.Parallel()
	for strategy, params := range map[string]string{"Rolling": "rollingParams", "Recreate": "recreateParams"} {
		t.Run(strategy, func(t *testing.T) {
			t.Parallel()
			web := newRolledOutSubject(t, "replicas: 4", "strategy: {type: "+strategy+"}")
			web.patch(`{"spec":{"strategy":{%q:{"timeoutSeconds":3}}}}`, params)
			began := time.Now()
			web.setImage("web:crash-loop")
			rolloutMentions(t, web.waitFor(2, rolloutFailed), "timed out")
			if took := time.Since(began); took < 3*time.Second {
				t.Errorf("the revision failed after %s, before its timeout", took)
			}
			web.waitForSizes(4, 0)
			web.scale(2)
			web.WaitForReadyPods("deployment=web-1", 2)
		})
	}
}

func TestRolloutByRecreateWaitsForTerminatingPods(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1", "strategy: {type: Recreate}")
	old := web.podNames("deployment=web-1")[0]
	setFinalizers := func(finalizers string) {
		_, err := web.Client.Kube.CoreV1().Pods(web.Name).Patch(t.Context(), old, types.MergePatchType,
			[]byte(`{"metadata":{"finalizers":`+finalizers+`}}`), metav1.PatchOptions{})
		clustertest.Must(t, err)
	}
	setFinalizers(`["test.scalebridge.dev/slow"]`)
	web.setImage("web:2")
	web.waitForSizes(0, 0)
	web.WaitForReadyPods("deployment=web-1", 0)
	clustertest.Consistently(t, time.Second, func() error { return web.hasSizes(0, 0) })

	setFinalizers("null")
	web.waitFor(2, rolloutComplete)
	web.waitForSizes(0, 1)
}

func TestRolloutWaitsForMinReadySeconds(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1")
	web.patch(`{"spec":{"minReadySeconds":500,"template":{"metadata":{"annotations":{"revision":"2"}}}}}`)
	web.WaitForReadyPods("deployment=web-2", 1)
	clustertest.Consistently(t, time.Second, func() error { return web.hasSizes(1, 1) })

	web.patch(`{"spec":{"minReadySeconds":0}}`)
	web.waitFor(2, rolloutComplete)
}

func TestRolloutOfATestConfigEndsWithNoPods(t *testing.T) {
	t.Parallel()
	web := newRolloutSubject(t)
	web.Apply(rolloutManifest("web:held", "replicas: 2", "test: true"))
	web.waitForSizes(2)
	web.simulate(map[string]kubelet.Behavior{"web-1": kubelet.Ready})
	web.waitFor(1, rolloutComplete)
	web.waitForSizes(0)
	if !appsv1.WasHealthy(web.revisions()[1].Annotations) {
		t.Error("the revision is not recorded as healthy")
	}
}

func TestRolloutHistoryIsLimited(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1", "revisionHistoryLimit: 1")
	for version := int64(2); version <= 3; version++ {
		web.setImage(fmt.Sprint("web:", version))
		web.waitFor(version, rolloutComplete)
	}
	web.waitForSizes(0, 1)
	if _, kept := web.revisions()[2]; !kept {
		t.Error("revision 2 was deleted instead of revision 1")
	}
}

func TestRolloutThatChangesTheSelectorKeepsOldPodsInTheScale(t *testing.T) {
	t.Parallel()
	web := newRolledOutSubject(t, "replicas: 1")
	web.simulate(map[string]kubelet.Behavior{"web-2": kubelet.Held})
	web.patch(`{"spec":{"selector":{"track":"new"},"template":{"metadata":{"labels":{"track":"new"}}}}}`)
	web.waitForSizes(1, 1)

	selectorIs := func(want labels.Set) {
		clustertest.Eventually(t, func() error {
			scale, err := web.configs().GetScale(t.Context(), "web", metav1.GetOptions{})
			if err == nil && scale.Status.Selector != want.String() {
				return fmt.Errorf("the selector is %s, want %s", scale.Status.Selector, want)
			}
			return err
		})
	}
	selectorIs(labels.Set{"app": "web", "deploymentconfig": "web"})
	web.simulate(nil)
	selectorIs(labels.Set{"app": "web", "deploymentconfig": "web", "track": "new"})
}
