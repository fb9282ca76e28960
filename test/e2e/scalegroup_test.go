package e2e

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func TestScaleGroupUnderAStockHPAReachesSixAndThree(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.SetLoad(metrics.Load{MilliCPU: 900})
	s.applyExample("weighted")
	s.WaitForReadyPods("pool=on-demand", 6)
	s.WaitForReadyPods("pool=spot", 3)
	clustertest.Eventually(t, func() error {
		const want = "NAME POLICY DESIRED CURRENT READY STALE STATUS AGE MEMBERS SELECTOR web Weighted 9 9 9/9 <none> Ready 2 app=web,pool in (on-demand,spot)"
		cells := strings.Fields(s.Kubectl("get", "scalegroups", "-o", "wide"))
		const age = 17
		if got := strings.Join(slices.Delete(cells, age, age+1), " "); got != want {
			return fmt.Errorf("kubectl shows %q, want %q", got, want)
		}
		return nil
	})

	s.SetLoad(metrics.Load{MilliCPU: 300})
	s.awaitCounts("web-on-demand=2 web-spot=1")
}

func TestScaleGroupSharesSumExactly(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=1 b=1 c=1 d=1")
	s.Apply(groupManifest("g", "replicas: 2", groupMember("a"), groupMember("b"), groupMember("c"), groupMember("d")))
	s.awaitCounts("a=1 b=1 c=0 d=0")
	// Members at 0 get their share of a rising total.
	s.Kubectl("scale", "scalegroup", "g", "--replicas=8")
	s.await("g", "8: a=2 b=2 c=2 d=2")

	s.Kubectl("scale", "deployment", "a", "--replicas=5")
	s.awaitCounts("a=2 b=2 c=2 d=2")

	s.Apply(groupManifest("g", "policy: Priority, replicas: 7", groupMember("a", "maxReplicas: 4"), groupMember("b", "maxReplicas: 2"), groupMember("c")))
	s.awaitCounts("a=4 b=2 c=1 d=2")
	s.setTotal("g", 4)
	s.awaitCounts("a=4 b=0 c=0 d=2")
}

func TestScaleGroupReportsATotalThatItCannotMeet(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=1 b=1")
	s.Apply(groupManifest("g", "", groupMember("a", "minReplicas: 1", "maxReplicas: 2"), groupMember("b", "maxReplicas: 3")))
	s.setTotal("g", math.MaxInt32)
	s.await("g", "2147483647: a=2 b=3 Unsatisfiable/AboveMaximums")
	s.setTotal("g", 0)
	s.await("g", "0: a=1 b=0 Unsatisfiable/BelowMinimums")
	s.setTotal("g", 3)
	s.await("g", "3: a=2 b=1")
}

func TestScaleGroupWithoutReplicasStartsAtThePresentSum(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=3 b=3 c=2")
	s.Apply(groupManifest("g", "", groupMember("a"), groupMember("b")))
	clustertest.Must(t, s.shows("g", "6: a=3 b=3"))

	// A total from before the group only observed must not come back.
	s.Apply(groupManifest("g", "policy: Observe", groupMember("a"), groupMember("b"), groupMember("c")))
	clustertest.Must(t, s.shows("g", "8: a=3 b=3 c=2"))
	s.refused(s.trySetTotal("g", 1), http.StatusMethodNotAllowed, "Observe")
	s.await("g", "8: a=3 b=3 c=2")
	s.deploy("c=3")
	if last := s.await("g", "9: a=3 b=3 c=3").Status.History[0]; last.User != "member:c" || last.From != 8 || last.To != 9 {
		t.Errorf("the history has %+v", last)
	}
	s.Apply(groupManifest("g", "", groupMember("a"), groupMember("b"), groupMember("c")))
	clustertest.Must(t, s.shows("g", "9: a=3 b=3 c=3"))
}

