package hold

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"scalebridge.dev/scalebridge/internal/hold/rules"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
)

// The values of the label outcome.
const (
	outcomeRaised = "raised"
	outcomeKept   = "kept"
	outcomeFailed = "failed"
)

var (
	holdKind = policyv1.SchemeGroupVersion.WithKind("ScaleHold")

	writes = metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: "scalebridge", Subsystem: "hold", Name: "writes_total", StabilityLevel: metrics.ALPHA,
		Help: "Counts that a ScaleHold raised or failed to raise, and writes of an autoscaler that one kept back in whole or in part. An HPA asks again at every poll.",
	}, []string{"kind", "outcome"})
	holdsDesc = metrics.NewDesc("scalebridge_holds", "ScaleHolds, by the reason of their condition Active. Every replica reports them all.",
		[]string{"reason"}, nil, metrics.ALPHA, "")
)

// reportStatus leaves an Event if a hold has begun, ended or come to fail. s is its target, if that is known.
func (h *Holds) reportStatus(old, hold *policyv1.ScaleHold, s *subject.Subject) {
	condition, reason := rules.ConditionOf(hold), rules.EventStarted
	message := rules.Say(hold, condition.Message)
	switch {
	case rules.IsFailing(hold) && condition.Reason != rules.ConditionOf(old).Reason:
		h.Events.Warn(holdKind, hold, rules.EventFailed, condition.Message)
		return
	case rules.HasLimits(old) && !rules.HasLimits(hold):
		reason, message = rules.EventEnded, rules.Say(hold, rules.LetGo)+": "+condition.Message
	case rules.IsActive(old) || !rules.IsActive(hold):
		return
	}
	h.Events.Note(holdKind, hold, reason, message)
	if s != nil {
		h.Events.Note(s.Kind, s.Object, reason, message)
	}
}

// tellTarget leaves an Event on the HPAs of a hold's target, of which no more than the name may be known.
func (h *Holds) tellTarget(hold *policyv1.ScaleHold, reason, message string) {
	if ref := hold.Spec.TargetRef; ref != nil {
		h.Events.Note(rules.KindOf(ref), &metav1.ObjectMeta{Namespace: hold.Namespace, Name: ref.Name}, reason, message)
	}
}

// RegisterMetrics adds the holds' metrics to the server's /metrics.
func (h *Holds) RegisterMetrics() error {
	legacyregistry.MustRegister(writes)
	return legacyregistry.CustomRegister(&collector{holds: h})
}

type collector struct {
	metrics.BaseStableCollector
	holds *Holds
}

// DescribeWithStability implements metrics.StableCollector.
func (*collector) DescribeWithStability(out chan<- *metrics.Desc) { out <- holdsDesc }

// CollectWithStability implements metrics.StableCollector.
func (c *collector) CollectWithStability(out chan<- metrics.Metric) {
	// The zeros tell an alert that the last hold has ended, and not the last server.
	byReason := map[string]float64{policyv1.ReasonHolding: 0, policyv1.ReasonLimited: 0, policyv1.ReasonNotStarted: 0, policyv1.ReasonNotTriggered: 0}
	for _, obj := range c.holds.informer.GetStore().List() {
		if reason := rules.ConditionOf(obj.(*policyv1.ScaleHold)).Reason; reason != "" {
			byReason[reason]++
		}
	}
	for reason, holds := range byReason {
		out <- metrics.NewLazyConstMetric(holdsDesc, metrics.GaugeValue, holds, reason)
	}
}
