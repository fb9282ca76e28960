package e2e

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func TestScaleGroupGivesTheShareOfADeletedMemberToTheOthers(t *testing.T) {
	t.Parallel()
	for name, member := range map[string]string{"direct": groupMember("b"), "behind a ScaleTarget": groupMemberOf("scalebridge.dev/v1", "ScaleTarget", "b")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newTargetFixture(t)
			s := groupSite{f.Namespace, t}
			s.deploy("a=3 b=3")
			s.Apply(targetManifest("b", "apps/v1", "Deployment", "b", ""))
			s.Apply(groupManifest("g", "", groupMember("a"), member))
			s.SetLoad(metrics.Load{MilliCPU: 600})
			s.WaitForReadyPods("app in (a,b)", 6)
			f.autoscale("scalebridge.dev/v1", "ScaleGroup", "g")
			s.await("g", "6: a=3 b=3")

			s.Kubectl("delete", "deployment", "b")
			s.SetLoad(metrics.Load{MilliCPU: 200})
			clustertest.Eventually(t, func() error {
				if s.hasCounts("a=0") == nil {
					t.Fatal("a member that does not exist has taken the last replica")
				}
				return s.shows("g", "2: a=2 b=0(stale) Degraded/MemberGone")
			})

			s.deploy("b=0")
			s.await("g", "2: a=1 b=1")
		})
	}
}

func TestScaleGroupTakesAMemberInASilentClusterWhileItsStatusChurns(t *testing.T) {
	t.Parallel()
	s := newGroupSite(t)
	// The kernel completes each connection, and nothing ever answers on it.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	clustertest.Must(t, err)
	defer silent.Close()
	s.Kubectl("-n", cluster.ServerNamespace, "create", "secret", "generic", "cluster-silent", "--from-literal=kubeconfig="+fmt.Sprintf(
		`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "https://%s"}}]}`, silent.Addr()))
	s.deploy("a=0")
	s.Apply(groupManifest("g", "policy: Observe", groupMember("a")))
	s.await("g", "0: a=0")

	var stored atomic.Bool
	churned := make(chan struct{})
	go func() {
		defer close(churned)
		for i := 0; !stored.Load() && t.Context().Err() == nil; i++ {
			// A failure only leaves out one change.
			_ = s.TryApply(groupWorkload("apps/v1", "Deployment", "a", fmt.Sprint(i%2)))
			time.Sleep(wait.Jitter(500*time.Millisecond, 0.1))
		}
	}()
	err = s.TryApply(groupManifest("g", "policy: Observe", groupMember("a"), groupMember("b", "cluster: silent")))
	stored.Store(true)
	<-churned
	clustertest.Must(t, err)
	s.awaitMessage("g", "Ready", "does not answer in time")
}
