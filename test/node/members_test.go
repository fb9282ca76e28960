package node

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// loseVolumes deletes the claims and the pods of members, and offers empty volumes in their place.
func loseVolumes(n *Node, system *clustertest.Namespace, members ...int) {
	var claims, pods []string
	for _, i := range members {
		claims, pods = append(claims, fmt.Sprint("pvc/data-scalebridge-", i)), append(pods, fmt.Sprint("pod/scalebridge-", i))
	}
	n.AddVolumes(len(members))
	system.Kubectl(append([]string{"delete", "--wait=false"}, claims...)...)
	system.Kubectl(append([]string{"delete", "--timeout=100s"}, pods...)...)
}

// poll reads a Scale through kube-apiserver, until the function that it returns is called. That
// returns the longest time for which no read succeeded.
func (s *shop) poll() (stop func() time.Duration) {
	ctx, cancel := context.WithCancel(s.t.Context())
	result := make(chan time.Duration, 1)
	go func() {
		var longest time.Duration
		for answered := time.Now(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			err := s.Client.Scalebridge.AppsV1().RESTClient().Get().Namespace(s.Name).Resource("deploymentconfigs").Name("web").SubResource("scale").
				Timeout(hpaPeriod).MaxRetries(0).Do(ctx).Error()
			if longest = max(longest, time.Since(answered)); err == nil {
				answered = time.Now()
			}
		}
		result <- longest
	}()
	return func() time.Duration { cancel(); return <-result }
}

func (s *shop) expectConfigs(names string) {
	s.t.Helper()
	if got := s.Kubectl("get", "deploymentconfigs.apps.scalebridge.dev", "-o=jsonpath={.items[*].metadata.name}"); got != names {
		s.t.Fatalf("the store has the configs %q, want %q", got, names)
	}
	s.expectNoPodLost()
}

func TestThreeServersAreUpgradedAndOutliveTheirVolumes(t *testing.T) {
	Run(t, func(n *Node) {
		n.AddVolumes(3)
		n.StartInstall("--set=replicas=3,resources.requests.cpu=50m")
		n.WaitForMembers()
		system := clustertest.In(t, n.Cluster, cluster.ServerNamespace)
		shop, operator := openShop(t, n), newOperator(t, n)
		shop.grow(2)

		t.Log("namespaces are deleted all through an upgrade")
		stop := shop.poll()
		n.must("helm", "upgrade", "scalebridge", n.packagedChart(clustertest.Path(t, ".")), "--namespace", cluster.ServerNamespace,
			"--reset-then-reuse-values", "--set=podAnnotations.upgraded=yes")
		var slowest time.Duration
		for upgraded := false; !upgraded; {
			system.Kubectl("create", "namespace", "doomed")
			began := time.Now()
			system.Kubectl("delete", "namespace", "doomed", "--timeout=60s")
			slowest = max(slowest, time.Since(began))
			upgraded = system.TryKubectl("", "rollout", "status", "statefulset/scalebridge", "--timeout=1s").ExitCode == 0
		}
		gap := stop()
		t.Logf("upgrade: the longest gap between reads was %s, and the slowest deletion took %s", gap, slowest)
		if gap > hpaPeriod {
			t.Errorf("no read succeeded for %s", gap)
		}

		t.Log("the first loses its volume")
		stop = shop.poll()
		loseVolumes(n, system, 0)
		n.WaitForMembers()
		t.Logf("lost volume: the longest gap between reads was %s", stop())
		shop.grow(3)

		t.Log("two lose theirs")
		loseVolumes(n, system, 0, 1)
		clustertest.Eventually(t, func() error {
			if log := system.TryKubectl("", "logs", "scalebridge-0").Stdout; !strings.Contains(log, "the store is on scalebridge-2") {
				return fmt.Errorf("the first does not say what it waits for:\n%s", log)
			}
			return nil
		})
		operator.follow("Recover from one volume")
		n.WaitForMembers()
		shop.expectConfigs("idle web")
	})
}

func TestASingleServerGrowsToThreeAndGoesBack(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install("--set=resources.requests.cpu=50m")
		n.AddVolumes(3)
		system := clustertest.In(t, n.Cluster, cluster.ServerNamespace)
		shop, operator := openShop(t, n), newOperator(t, n)
		expectRefusal := func(replicas, heading string) {
			t.Helper()
			result := system.Run("", "helm", "upgrade", "scalebridge", clustertest.Path(t, "artifacts/chart"), "--namespace", cluster.ServerNamespace, "--set=replicas="+replicas)
			if result.ExitCode == 0 || !strings.Contains(result.Stderr, heading) {
				t.Fatalf("want Helm to refuse, and to name %q: %s", heading, result)
			}
		}

		expectRefusal("3", "Grow to three servers")
		stop := shop.poll()
		operator.follow("Grow to three servers")
		n.WaitForMembers()
		t.Logf("growth: the longest gap between reads was %s", stop())
		shop.expectConfigs("idle web")

		shop.Apply(deploymentConfig("newer"))
		shop.WaitForReadyPods("app=newer", 1)
		operator.follow("Back up three servers")
		shop.Kubectl("annotate", "deploymentconfigs.apps.scalebridge.dev/web", "after=backup")
		operator.follow("Restore three servers")
		n.WaitForMembers()
		shop.expectConfigs("idle newer web")
		if got := shop.Kubectl("get", "deploymentconfigs.apps.scalebridge.dev/web", "-o=jsonpath={.metadata.annotations.after}"); got != "" {
			t.Error("the store was not restored")
		}

		expectRefusal("1", "Go back to one server")
		operator.follow("Go back to one server")
		clustertest.Eventually(t, func() error {
			if words := system.Kubectl("get", "pods", "-o=jsonpath={..terminated.message}"); !strings.Contains(words, "has been on several servers") {
				return fmt.Errorf("the server does not refuse its old volume: %s", words)
			}
			return nil
		})
		operator.follow("Restore")
		n.WaitForServer()
		shop.expectConfigs("idle newer web")
	})
}
