package gather

import (
	"context"
	"slices"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	scalein "scalebridge.dev/scalebridge/internal/scalein/rules"
)

// readBusyMetrics reads the metrics that pods' thresholds name, where a decrease may be waiting for them.
func (g *Gatherer) readBusyMetrics(ctx context.Context, wanted []*diagnose.Facts) {
	waiting := slices.DeleteFunc(slices.Clone(wanted), func(facts *diagnose.Facts) bool {
		return !autoscalers.WantsFewer(facts.HPA) || !slices.ContainsFunc(facts.Pods, scalein.HasThreshold)
	})
	g.each("reading metrics", waiting, func(facts *diagnose.Facts) {
		ctx, cancel := context.WithTimeout(ctx, aggregatedTimeout)
		defer cancel()
		facts.BusyEvidence = g.reader.Read(ctx, scalein.Query(facts.HPA, facts.Pods), selectorOf(facts))
	})
}
