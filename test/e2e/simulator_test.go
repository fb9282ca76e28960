package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
	"scalebridge.dev/scalebridge/test/simulator"
	"scalebridge.dev/scalebridge/test/simulator/hpa"
)

// simulatedPhase is for how many seconds the simulator keeps each load: enough to come to rest.
const simulatedPhase = 100

// TestTheSimulatorScalesAsTheRealHPADoes runs the stock HPA on a plain Deployment.
func TestTheSimulatorScalesAsTheRealHPADoes(t *testing.T) {
	t.Parallel()
	cpu := []simulator.Metric{{Source: simulator.CPU, Target: 50, Total: 50}}
	memory := func(each float64) []simulator.Metric {
		return []simulator.Metric{{Source: simulator.Memory, Target: 85, Each: each}}
	}
	stuck := func(fault simulator.Fault, surge, unavailable int) simulator.Rollout {
		return simulator.Rollout{Strategy: simulator.Rolling, Fault: fault, Pause: 10 * simulatedPhase, Surge: surge, Unavailable: unavailable}
	}
	policies := &hpa.Behavior{
		Up:   hpa.Rules{Least: true, Policies: []hpa.Policy{{Value: 3, Period: 3}, {Percent: true, Value: 100, Period: 3}}},
		Down: hpa.Rules{Window: 5, Policies: []hpa.Policy{{Value: 2, Period: 3}, {Percent: true, Value: 40, Period: 3}}},
	}
	for name, tc := range map[string]struct {
		simulator.Scenario
		loads []float64
	}{
		"no behavior": {simulator.Scenario{Replicas: 2, HPA: hpa.Controller{Min: 1, Max: 20}, Metrics: cpu}, []float64{10.5, 10, 2.5}},
		"policies":    {simulator.Scenario{Replicas: 2, HPA: hpa.Controller{Min: 1, Max: 11, Behavior: policies}, Metrics: cpu}, []float64{40, 0.5}},
		"a stalled surge": {simulator.Scenario{
			Replicas: 4, HPA: hpa.Controller{Min: 4, Max: 12}, Metrics: memory(72), Rollout: stuck(simulator.NeverReady, 50, 0),
		}, []float64{1}},
		"a Pending pod": {simulator.Scenario{
			Replicas: 7, HPA: hpa.Controller{Min: 4, Max: 20}, Metrics: memory(75), Rollout: stuck(simulator.NeverScheduled, 0, 1),
		}, []float64{1}},
		"pods without metrics": {simulator.Scenario{
			Replicas: 8, HPA: hpa.Controller{Min: 1, Max: 20}, Metrics: cpu, Rollout: stuck(simulator.NeverMeasured, 25, 0),
		}, []float64{0.8, 7.4}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := tc.Scenario
			// The simulated pods are there by the next poll, and the real ones need some time for that.
			const delay = 2 * time.Second
			s.HPA.Window = int(cluster.DownscaleStabilization.Seconds())
			s.Clocks = simulator.Clocks{Step: 1, Scrape: 1, FirstPoll: 2, Period: int((cluster.DefaultHPAPeriod + delay).Seconds())}
			s.Load = func(now int) float64 { return tc.loads[now/simulatedPhase] }
			var want [][]int32
			for range tc.loads {
				s.End += simulatedPhase
				want = append(want, simulator.Stock(s).Counts())
			}

			// A poll that meets half-made pods takes a step of its own, which a busy machine may cause
			// once. A wrong model differs every time.
			var err error
			for range 3 {
				if err = replaySimulation(t, s, tc.loads, want, delay); err == nil {
					t.Logf("both went through %v", want[len(want)-1])
					return
				}
				t.Log(err)
			}
			t.Fatal(err)
		})
	}
}

// replaySimulation gives the real HPA each load in turn, and expects the counts so far after each.
func replaySimulation(t *testing.T, s simulator.Scenario, loads []float64, want [][]int32, delay time.Duration) error {
	ns := newNamespace(t)
	a, r := newGuardApp(t, ns, guardDeployment), s.Rollout
	a.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: %s}}`, s.Replicas, guardTemplate(`{app: web, measured: "true"}`)))
	a.WaitForReadyPods("app=web", int(s.Replicas))
	deployments := ns.Client.Kube.AppsV1().Deployments(ns.Name)
	if r.Fault != simulator.Healthy {
		image := "web:never-ready"
		if r.Fault == simulator.NeverScheduled {
			image = "web:held"
		}
		a.patch(guardDeployment, "web", fmt.Sprintf(`{"spec": {"strategy": {"rollingUpdate": {"maxSurge": "%d%%", "maxUnavailable": %d}},
  "template": {"metadata": {"labels": {"measured": "%t"}},
  "spec": {"containers": [{"name": "app", "image": %q, "resources": {"requests": {"cpu": "1", "memory": "100Mi"}}}]}}}}`,
			r.Surge, r.Unavailable, r.Fault != simulator.NeverMeasured, image))
		clustertest.Eventually(t, func() error {
			d, err := deployments.Get(t.Context(), "web", metav1.GetOptions{})
			if err == nil && d.Status.UpdatedReplicas != (s.Replicas*int32(r.Surge)+99)/100+int32(r.Unavailable) {
				return fmt.Errorf("the rollout has %d new pods", d.Status.UpdatedReplicas)
			}
			return err
		})
	}

	watch, err := deployments.Watch(t.Context(), metav1.ListOptions{})
	clustertest.Must(t, err)
	defer watch.Stop()
	var mu sync.Mutex
	counts := []int32{s.Replicas}
	go func() {
		for event := range watch.ResultChan() {
			if d, ok := event.Object.(*appsv1.Deployment); ok {
				mu.Lock()
				counts = slices.Compact(append(counts, *d.Spec.Replicas))
				mu.Unlock()
			}
		}
	}()
	seen := func() []int32 {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(counts)
	}

	shared.Metrics.SetFault(ns.Name, metrics.Fault{Delay: delay})
	for phase, load := range loads {
		m := s.Metrics[0]
		a.SetLoad(metrics.Load{Selector: map[string]string{"measured": "true"}, MilliCPU: int64(10 * m.Total * load), MemoryBytes: int64(m.Each) << 20})
		if phase == 0 {
			autoscaler := s.Autoscaler()
			autoscaler.Name, autoscaler.Spec.ScaleTargetRef = "web", autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}
			_, err := ns.Client.Kube.AutoscalingV2().HorizontalPodAutoscalers(ns.Name).Create(t.Context(), autoscaler, metav1.CreateOptions{})
			clustertest.Must(t, err)
		}
		clustertest.Eventually(t, func() error {
			if got := seen(); len(got) < len(want[phase]) && slices.Equal(got, want[phase][:len(got)]) {
				return fmt.Errorf("the HPA stays at %v, and the simulator went through %v", got, want[phase])
			}
			return nil
		})
		// That the count then rests is part of the trace.
		time.Sleep(cluster.DownscaleStabilization + 2*delay)
		if got := seen(); !slices.Equal(got, want[phase]) {
			return fmt.Errorf("the HPA went through %v, and the simulator through %v", got, want[phase])
		}
	}
	return nil
}
