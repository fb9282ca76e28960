package monitoring

import (
	"k8s.io/component-base/metrics"

	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
)

var (
	hasQuorum = describe("scalebridge_store_has_quorum", "1 if this replica's embedded etcd is in touch with most members.")
	memberUp  = describe("scalebridge_store_member_up", "1 for each member of the embedded etcd that answers this replica, and has a quorum.", "member")
)

// Members reports on the embedded etcd's cluster. A single server has no series.
type Members struct {
	metrics.BaseStableCollector
	Etcd *embeddedetcd.Server
}

// DescribeWithStability implements metrics.StableCollector.
func (m *Members) DescribeWithStability(out chan<- *metrics.Desc) {
	out <- hasQuorum
	out <- memberUp
}

// CollectWithStability implements metrics.StableCollector.
func (m *Members) CollectWithStability(out chan<- metrics.Metric) {
	health := m.Etcd.Health()
	if health == nil {
		return
	}
	value := map[bool]float64{true: 1}
	out <- metrics.NewLazyConstMetric(hasQuorum, metrics.GaugeValue, value[health.Quorum])
	for name, up := range health.Up {
		out <- metrics.NewLazyConstMetric(memberUp, metrics.GaugeValue, value[up], name)
	}
}
