package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

// limitRoom lets only so many pods of a Deployment start, in all, and returns the function that changes how many.
func (s groupSite) limitRoom(app string, pods int) (change func(int)) {
	var mu sync.Mutex
	started := sets.New[types.UID]()
	change = func(room int) {
		s.Cluster.Kubelet.SetRule(s.Name, func(pod *corev1.Pod) kubelet.Behavior {
			mu.Lock()
			defer mu.Unlock()
			if pod.Labels["app"] != app {
				return kubelet.Ready
			}
			if !started.Has(pod.UID) && started.Len() >= room {
				return kubelet.Held
			}
			started.Insert(pod.UID)
			return kubelet.Ready
		})
	}
	change(pods)
	return change
}

func (s groupSite) awaitStatus(jsonPath, want string) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error {
		if got := s.Kubectl("get", "scalegroup/web", "-o=jsonpath="+jsonPath); got != want {
			return fmt.Errorf("%s is %q, want %q", jsonPath, got, want)
		}
		return nil
	})
}

func TestAMoveLowersAMemberOnlyAsTheOthersPodsTurnReady(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	room := s.limitRoom("b", 0)
	s.deploy("a=10 b=0")
	s.Apply(groupManifest("web", "policy: Priority", groupMember("a"), groupMember("b")))
	s.awaitStatus("{.status.readyReplicas}", "10")

	s.Apply(groupManifest("web", "policy: Priority", groupMember("b"), groupMember("a")))
	s.awaitStatus("{.status.members[0].replicas} {.status.members[1].heldReplicas}", "10 10")
	clustertest.Must(t, s.hasCounts("a=10 b=10"))
	room(3)
	s.awaitCounts("a=7 b=10")
	s.setTotal("web", 6)
	s.awaitCounts("a=3 b=6")
	s.Apply(groupManifest("web", "policy: Priority, maxUnavailable: 34%", groupMember("b"), groupMember("a")))
	s.awaitCounts("a=1 b=6")
	room(100)
	s.await("web", "6: b=6 a=0")
}

func TestADryPoolOverflowsAndGetsItsShareBack(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	room := s.limitRoom("a", 0)
	s.deploy("a=2 b=2")
	s.Apply(groupManifest("web", "", groupMember("a"), groupMember("b")))
	s.await("web", "4: a=2 b=2 Degraded/MemberShort")

	s.Apply(groupManifest("web", "overflowAfter: 20s", groupMember("a"), groupMember("b")))
	s.awaitCounts("a=1 b=4")
	s.awaitStatus("{.status.replicas} {.status.readyReplicas} {.status.members[0].overflowedReplicas} {.status.members[0].waitingReplicas}", "4 4 2 1")

	// Each pod requests 200m, so this needs 8, and the pod that waits must neither add one nor be taken for a rollout.
	s.SetLoad(metrics.Load{MilliCPU: 800})
	(&targetFixture{Namespace: s.Namespace, t: t}).autoscale("scalebridge.dev/v1", "ScaleGroup", "web")
	s.await("web", "8: a=1 b=8 Degraded/MemberShort")
	s.awaitStatus("{.status.replicas} {.status.rollout.inProgress}", "8")
	s.Kubectl("delete", "hpa/web")

	room(100)
	s.await("web", "8: a=4 b=4")
}

func TestAQuotaIsADryPoolToo(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	s.Kubectl("create", "quota", "none", "--hard=pods=0", "--scopes=BestEffort")
	s.Kubectl("wait", "--timeout=2m", "quota/none", "--for=jsonpath={.status.hard.pods}=0")
	s.Apply(strings.Replace(groupWorkload("apps/v1", "Deployment", "a", "2"), ", resources: {requests: {cpu: 200m, memory: 100Mi}}", "", 1))
	s.deploy("b=2")
	s.WaitForReadyPods("app=b", 2)
	s.Apply(groupManifest("web", "overflowAfter: 15s", groupMember("a"), groupMember("b")))
	s.awaitCounts("a=1 b=4")
	s.awaitStatus("{.status.desiredReplicas} {.status.replicas}", "4 4")
}

func TestRolesSleepAndWakeInOneWrite(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	f.Apply(targetCRD(f.group, "Widget", "widgets", `{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
    properties: {prefill: {type: integer}, decode: {type: integer}}, x-kubernetes-validations: [{rule: "(self.prefill == 0) == (self.decode == 0)"}]}}}}}`))
	f.Kubectl("wait", "--for=condition=Established", "crd/widgets."+f.group)
	f.letServer("get, list, watch, patch")
	f.applyWidget("web", "{prefill: 1, decode: 3}")
	var members []string
	for i, role := range []string{"prefill", "decode"} {
		f.Apply(targetManifest(role, f.group+"/v1", "Widget", "web", "component: "+role+`, mapping: {replicasPath: ".spec.$(component)", selector: '{"role": component}'}`))
		f.waitForReady(role, "Available")
		members = append(members, groupMemberOf("scalebridge.dev/v1", "ScaleTarget", role, fmt.Sprint("weight: ", i+1), "minActiveReplicas: 1"))
	}
	s := groupSite{f.Namespace, t}
	s.Apply(groupManifest("web", "", members...))
	for _, step := range [][3]int32{{0, 0, 0}, {1, 1, 1}, {6, 2, 4}, {0, 0, 0}} {
		s.setTotal("web", step[0])
		f.waitForCount("prefill", step[1])
		f.waitForCount("decode", step[2])
	}
	s.await("web", "0: prefill=0 decode=0")
	if reasons := f.Kubectl("get", "scaletargets", "-o=jsonpath={..history[*].reason}"); strings.Contains(reasons, "External") {
		t.Errorf("the histories have the reasons %s", reasons)
	}
}

func (f groupFleet) anOverflowOutlastsARestart(t *testing.T) {
	hub, east := f.sites(t)
	east.limitRoom("a", 0)
	east.deploy("a=2")
	hub.deploy("b=2")
	hub.WaitForReadyPods("app=b", 2)
	hub.Apply(groupManifest("web", "overflowAfter: 10s", groupMember("a", "cluster: east"), groupMember("b")))
	hub.await("web", "4: a=1 b=4 Degraded/MemberShort")
	hub.WaitForReadyPods("app=b", 4)
	generations := func() string {
		return east.Kubectl("get", "deployment/a", "-o=jsonpath={.metadata.generation}") + " " + hub.Kubectl("get", "deployment/b", "-o=jsonpath={.metadata.generation}")
	}
	before := generations()

	clustertest.Must(t, f.hub.Server.Terminate(t.Context()))
	clustertest.Must(t, f.hub.Server.Start(t.Context()))
	// A new generation of the group shows when the new controller has planned.
	clustertest.Eventually(t, func() error {
		return hub.Cluster.Apply(t.Context(), hub.Name, groupManifest("web", "overflowAfter: 1h", groupMember("a", "cluster: east"), groupMember("b")))
	})
	hub.await("web", "4: a=1 b=4 Degraded/MemberShort")
	clustertest.Consistently(t, 3*time.Second, func() error {
		if after := generations(); after != before {
			return fmt.Errorf("the members' generations went from %s to %s", before, after)
		}
		return nil
	})
}
