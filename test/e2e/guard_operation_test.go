package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
)

func TestGuardExampleReportsOnceAndThenClears(t *testing.T) {
	t.Parallel()
	a := newGuardApp(t, newNamespace(t), guardDeployment)
	a.front = guardTarget
	a.SetLoad(metrics.Load{MilliCPU: 800, MemoryBytes: 70 << 20})
	a.Apply(strings.ReplaceAll(clustertest.ReadFile(t, clustertest.Path(t, "artifacts/examples/rollout-guard.yaml")), "checkout", "web"))
	a.WaitForReadyPods("app=web", 8)
	a.Kubectl("set", "image", "deployment/web", "app=nginx:never-ready")
	a.told("ScaleGuarded", guardStalled)
	a.guarding(metav1.ConditionTrue, guardStalled)
	a.Kubectl("wait", "--timeout=2m", "scaletarget/web", "--for=jsonpath={.status.replicas}=12")
	if got := a.Kubectl("get", "scaletarget", "web", "-o", `jsonpath={.status.conditions[?(@.type=="Guarding")].message}`); !strings.HasPrefix(got, guardStalled) {
		t.Errorf("kubectl shows %q", got)
	}

	// Neither more polls nor a metric that wavers write anything.
	version, events := a.object().Metadata.ResourceVersion, a.events("ScaleTarget", "ScaleGuarded")
	for _, memory := range []int64{69, 68} {
		a.SetLoad(metrics.Load{MilliCPU: 800, MemoryBytes: memory << 20})
		a.stays(8, 2)
	}
	if object := a.object(); object.Metadata.ResourceVersion != version {
		t.Errorf("the ScaleTarget was rewritten: %+v", object.Status)
	}
	if now := a.events("ScaleTarget", "ScaleGuarded"); !slices.Equal(now, events) {
		t.Errorf("the Events were %q and are now %q", events, now)
	}

	server, err := a.Cluster.Server.Direct(t.Context())
	clustertest.Must(t, err)
	exposed, err := server.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	clustertest.Must(t, err)
	for _, counter := range []string{"held_writes_total", "held_replicas_total"} {
		if !regexp.MustCompile(`(?m)^scalebridge_guard_` + counter + `\{kind="ScaleTarget",mode="Enabled"\} [1-9]`).Match(exposed) {
			t.Errorf("/metrics has no count in %s", counter)
		}
	}

	// The HPA stops asking, with no last write, while the rollout goes on.
	a.SetLoad(metrics.Load{MilliCPU: 800, MemoryBytes: 40 << 20})
	a.guarding(metav1.ConditionFalse, "the rollout guard is holding nothing back")
	a.rolloutIs(true)
}

func TestGuardDryRunWarnsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	// At 50% the HPA itself wants no more.
	a := newGuardStalled(t, newNamespace(t), 50)
	a.running(12)
	a.stays(8, 1)
	autoscaler, warnings := a.As(a.hpaUser()).WithWarnings()
	if stored := a.askAs(autoscaler.Client, 15, metav1.DryRunAll); stored != 8 {
		t.Errorf("a dry run gave %d, want 8", stored)
	}
	if got := warnings.All(); len(got) != 1 || !strings.HasPrefix(got[0], "asked for 15, kept 8: 12 pods serve 8 replicas") {
		t.Errorf("the warnings are %q", got)
	}
	a.stays(8, 1)
	if conditions := a.object().Status.Conditions; slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return c.Type == "Guarding" }) {
		t.Errorf("a dry run left a condition: %+v", conditions)
	}

	// Events are written in order, so once this one is there, that of the dry run would be too.
	a.askAs(autoscaler.Client, 16)
	a.told("ScaleGuarded", "asked for 16, kept 8")
	if events := a.events("ScaleTarget", "ScaleGuarded"); len(events) != 1 {
		t.Errorf("the Events are %q", events)
	}
}

func TestGuardInObserveModeOnlyReports(t *testing.T) {
	t.Parallel()
	a := newGuardStalled(t, newNamespace(t), 70, "rolloutGuard: Observe")
	a.reaches(20, 20)
	a.told("GuardWouldHold", ", would have kept 8: ")
	a.guarding(metav1.ConditionFalse, "asked for 20, would have kept 8")
	a.Kubectl("wait", "--timeout=2m", "scaletarget/web", "--for=jsonpath={.status.replicas}=30")
	if scale, err := a.scale(); err != nil || scale.Status.Replicas != 30 {
		t.Errorf("the Scale reports %d replicas (%v), want all 30 pods", scale.Status.Replicas, err)
	}
}

