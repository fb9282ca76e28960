package guard

import (
	"maps"
	"slices"
	"time"

	"k8s.io/component-base/metrics"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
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
		"Replicas that an HPA is asking for now above (up) or below (down) what the rollout guard grants or, in Observe mode, that run beyond what it would have.", "direction")
	savedReplicasDesc = describeByWorkload("saved_replica_seconds_total",
		"Replicas that the rollout guard has held back or, in Observe mode, would have, summed over time.", "mode")
	savedCPUDesc    = describeByWorkload("saved_cpu_core_seconds_total", "The CPU that those replicas request, summed over time.", "mode")
	savedMemoryDesc = describeByWorkload("saved_memory_byte_seconds_total", "The memory that those replicas request, summed over time.", "mode")
	uncalledDesc    = describeByWorkload("uncalled_rescales",
		"Times that the HPA of a workload in a labelled namespace has rescaled it since this replica's webhook was last called for it.")

	workloadDescs = []*metrics.Desc{writesDesc, heldDesc, savedReplicasDesc, savedCPUDesc, savedMemoryDesc, uncalledDesc}
)

func describeByWorkload(name, help string, more ...string) *metrics.Desc {
	return metrics.NewDesc("scalebridge_guard_workload_"+name, help, append([]string{"kind", "namespace", "name"}, more...), nil, metrics.ALPHA, "")
}

// activity is what the guard has done to the workloads of one series.
type activity struct {
	writes map[string]float64
	// savings has what is being saved now, and saved what has been, in each mode.
	savings map[autoscalers.Target]saving
	saved   map[scalebridgev1.RolloutGuardMode]amounts
}

func (g *Guard) updateActivity(target autoscalers.Target, change func(*activity)) {
	g.activity.update(time.Now(), workloadFor(target), func(a *activity) {
		if a.writes == nil {
			*a = activity{map[string]float64{}, map[autoscalers.Target]saving{}, map[scalebridgev1.RolloutGuardMode]amounts{}}
		}
		change(a)
	})
}

func (g *Guard) count(target autoscalers.Target, outcome string) {
	g.updateActivity(target, func(a *activity) { a.writes[outcome]++ })
}

// collector serves the metrics that name a workload.
type collector struct {
	metrics.BaseStableCollector
	guard *Guard
}

// DescribeWithStability implements metrics.StableCollector.
func (*collector) DescribeWithStability(out chan<- *metrics.Desc) {
	for _, desc := range workloadDescs {
		out <- desc
	}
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
		for _, s := range a.savings {
			if s.lasts(now) {
				up, down = up+max(s.replicas, 0), down+max(-s.replicas, 0)
			}
		}
		for _, mode := range []scalebridgev1.RolloutGuardMode{scalebridgev1.RolloutGuardEnabled, scalebridgev1.RolloutGuardObserve} {
			saved, labels := a.saved[mode], w.labels(string(mode))
			out <- metrics.NewLazyConstMetric(savedReplicasDesc, metrics.CounterValue, saved.replicas, labels...)
			out <- metrics.NewLazyConstMetric(savedCPUDesc, metrics.CounterValue, saved.cores, labels...)
			out <- metrics.NewLazyConstMetric(savedMemoryDesc, metrics.CounterValue, saved.bytes, labels...)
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
