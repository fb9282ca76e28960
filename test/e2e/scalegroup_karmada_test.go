package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// newKarmadaSite has stand-ins for Karmada's kinds. The test plays its controllers.
func newKarmadaSite(t *testing.T) groupSite {
	t.Helper()
	s := newGroupSite(t)
	const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[4]s, plural: %[3]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`
	s.Apply(fmt.Sprintf(crd, "work.karmada.io", "v1alpha2", "resourcebindings", "ResourceBinding"))
	s.Apply(fmt.Sprintf(crd, "policy.karmada.io", "v1alpha1", "propagationpolicies", "PropagationPolicy"))
	return s
}

// bind writes a Deployment's ResourceBinding from lists such as "a=4 b=3": the clusters' shares, and
// their reports. A report of "new" is that of a Deployment which has not been observed.
func (s groupSite) bind(deployment, shares, reports string) {
	s.t.Helper()
	var clusters, statuses []string
	for share := range strings.FieldsSeq(shares) {
		name, replicas, _ := strings.Cut(share, "=")
		clusters = append(clusters, fmt.Sprintf("{name: %s, replicas: %s}", name, replicas))
	}
	for report := range strings.FieldsSeq(reports) {
		name, replicas, _ := strings.Cut(report, "=")
		status := "generation: 1"
		if replicas != "new" {
			status += ", observedGeneration: 1, replicas: " + replicas
		}
		statuses = append(statuses, fmt.Sprintf("{clusterName: %s, applied: true, status: {%s}}", name, status))
	}
	s.Apply(fmt.Sprintf(`
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {name: %s-deployment}
spec: {clusters: [%s]}
status: {aggregatedStatus: [%s]}`, deployment, strings.Join(clusters, ", "), strings.Join(statuses, ", ")))
}

func TestScaleGroupSumsWhatClustersReportToKarmada(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, shares, reports string) groupSite {
		t.Parallel()
		s := newKarmadaSite(t)
		s.bind("api", shares, reports)
		// It is paused, so that its count costs no pods.
		s.Apply(strings.Replace(groupWorkload("apps/v1", "Deployment", "api-total", "1"), "spec:\n", "spec:\n  paused: true\n", 1))
		s.applyExample("karmada-pull")
		return s
	}
	t.Run("MembersThatHaveNotBeenObservedAreUnknown", func(t *testing.T) {
		s := start(t, "edge-1=4 edge-2=3", "edge-1=new edge-2=new")
		s.await("api-edge", "503: edge-1=?(stale) edge-2=?(stale) Degraded/MemberStale")
		s.awaitMessage("api-total", "Degraded", "report from edge-1")
		clustertest.Must(t, s.hasCounts("api-total=1"))
	})
	t.Run("ReplicasThatMoveCountOnce", func(t *testing.T) {
		s := start(t, "edge-1=4 edge-2=3", "edge-1=4 edge-2=3")
		s.await("api-edge", "7: edge-1=4 edge-2=3")
		s.bind("api", "edge-2=7", "edge-1=4 edge-2=7")
		s.await("api-edge", "7: edge-1=0 edge-2=7")
		s.bind("api", "edge-2=8", "edge-2=8")
		s.await("api-edge", "8: edge-1=0 edge-2=8")
		s.awaitCounts("api-total=8")
	})
	t.Run("AClusterThatGetsNoReplicasHasNone", func(t *testing.T) {
		s := start(t, "edge-1=6", "edge-1=6")
		s.await("api-edge", "6: edge-1=6 edge-2=0")
		s.awaitCounts("api-total=6")
	})
	t.Run("AClusterThatJoinsIsCounted", func(t *testing.T) {
		s := start(t, "edge-1=4 edge-2=3", "edge-1=4 edge-2=3")
		s.awaitCounts("api-total=7")
		s.bind("api", "edge-1=4 edge-2=3 edge-3=5", "edge-1=4 edge-2=3 edge-3=5")
		s.awaitCounts("api-total=12")
		s.bind("api", "edge-1=4 edge-2=3 edge-4=5", "edge-1=4 edge-2=3 edge-4=new")
		s.await("api-total", "12: everywhere=12(stale) Degraded/MemberStale")
	})
}

func TestAKarmadaTemplateFollowsItsMembersButNeverToZero(t *testing.T) {
	t.Parallel()
	s := newKarmadaSite(t)
	s.bind("web", "member1=1 member2=1", "member1=new member2=new")
	// Karmada's control plane acts on no HPA. This one would, so the template's is pointed elsewhere.
	example := clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/scalegroup-karmada-template.yaml"))
	s.Apply(strings.Replace(example, "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}", "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}", 1))
	s.awaitMessage("web", "Degraded", "report from member1")
	clustertest.Must(t, s.hasCounts("web=2"))

	s.bind("web", "member1=1 member2=1", "member1=3 member2=1")
	s.awaitCounts("web=4")
	s.bind("web", "member1=2 member2=2", "member1=2 member2=1")
	s.awaitCounts("web=3")

	s.bind("web", "member1=2 member2=1", "member1=0 member2=0")
	s.awaitMessage("web", "Degraded", "must be at least 2")
	clustertest.Consistently(t, time.Second, func() error { return s.hasCounts("web=3") })
	s.bind("web", "member1=2 member2=1", "member1=1 member2=1")
	s.await("web", "2: members=2")
	s.awaitCounts("web=2")
}
