package guard

import (
	"maps"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/component-base/metrics"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
)

// outcomeReleased is the label of a write that the guard made itself.
const outcomeReleased = "released"

var outcomeLabels = map[rules.Outcome]string{
	rules.Justified: "justified", rules.Held: "held", rules.WouldHold: "would_hold", rules.Unchecked: "unchecked", rules.Deferred: "deferred",
}

var (
	writesDesc = describeByWorkload("writes_total",
		"Writes that the rollout guard examined or made, by outcome. A deferred one is counted again when its metrics have come.", "outcome")
	heldDesc = describeByWorkload("held_replicas",
		"Replicas that an HPA is asking for now, above (up) or below (down) what the rollout guard grants.", "direction")
	uncalledDesc = describeByWorkload("uncalled_rescales",
		"Times that the HPA of a workload in a labelled namespace has rescaled it since this replica's webhook was last called for it.")
)

func describeByWorkload(name, help string, more ...string) *metrics.Desc {
	return metrics.NewDesc("scalebridge_guard_workload_"+name, help, append([]string{"kind", "namespace", "name"}, more...), nil, metrics.ALPHA, "")
}

// activity is what the guard has done to the workloads of one series.
type activity struct {
	writes map[string]float64
	holds  map[autoscalers.Target]hold
}

// hold is the last write to a workload, if some of it was not granted.
type hold struct {
	at                         time.Time
	present, requested, excess int32
}

// lasts reports whether the HPA's last poll made this very write. Nothing else tells that the HPA
// has stopped asking, or that another replica of the server has granted it.
func (h hold) lasts(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return hpa.Status.CurrentReplicas == h.present && hpa.Status.DesiredReplicas == h.requested && rules.AsksForAnother(hpa, h.present)
}

func (g *Guard) countWrite(target autoscalers.Target, write rules.Write, decision rules.Decision) {
	outcome, examined := outcomeLabels[decision.Outcome]
	if !examined {
		return
	}
	var held *hold
	if decision.Replicas != write.Requested {
		held = &hold{time.Now(), write.Replicas, write.Requested, decision.Excess}
	}
	g.count(target, outcome, held)
}

func (g *Guard) count(target autoscalers.Target, outcome string, held *hold) {
	now := time.Now()
	g.activity.update(now, workloadFor(target), func(a *activity) {
		if a.writes == nil {
			a.writes, a.holds = map[string]float64{}, map[autoscalers.Target]hold{}
		}
		a.writes[outcome]++
		maps.DeleteFunc(a.holds, func(of autoscalers.Target, h hold) bool { return of == target || now.Sub(h.at) > quietLifetime })
		if held != nil {
			a.holds[target] = *held
		}
	})
}

// collector serves the metrics that name a workload.
type collector struct {
	metrics.BaseStableCollector
	guard *Guard
}

// DescribeWithStability implements metrics.StableCollector.
func (*collector) DescribeWithStability(out chan<- *metrics.Desc) {
	out <- writesDesc
	out <- heldDesc
	out <- uncalledDesc
}

// CollectWithStability implements metrics.StableCollector.
func (c *collector) CollectWithStability(out chan<- metrics.Metric) {
	g, now := c.guard, time.Now()
	// The zeros let Prometheus see the first write of each further outcome as an increase.
	outcomes := append(slices.Collect(maps.Values(outcomeLabels)), outcomeReleased)
	g.activity.each(now, func(w workload, a *activity) {
		for _, outcome := range outcomes {
			out <- metrics.NewLazyConstMetric(writesDesc, metrics.CounterValue, a.writes[outcome], w.labels(outcome)...)
		}
		var up, down float64
		for target, h := range a.holds {
			if slices.ContainsFunc(g.Autoscalers.For(target), h.lasts) {
				up, down = up+max(float64(h.excess), 0), down+max(-float64(h.excess), 0)
			}
		}
		out <- metrics.NewLazyConstMetric(heldDesc, metrics.GaugeValue, up, w.labels("up")...)
		out <- metrics.NewLazyConstMetric(heldDesc, metrics.GaugeValue, down, w.labels("down")...)
	})
	g.calls.missed.each(now, func(w workload, m *missed) {
		// Removing the label, or the HPA, ends the alert at once.
		if w == others || g.expectsCalls(m.target) {
			out <- metrics.NewLazyConstMetric(uncalledDesc, metrics.GaugeValue, m.rescales, w.labels()...)
		}
	})
}
