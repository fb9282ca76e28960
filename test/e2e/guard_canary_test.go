package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestGuardKeepsACanaryAtItsCountThroughPromotion(t *testing.T) {
	t.Parallel()
	load, hpa := guardLoad(5, 52), guardHPA{maxReplicas: 40}
	t.Run("twin", func(t *testing.T) {
		t.Parallel()
		newGuardCanary(t, newNamespace(t), 5).autoscale(hpa, load).shiftTraffic(100, load).reaches(40, 40)
	})
	t.Run("guarded", func(t *testing.T) {
		t.Parallel()
		a := newGuardCanary(t, newNamespace(t), 5).fronted().autoscale(hpa, load).shiftTraffic(100, load)
		const message = "asked for 7, kept 5: 10 pods serve 5 replicas during a rollout, and memory is at 52% of a target of 85%"
		a.guarding(metav1.ConditionTrue, message)
		a.told("ScaleGuarded", message)
		a.stays(5, 3)

		clustertest.Must(t, a.canary.Promote(t.Context()))
		window := a.rolloutIs(false)
		a.guarding(metav1.ConditionFalse, "")
		a.stays(5, 2)

		// The guard lets go once its window has closed, and not before.
		autoscaler := a.hpaUser()
		clustertest.Eventually(t, func() error {
			if stored := a.askAs(autoscaler, 7, metav1.DryRunAll); stored != 7 {
				return fmt.Errorf("the guard still keeps %d", stored)
			}
			return nil
		})
		if early := time.Until(window.EndTime.Add(cluster.GuardWindow)); early > 0 {
			t.Errorf("the guard let go %s early", early)
		}
		a.neverChanged()
	})
}

func TestGuardDoesNotStarveACanary(t *testing.T) {
	t.Parallel()
	load, hpa := guardLoad(10, 0), guardHPA{metrics: []string{guardCPU}}
	t.Run("twin that selects stable pods", func(t *testing.T) {
		t.Parallel()
		a := newGuardCanary(t, newNamespace(t), 10).fronted("rolloutGuard: Disabled", `mapping: {selector: '"app=web,role=stable"'}`)
		a.autoscale(hpa, load).shiftTraffic(80, load).reaches(2, 2)
	})
	t.Run("guarded", func(t *testing.T) {
		t.Parallel()
		a := newGuardCanary(t, newNamespace(t), 10).fronted().autoscale(hpa, load).shiftTraffic(80, load)
		a.WaitForReadyPods("app=web", 18)
		// A decrease would come only after the HPA's stabilization.
		a.stays(10, 2+int(cluster.DownscaleStabilization/cluster.DefaultHPAPeriod))
		a.neverChanged()
	})
}

func TestGuardLetsRealLoadThroughACanaryAtOnce(t *testing.T) {
	t.Parallel()
	load := guardLoad(10, 60)
	t.Run("twin", func(t *testing.T) {
		t.Parallel()
		newGuardCanary(t, newNamespace(t), 10).fronted("rolloutGuard: Disabled").autoscale(guardHPA{}, load).shiftTraffic(80, load).reaches(20, 20)
	})
	for name, behavior := range map[string]string{
		"without behavior": "",
		// As with the defaults, the policy's period is that of the HPA.
		"with behavior": "{scaleUp: {policies: [{type: Percent, value: 100, periodSeconds: 1}]}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newGuardCanary(t, newNamespace(t), 10).fronted().autoscale(guardHPA{behavior: behavior}, load).shiftTraffic(80, load)
			a.guarding(metav1.ConditionTrue, "asked for 13, kept 10: 18 pods")
			a.stays(10, 2)

			a.loadBetweenPolls(guardRouted(80, guardLoad(15, 60)))
			// The load needs 12 canary pods, which 14 replicas have too. The climb ends there if the
			// HPA's first step is that short, because it has charged a held write to its policy.
			a.WaitForReadyPods("role=canary", 12)
			a.staysWithin(14, 15, 3)
			count := a.object().Status.History[0].To
			// Two polls were enough: at most two writes made the climb, and none that saw the load was refused.
			held := a.events("ScaleTarget", "ScaleGuarded")
			if steps := a.climbed(count); steps > 2 || slices.ContainsFunc(held, regexp.MustCompile(`asked for 1[45], kept 1[0-3]|kept 1[1-3]`).MatchString) {
				t.Errorf("real load had to wait: %d steps to %d, with the Events %q", steps, count, held)
			}
		})
	}
}

func TestGuardReadsEveryKindOfMetric(t *testing.T) {
	t.Parallel()
	const (
		object   = `{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: web}, metric: {name: work}, target: %s}}`
		external = `{type: External, external: {metric: {name: work}, target: %s}}`
		value    = `{type: Value, value: "400"}`
		average  = `{type: AverageValue, averageValue: "100"}`
	)
	// Each metric needs 5 replicas, while memory, at 60% in 8 pods, makes the HPA ask for at least 6.
	for name, metric := range map[string]string{
		"Resource AverageValue":    `{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 500m}}}`,
		"ContainerResource memory": `{type: ContainerResource, containerResource: {name: memory, container: app, target: {type: Utilization, averageUtilization: 48}}}`,
		"Pods":                     `{type: Pods, pods: {metric: {name: work}, target: ` + average + `}}`,
		"Object Value":             fmt.Sprintf(object, value),
		"Object AverageValue":      fmt.Sprintf(object, average),
		"External Value":           fmt.Sprintf(external, value),
		"External AverageValue":    fmt.Sprintf(external, average),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			load, work := guardLoad(5, 60), map[string]float64{"work": 500}
			load.Pods, load.Object, load.External = work, work, work
			a := newGuardCanary(t, newNamespace(t), 4).fronted().shiftTraffic(100, load)
			a.WaitForReadyPods("app=web", 8)
			a.autoscale(guardHPA{maxReplicas: 8, metrics: []string{metric, guardMemory}}, guardRouted(100, load))
			if changes := a.changes(1); !strings.HasPrefix(changes[0], "4 to 5 ") || strings.HasSuffix(changes[0], "Requested") {
				t.Errorf("the history is %q; skipped: %q", changes, a.events("ScaleTarget", "GuardSkipped"))
			}
		})
	}
}
