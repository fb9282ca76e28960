package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func groupTarget(name, deployment, fields string) string {
	return fmt.Sprintf("apiVersion: scalebridge.dev/v1\nkind: ScaleTarget\nmetadata: {name: %s}\nspec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}, %s}", name, deployment, fields)
}

func groupTargetMember(name string, fields ...string) string {
	return groupMemberOf("scalebridge.dev/v1", "ScaleTarget", name, fields...)
}

func TestScaleGroupScalesAndMirrorsToOurOwnKinds(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("behind=1")
	s.Apply(groupTarget("target", "behind", ""))
	s.Apply(groupWorkload("apps.scalebridge.dev/v1", "DeploymentConfig", "config", "1"))
	s.Apply(groupWorkload("apps.scalebridge.dev/v1", "DeploymentConfig", "total", "1"))
	target, config := groupTargetMember("target"), groupMemberOf("apps.openshift.io/v1", "DeploymentConfig", "config")
	s.Apply(groupManifest("g", "selector: {matchExpressions: [{key: app, operator: In, values: [behind, config]}]}, replicas: 4", target, config))
	s.Apply(groupManifest("sum", "policy: Observe, mirrorTo: {apiVersion: apps.scalebridge.dev/v1, kind: DeploymentConfig, name: total}", target, config))
	s.WaitForReadyPods("app=behind", 2)
	s.WaitForReadyPods("app=config", 2)
	s.WaitForReadyPods("app=total", 4)
}

func TestScaleGroupKeepsItsCapacityWhileAMemberRefusesItsShare(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=6 behind=0")
	s.Apply(groupTarget("capped", "behind", "maxReplicas: 1"))
	s.Apply(groupManifest("g", "replicas: 6", groupMember("a"), groupTargetMember("capped")))
	const stuck = "6: a=6 capped=0 Degraded/WriteFailed Unsatisfiable/WriteFailed"
	s.await("g", stuck)
	s.awaitMessage("g", "Degraded", "must be at most 1")
	clustertest.Consistently(t, time.Second, func() error { return s.shows("g", stuck) })

	s.Apply(groupTarget("capped", "behind", "maxReplicas: 3"))
	s.await("g", "6: a=3 capped=3")
}

func TestScaleGroupSeesThroughAScaleTarget(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=2 b=1")
	s.Apply(groupManifest("twice", "", groupMember("a"), groupTargetMember("alias")))
	s.Apply(groupManifest("loop", groupMirror("a"), groupMember("b"), groupTargetMember("alias")))
	s.Apply(groupTarget("alias", "a", ""))
	if twice := s.await("twice", "503: a=2 alias=2 Conflict/DuplicateMember"); twice.Spec.Replicas != nil {
		t.Errorf("the group adopted a total of %d", *twice.Spec.Replicas)
	}
	s.await("loop", "3: b=1 alias=2 Conflict/MirrorCycle")
	s.refused(s.TryApply(groupManifest("late", groupMirror("a"), groupTargetMember("alias"))), http.StatusUnprocessableEntity, "spec.mirrorTo")
	clustertest.Must(t, s.hasCounts("a=2 b=1"))
}

// The member is a ScaleTarget, whose own Scale hides the surge from everyone else.
func TestScaleGroupIsGuardedWhileAMemberSurges(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"Enabled", "Disabled"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := newGroupSite(t)
			s.deploy("a=3 b=3")
			s.WaitForReadyPods("app=a", 3)
			s.Apply(groupTarget("target", "a", ""))
			s.Apply(groupManifest("g", "rolloutGuard: "+mode, groupTargetMember("target"), groupMember("b")))
			s.Kubectl("patch", "deployment", "a", "-p", `{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 0}},
				"template": {"spec": {"containers": [{"name": "app", "image": "app:never-ready"}]}}}}`)
			clustertest.Eventually(t, func() error {
				if group := s.await("g", "6: target=3 b=3"); *group.Status.Replicas != 9 {
					return fmt.Errorf("the group has %d pods, want 9", *group.Status.Replicas)
				}
				return nil
			})

			// Memory is below its target, but 9 pods at 70/85 of it make the HPA ask for 8.
			s.SetLoad(metrics.Load{MemoryBytes: 70 << 20})
			s.Apply(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: g}
spec:
  scaleTargetRef: {apiVersion: scalebridge.dev/v1, kind: ScaleGroup, name: g}
  minReplicas: 6
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 85}}}]`)
			if mode == "Disabled" {
				s.await("g", "8: target=4 b=4")
				return
			}
			clustertest.Eventually(t, func() error {
				if group := s.await("g", "6: target=3 b=3"); !meta.IsStatusConditionTrue(group.Status.Conditions, "Guarding") {
					return fmt.Errorf("the guard holds nothing back: %+v", group.Status.Conditions)
				}
				return nil
			})
		})
	}
}

func TestScaleGroupFollowsACustomKindToANewVersionButNotToAnUncheckedResource(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	apiGroup := s.Name + ".example.com"
	install := func(plural string, versions ...string) {
		for i, version := range versions {
			versions[i] = fmt.Sprintf(`{name: %s, served: %t, storage: %[2]t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}`, version, i == 0)
		}
		// Apply would wait for the kind under the resource that its client first knew.
		result := s.TryKubectl(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: Pool, plural: %[1]s}
  versions: [%[3]s]`, plural, apiGroup, strings.Join(versions, ", ")), "apply", "-f", "-")
		if result.ExitCode != 0 {
			t.Fatal(result)
		}
	}
	create := func(plural string) {
		clustertest.Eventually(t, func() error {
			return s.Client.Kube.Discovery().RESTClient().Post().AbsPath("apis", apiGroup, "v1", "namespaces", s.Name, plural).SetHeader("Content-Type", "application/json").
				Body(fmt.Appendf(nil, `{"apiVersion": "%s/v1", "kind": "Pool", "metadata": {"name": "p"}, "spec": {"size": 1}}`, apiGroup)).Do(t.Context()).Error()
		})
	}
	install("pools", "v1")
	create("pools")
	s.Apply(groupManifest("g", "replicas: 2, selector: {matchLabels: {app: p}}", groupMemberOf(apiGroup+"/v1", "Pool", "p")))
	s.awaitMessage("g", "Ready", `cannot get resource "pools/scale"`)
	s.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: server}
rules: [{apiGroups: [%s], resources: [pools/scale, others/scale], verbs: [get, update]}]`, apiGroup))
	s.Kubectl("create", "rolebinding", "server", "--role=server", "--user="+cluster.ServerUser)
	s.await("g", "2: p=2")

	install("pools", "v2", "v1")
	s.setTotal("g", 3)
	s.await("g", "3: p=3")

	s.Kubectl("delete", "crd", "pools."+apiGroup)
	install("others", "v1")
	create("others")
	s.await("g", "503: p=?(stale) Degraded/MemberStale")
	s.awaitMessage("g", "Ready", "which its author was not checked for")
	s.Kubectl("annotate", "scalegroup", "g", "reviewed=yes")
	s.await("g", "3: p=3")
}