func TestScaleGroupWithAMemberNeverSeenIs503AndWritesNothing(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=4 total=9")
	warned, warnings := s.WithWarnings()
	warned.Apply(groupManifest("g", "", groupMember("a"), groupMember("b")))
	if all := strings.Join(warnings.All(), "\n"); !strings.Contains(all, `member "b" is not known yet`) {
		t.Errorf("the warnings are %q", all)
	}
	s.Apply(groupManifest("sum", groupMirror("total"), groupMember("a"), groupMember("b")))
	for _, name := range []string{"g", "sum"} {
		s.await(name, "503: a=4 b=?(stale) Degraded/MemberStale")
	}
	s.refused(s.trySetTotal("g", 1), http.StatusServiceUnavailable, `deployments.apps "b" not found`)
	clustertest.Consistently(t, time.Second, func() error { return s.hasCounts("a=4 total=9") })

	s.deploy("b=2")
	s.await("g", "6: a=3 b=3")
	s.awaitCounts("total=6")

	// Once seen, it keeps its count, but only for as long as the name means the same workload.
	s.Kubectl("delete", "deployment", "b")
	s.await("g", "6: a=3 b=3(stale) Degraded/MemberStale")
	s.Apply(groupManifest("g", "", groupMember("a"), "{name: b, targetRef: {apiVersion: apps/v1, kind: Deployment, name: other}}"))
	s.await("g", "503: a=3 b=?(stale) Degraded/MemberStale")
}

func TestScaleGroupNeedsASelectorWhereNoneCanBeDerived(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=1")
	s.Apply(strings.ReplaceAll(groupWorkload("apps/v1", "Deployment", "b", "1"), "{app: b}", "{tier: b}"))
	s.Apply(groupManifest("g", "", groupMember("a"), groupMember("b")))
	s.refused(s.trySetTotal("g", 4), http.StatusServiceUnavailable, "set spec.selector")
	s.Apply(groupManifest("g", "selector: {matchLabels: {part-of: shop}}", groupMember("a"), groupMember("b")))
	scale, err := s.Client.Scalebridge.ScalebridgeV1().ScaleGroups(s.Name).GetScale(t.Context(), "g", metav1.GetOptions{})
	if err != nil || scale.Status.Selector != "part-of=shop" {
		t.Errorf("got %+v, %v", scale, err)
	}
}

func TestScaleGroupYieldsASharedMemberToTheOlderGroup(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=1 b=1")
	// The older one is the later by name, and both are likely created within one second.
	s.Apply(groupManifest("older", "replicas: 3", groupMember("a")))
	s.Apply(groupManifest("newer", "replicas: 10", groupMember("a"), groupMember("b")))
	s.await("older", "3: a=3")
	s.await("newer", "10: a=3 b=1 Conflict/SharedWorkload")
	s.awaitMessage("newer", "Conflict", `"older"`)
	s.Kubectl("delete", "scalegroup", "older")
	s.await("newer", "10: a=5 b=5")
}

func TestScaleGroupMirrorsThatFeedEachOtherDoNotRunAway(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=1 b=1 extra=1")
	s.Apply(groupManifest("first", groupMirror("b"), groupMember("a"), groupMember("extra")))
	s.Apply(groupManifest("second", groupMirror("a"), groupMember("b"), groupMember("extra")))
	s.await("second", "3: b=2 extra=1 Conflict/MirrorCycle")
	clustertest.Consistently(t, time.Second, func() error { return s.hasCounts("a=1 b=2") })
}

func TestScaleGroupWritesNothingOnceConverged(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=2 b=2 gone=1 total=0")
	for _, app := range []string{"a", "b"} {
		s.WaitForReadyPods("app="+app, 2)
	}
	s.Apply(groupManifest("g", "replicas: 7, rolloutGuard: Disabled", groupMember("a"), groupMember("b"), groupMember("gone", "maxReplicas: 1")))
	s.Apply(groupManifest("sum", groupMirror("total")+", rolloutGuard: Disabled", groupMember("a"), groupMember("b"), groupMember("gone")))
	s.Kubectl("delete", "deployment", "gone")
	s.awaitCounts("a=3 b=3 total=7")

	current := func() string {
		return s.Kubectl("get", "scalegroups", "-o", "jsonpath={..resourceVersion}")
	}
	for _, name := range []string{"g", "sum"} {
		clustertest.Eventually(t, func() error {
			for _, member := range s.await(name, "7: a=3 b=3 gone=1(stale) Degraded/MemberStale").Status.Members[:2] {
				if *member.Replicas != 3 {
					return fmt.Errorf("%s has %d replicas", member.Name, *member.Replicas)
				}
			}
			return nil
		})
	}
	versions, audit := current(), shared.Audit()
	// The stale member is retried twice in that time.
	clustertest.Consistently(t, 5*time.Second, func() error { return s.hasCounts("a=3 b=3 total=7") })
	if now := current(); now != versions {
		t.Errorf("the groups went from the versions %s to %s", versions, now)
	}
	requests, err := audit.Requests(cluster.ServerUser)
	clustertest.Must(t, err)
	for _, request := range requests {
		if request.Namespace == s.Name && request.IsWrite() {
			t.Errorf("the server sent %s", request)
		}
	}
}

