package monitoring

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-base/metrics"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
)

// State reports, at each scrape, what needs attention. Healthy objects have no series, so that a
// large cluster has few.
type State struct {
	metrics.BaseStableCollector

	targets listers.ScaleTargetLister
	groups  listers.ScaleGroupLister

	unready, stale *metrics.Desc
}

// NewState returns a collector that is not registered yet.
func NewState(targets listers.ScaleTargetLister, groups listers.ScaleGroupLister) *State {
	return &State{
		targets: targets, groups: groups,
		unready: describe("scalebridge_scaletarget_unready", "1 for each ScaleTarget whose Ready condition is False.", "namespace", "name", "reason"),
		stale:   describe("scalebridge_scalegroup_stale_members", "Members that cannot be read, for each ScaleGroup that has any.", "namespace", "name"),
	}
}

// DescribeWithStability implements metrics.StableCollector.
func (s *State) DescribeWithStability(out chan<- *metrics.Desc) {
	out <- s.unready
	out <- s.stale
}

// CollectWithStability implements metrics.StableCollector.
func (s *State) CollectWithStability(out chan<- metrics.Metric) {
	// Listers do not fail.
	targets, _ := s.targets.List(labels.Everything())
	for _, target := range targets {
		if conditions := target.Status.Conditions; meta.IsStatusConditionFalse(conditions, scalebridgev1.ConditionReady) {
			reason := meta.FindStatusCondition(conditions, scalebridgev1.ConditionReady).Reason
			out <- metrics.NewLazyConstMetric(s.unready, metrics.GaugeValue, 1, target.Namespace, target.Name, reason)
		}
	}
	groups, _ := s.groups.List(labels.Everything())
	for _, group := range groups {
		stale := 0.0
		for _, member := range group.Status.Members {
			if member.Stale {
				stale++
			}
		}
		if stale > 0 {
			out <- metrics.NewLazyConstMetric(s.stale, metrics.GaugeValue, stale, group.Namespace, group.Name)
		}
	}
}

func describe(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc(name, help, labels, nil, metrics.ALPHA, "")
}