// guardGoesBlind spoils the server's metrics, but not the HPA's, during a stalled update.
func guardGoesBlind(t *testing.T, ns *clustertest.Namespace, fault metrics.Fault, why string) {
	t.Helper()
	fault.User = cluster.ServerUser
	ns.Cluster.Metrics.SetFault(ns.Name, fault)
	blind := time.Now()
	a := newGuardStalled(t, ns, 70)
	if changes := a.changes(1); !strings.HasSuffix(changes[0], "Unchecked") {
		t.Errorf("the history is %q", changes)
	}
	if history := a.object().Status.History; history[len(history)-1].Time.Sub(blind) < 29*time.Second {
		t.Errorf("a write went through unchecked %s after the metrics had failed", history[len(history)-1].Time.Sub(blind))
	}
	pluginUser{ns, t}.finds("web", "GuardUnchecked")
	a.told("GuardSkipped", "unchecked during a rollout")
	a.told("GuardSkipped", why)

	autoscaler := a.hpaUser()
	// A client's first write includes its discovery.
	a.askAs(autoscaler, 1, metav1.DryRunAll)
	start := time.Now()
	if stored := a.askAs(autoscaler, 30, metav1.DryRunAll); stored != 30 {
		t.Errorf("asked for 30, got %d", stored)
	}
	// The bound only tells the guard's deadline from that of a request to the metrics API, 30 seconds.
	took := time.Since(start).Round(time.Millisecond)
	if took > 9*time.Second {
		t.Error("the write waited for the metrics API")
	}
	t.Logf("the write took %s", took)
}

func TestGuardFailsOpen(t *testing.T) {
	t.Parallel()
	t.Run("the metrics API is down", func(t *testing.T) {
		t.Parallel()
		guardGoesBlind(t, newNamespace(t), metrics.Fault{Down: true}, "cpu is unknown: reading metrics.k8s.io")
	})
	t.Run("the metrics API hangs", func(t *testing.T) {
		t.Parallel()
		guardGoesBlind(t, newNamespace(t), metrics.Fault{Delay: time.Hour}, "cpu is unknown: it was not read")
	})
	t.Run("no HPA", func(t *testing.T) {
		t.Parallel()
		a := newGuardDeployment(t, newNamespace(t), 2, "1").fronted().stall()
		a.rolloutIs(true)
		autoscaler, warnings := a.As(a.hpaUser()).WithWarnings()
		if stored := a.askAs(autoscaler.Client, 3); stored != 3 || !strings.Contains(strings.Join(warnings.All(), ""), "no HorizontalPodAutoscaler") {
			t.Errorf("got %d with the warnings %q", stored, warnings.All())
		}
		a.toldOn("ScaleTarget", "GuardSkipped", "no HorizontalPodAutoscaler")
	})
}

// TestGuardOnTwoReplicas has a cluster of its own, with the clocks of production: the HPA replays
// a recommendation for five minutes.
func TestGuardOnTwoReplicas(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{
		ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-downscale-stabilization=5m"},
		Scalebridge:            cluster.Installation{Replicas: 2, EtcdMembers: 1, Flags: []string{"--guard-window=6m"}},
	})

	t.Run("each reports what it holds", func(t *testing.T) {
		a := newGuardStalled(t, clustertest.NewNamespace(t, c), 50)
		a.running(12)
		for i, server := range c.Servers {
			direct, err := server.Direct(t.Context())
			clustertest.Must(t, err)
			config := rest.CopyConfig(direct.Config)
			config.Impersonate.UserName = cluster.HPAUser
			autoscaler, err := c.NewClient(cluster.HPAUser, config)
			clustertest.Must(t, err)
			a.askAs(autoscaler, int32(15+i))
			a.guarding(metav1.ConditionTrue, []string{"asked for 15, kept 8", "asked for 16, kept 8"}[i])
		}
	})

	t.Run("the window survives a restart", func(t *testing.T) {
		load := guardLoad(5, 52)
		a := newGuardCanary(t, clustertest.NewNamespace(t, c), 5).fronted().autoscale(guardHPA{}, load).shiftTraffic(100, load)
		a.guarding(metav1.ConditionTrue, "asked for 7, kept 5")
		clustertest.Must(t, a.canary.Promote(t.Context()))
		a.rolloutIs(false)
		a.guarding(metav1.ConditionTrue, "asked for 7, kept 5: 5 pods serve 5 replicas just after a rollout")

		c.Servers[1].Kill()
		c.Server.Kill()
		clustertest.Must(t, c.Server.Start(t.Context()))
		clustertest.Eventually(t, func() error { return a.hpaIs("AbleToScale") })
		a.stays(5, 3)
		a.guarding(metav1.ConditionTrue, "asked for 7, kept 5")

		// Without a window, the same replay gets through.
		c.Server.Kill()
		c.Server.Args = append(c.Server.Args, "--guard-window=0")
		clustertest.Must(t, c.Server.Start(t.Context()))
		a.reaches(7, 7)
	})
}
