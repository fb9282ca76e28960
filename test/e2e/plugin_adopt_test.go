package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func (u pluginUser) wantReference(hpa, want string) {
	u.t.Helper()
	ref := u.hpa(hpa).Spec.ScaleTargetRef
	if got := ref.Kind + "/" + ref.Name; got != want {
		u.t.Fatalf("hpa/%s points at %s, want %s", hpa, got, want)
	}
}

func (u pluginUser) wantNoScaleTarget(name string) {
	u.t.Helper()
	if _, err := u.Get("scalebridge.dev/v1", "ScaleTarget", name); !apierrors.IsNotFound(err) {
		u.t.Fatalf("want no ScaleTarget %s, got error %v", name, err)
	}
}

func TestAdoptKeepsTheHPAAndReleaseUndoesIt(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(2)
	before := u.hpa("web")

	pluginWantText(t, u.must("adopt", "hpa/web").Stdout, "present count, 2")
	u.wantReference("web", "ScaleTarget/web")
	if after := u.hpa("web"); after.UID != before.UID || !strings.Contains(after.Annotations["scalebridge.dev/adopted-from"], `"kind":"Deployment"`) {
		t.Errorf("want the same HPA with a note of its Deployment, got %+v", after.ObjectMeta)
	}
	pluginWantText(t, u.must("adopt", "hpa/web").Stdout, "already")
	u.loadFor(3)
	u.WaitForReadyPods("app=web", 3)

	u.must("release", "hpa/web", "--dry-run=server")
	u.wantReference("web", "ScaleTarget/web")
	u.must("release", "hpa/web")
	after := u.hpa("web")
	if diff := cmp.Diff([]any{before.Spec, before.Annotations}, []any{after.Spec, after.Annotations}); diff != "" {
		t.Errorf("release left a trace (-before +after):\n%s", diff)
	}
	u.wantNoScaleTarget("web")
	u.must("release", "hpa/web")
}

func TestAdoptPrintsWhatGitOpsCanApply(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.must("adopt", "hpa/web", "--dry-run=server")
	manifests := u.must("adopt", "hpa/web", "--dry-run=client", "-o", "yaml").Stdout
	u.wantReference("web", "Deployment/web")
	u.wantNoScaleTarget("web")
	for _, field := range []string{"status:", "resourceVersion:", "uid:", "managedFields:", "creationTimestamp:"} {
		if strings.Contains(manifests, field) {
			t.Errorf("%s does not belong in Git:\n%s", field, manifests)
		}
	}
	u.Apply(manifests)
	u.wantReference("web", "ScaleTarget/web")
	u.healthy("web")
	u.must("release", "--all")
	u.wantReference("web", "Deployment/web")
}

func TestAdoptLeavesEverythingAsItWasUnlessTheScaleAnswers(t *testing.T) {
	u := newPluginUser(t)
	u.Apply(pluginHPA("web", pluginDeploymentRef, pluginCPU))
	result := u.run("adopt", "hpa/web", "--timeout=3s")
	if result.ExitCode != 2 || !strings.Contains(result.Stderr, "is as it was") {
		t.Errorf("adopting an HPA without a workload: %s", result)
	}
	u.wantReference("web", "Deployment/web")
	u.wantNoScaleTarget("web")
}

func TestAdoptAndReleaseLeaveOtherPeoplesScaleTargets(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.Apply(fmt.Sprintf(`
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: web}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: other}}
---
apiVersion: scalebridge.dev/v1
kind: ScaleTarget
metadata: {name: mine}
spec: {targetRef: %s}
`, pluginDeploymentRef))
	if result := u.run("adopt", "hpa/web"); result.ExitCode != 2 || !strings.Contains(result.Stderr, "--name") {
		t.Errorf("adopting into the ScaleTarget of another workload: %s", result)
	}
	u.must("adopt", "hpa/web", "--name=mine")
	u.must("release", "hpa/web")

	// An HPA that was written for a ScaleTarget has no note, and the server knows the way back.
	u.Apply(pluginHPA("web", "{apiVersion: scalebridge.dev/v1, kind: ScaleTarget, name: mine}", pluginCPU))
	u.must("release", "hpa/web")
	u.wantReference("web", "Deployment/web")
	u.Kubectl("get", "scaletarget/web", "scaletarget/mine")
}

func TestAdoptWarnsWhenAControllerOwnsTheHPA(t *testing.T) {
	u := newPluginUser(t)
	u.deploy(1)
	u.Kubectl("create", "configmap", "operator")
	owner, err := u.Get("v1", "ConfigMap", "operator")
	clustertest.Must(t, err)
	u.Kubectl("patch", "hpa/web", "-p",
		fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"operator","uid":%q,"controller":true}]}}`, owner.GetUID()))
	pluginWantText(t, u.must("adopt", "hpa/web").Stderr, "Warning: hpa/web is owned by ConfigMap operator")
}
