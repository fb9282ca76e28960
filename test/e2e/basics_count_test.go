package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func basicsApply(t *testing.T, ns *clustertest.Namespace, manifest string, flags ...string) {
	t.Helper()
	if result := ns.TryKubectl(manifest, append([]string{"apply", "-f", "-"}, flags...)...); result.ExitCode != 0 {
		t.Fatal(result)
	}
}

func TestApplyingACountConflictsWithTheManagerThatScaled(t *testing.T) {
	basicsInEachGroup(t, func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource) {
		basicsApply(t, ns, basicsManifest(configs.Group, "replicas: 1"), "--server-side")
		clustertest.Must(t, basicsScale(t, ns, configs, 3))

		conflict := ns.TryKubectl(basicsManifest(configs.Group, "replicas: 2"), "apply", "--server-side", "-f", "-")
		if !strings.Contains(conflict.Stderr, `conflict with "hpa" with subresource "scale"`) {
			t.Fatalf("want a conflict that names the manager and the subresource: %s", conflict)
		}
		basicsApply(t, ns, basicsManifest(configs.Group), "--server-side")
		basicsWantCount(t, ns, "an apply without a count", 3)
		basicsApply(t, ns, basicsManifest(configs.Group, "replicas: 2"), "--server-side", "--force-conflicts")
		basicsWantCount(t, ns, "a forced apply", 2)
	})
}

func TestAnAbsentCountKeepsThePresentOne(t *testing.T) {
	basicsInEachGroup(t, func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource) {
		with, without := basicsManifest(configs.Group, "replicas: 20"), basicsManifest(configs.Group)
		patch := func(kind, patch string) func() {
			return func() { ns.Kubectl("patch", configs.String(), "web", "--type="+kind, "-p", patch) }
		}
		for _, route := range []struct {
			name string
			drop func()
		}{
			// Each apply first owns the count, so that leaving it out asks for its removal.
			{"a server-side apply", func() { ns.Apply(with); ns.Apply(without) }},
			{"a client-side apply", func() { basicsApply(t, ns, with); basicsApply(t, ns, without) }},
			{"a merge patch to null, as Helm sends", patch("merge", `{"spec":{"replicas":null}}`)},
			{"a strategic patch to null", patch("strategic", `{"spec":{"replicas":null}}`)},
			{"a JSON patch", patch("json", `[{"op":"remove","path":"/spec/replicas"}]`)},
			{"a replace", func() {
				// kubectl replace does not retry when it meets a write of the status.
				clustertest.Eventually(t, func() error {
					if result := ns.TryKubectl(without, "replace", "-f", "-"); result.ExitCode != 0 {
						return errors.New(result.String())
					}
					return nil
				})
			}},
		} {
			route.drop()
			basicsWantCount(t, ns, route.name, 20)
		}
	})
}

func TestIdenticalAppliesBetweenScalingsChangeNothing(t *testing.T) {
	basicsInEachGroup(t, func(t *testing.T, ns *clustertest.Namespace, configs schema.GroupResource) {
		manifest := basicsManifest(configs.Group)
		ns.Apply(manifest)
		first := basicsUIDs(ns.WaitForReadyPods(basicsPods, 1))
		for i := range int32(10) {
			clustertest.Must(t, basicsScale(t, ns, configs, 2+i/2))
			before := basicsGet(t, ns)
			if i%2 == 0 {
				ns.Apply(manifest)
			} else {
				basicsApply(t, ns, manifest)
			}
			// The first client-side apply adds its annotation, which is no change of the spec.
			if after := basicsGet(t, ns); after.Generation != before.Generation || *after.Spec.Replicas != 2+i/2 {
				t.Fatalf("apply %d took generation %d to %d, and count %d to %d", i+1, before.Generation, after.Generation, *before.Spec.Replicas, *after.Spec.Replicas)
			}
		}
		if last := basicsUIDs(ns.WaitForReadyPods(basicsPods, 6)); !slices.Contains(last, first[0]) {
			t.Error("the first pod was replaced")
		}
		if revision := basicsGet(t, ns).Status.LatestVersion; revision != 1 {
			t.Errorf("the revision is %d, want 1", revision)
		}
	})
}

func TestADisruptionBudgetCountsAConfigsPods(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.Apply(basicsManifest("apps.openshift.io", "replicas: 5") + `---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
`)
	clustertest.Eventually(t, func() error {
		budget, err := shared.Kube.PolicyV1().PodDisruptionBudgets(ns.Name).Get(t.Context(), "web", metav1.GetOptions{})
		if err == nil && (budget.Status.ExpectedPods != 5 || budget.Status.DisruptionsAllowed != 1) {
			return fmt.Errorf("want 5 expected and 1 allowed, got %+v", budget.Status)
		}
		return err
	})
}

func TestAConvergedConfigUnderAnHPACausesNoWrite(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	sinceStart := shared.Audit()
	ns.Apply(clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/deploymentconfig.yaml")))
	ns.SetLoad(metrics.Load{MilliCPU: 300})
	ns.WaitForReadyPods(basicsPods, 3)
	clustertest.Eventually(t, func() error {
		if config := basicsGet(t, ns); config.Status.AvailableReplicas != 3 || config.Status.ObservedGeneration != config.Generation {
			return fmt.Errorf("the status lags: %+v", config.Status)
		}
		return nil
	})
	requests := func(audit cluster.Audit, user string, keep func(cluster.Request) bool) []cluster.Request {
		all, err := audit.Requests(user)
		clustertest.Must(t, err)
		return slices.DeleteFunc(all, func(r cluster.Request) bool { return r.Namespace != ns.Name || !keep(r) })
	}
	if len(requests(sinceStart, cluster.ServerUser, cluster.Request.IsWrite)) == 0 {
		t.Fatal("the audit log lacks even the creation of the ReplicationController, so it proves nothing")
	}
	waitForPolls := func(polls int) {
		audit := shared.Audit()
		clustertest.Eventually(t, func() error {
			if n := len(requests(audit, cluster.HPAUser, func(r cluster.Request) bool { return r.Subresource == "scale" })); n < polls {
				return fmt.Errorf("the HPA has polled %d times of %d", n, polls)
			}
			return nil
		})
	}

	waitForPolls(3) // Events of the scaling may still be on their way.
	audit, version := shared.Audit(), basicsGet(t, ns).ResourceVersion
	waitForPolls(5)
	if writes := requests(audit, cluster.ServerUser, cluster.Request.IsWrite); len(writes) > 0 {
		t.Errorf("the server wrote to the host: %v", writes)
	}
	if now := basicsGet(t, ns).ResourceVersion; now != version {
		t.Errorf("the config went from version %s to %s", version, now)
	}
}