func TestScaleGroupRefusesBadInputByField(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	var many []string
	for i := range 101 {
		many = append(many, groupMember(fmt.Sprint("m", i)))
	}
	a, b := groupMember("a"), groupMember("b")
	for field, manifest := range map[string]string{
		"spec.members[1].name":           groupManifest("g", "", a, a),
		"spec.members: Required":         groupManifest("g", ""),
		"spec.members: Too many":         groupManifest("g", "", many...),
		"spec.members[0].weight":         groupManifest("g", "", groupMember("a", "weight: 0"), groupMember("b", "weight: 0")),
		"spec.members[0].minReplicas":    groupManifest("g", "", groupMember("a", "minReplicas: 3", "maxReplicas: 2")),
		"spec.members[1].targetRef.kind": groupManifest("g", "", a, groupMemberOf("scalebridge.dev/v1", "ScaleGroup", "inner")),
		"is cluster-scoped":              groupManifest("g", "", groupMemberOf("storage.k8s.io/v1", "StorageClass", "fast")),
		"spec.mirrorTo: Invalid":         groupManifest("g", groupMirror("b"), a, b),
		"spec.mirrorTo: Forbidden":       groupManifest("g", "mirrorTo: {apiVersion: apps/v1, kind: Deployment, name: total}", a, b),
		"spec.members[1].targetRef: Duplicate": groupManifest("g", "", groupMemberOf("apps.openshift.io/v1", "DeploymentConfig", "web"),
			"{name: again, targetRef: {apiVersion: apps.scalebridge.dev/v1, kind: DeploymentConfig, name: web}}"),
	} {
		s.refused(s.TryApply(manifest), http.StatusUnprocessableEntity, field)
	}
	if left := s.Kubectl("get", "scalegroups", "-o", "name"); left != "" {
		t.Errorf("%s was stored", left)
	}
}

func TestScaleGroupAuthorsNeedTheRightsThatTheServerWillUse(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.deploy("a=1 b=1")
	onlyA, useEast := clustertest.Rule("apps", "deployments/scale", "get,update"), clustertest.Rule("scalebridge.dev", "clusters", "use")
	onlyA.ResourceNames, useEast.ResourceNames = []string{"a"}, []string{"unregistered"}
	groups := clustertest.Rule("scalebridge.dev", "scalegroups,scalegroups/scale", "get,create,update,patch")
	author := groupSite{s.User("author", groups, onlyA, useEast), t}

	a := groupMember("a")
	s.refused(author.TryApply(groupManifest("g", "", a, groupMember("b"))), http.StatusForbidden, `deployments.apps/scale "b"`)
	s.refused(author.TryApply(groupManifest("g", groupMirror("b"), a)), http.StatusForbidden, `deployments.apps/scale "b"`)
	s.refused(author.TryApply(groupManifest("g", "", a, groupMember("b", "cluster: west"))), http.StatusForbidden, `use clusters.scalebridge.dev "west"`)
	s.refused(author.TryApply(groupManifest("g", "", a, groupMemberOf("example.com/v1", "Absent", "x"))), http.StatusForbidden, "*.example.com/scale")
	author.Apply(groupManifest("remote", "policy: Observe", groupMember("b", "cluster: unregistered")))
	s.awaitMessage("remote", "Ready", "the Secret scalebridge-system/cluster-unregistered is missing")

	author.Apply(groupManifest("g", "", a))
	s.refused(author.TryApply(groupManifest("g", "", a, groupMember("b"))), http.StatusForbidden, `deployments.apps/scale "b"`)

	// Scaling and labelling take no right to the members.
	operator := groupSite{s.User("operator", groups), t}
	operator.Kubectl("label", "scalegroup", "g", "team=shop")
	operator.setTotal("g", 2)
	s.awaitCounts("a=2 b=1")
}
