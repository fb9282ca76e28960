package hold

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/hold/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// Decide implements pipeline.Step.
func (h *Holds) Decide(_ context.Context, write pipeline.Write, replicas int32) pipeline.Decision {
	target := write.Target()
	holds := slices.Concat(h.on(target), h.on(wholeNamespace(target.Namespace)))
	if len(holds) == 0 {
		return pipeline.Decision{Replicas: replicas}
	}
	hpas := binding(h.Autoscalers.For(target))
	if len(hpas) == 0 {
		return pipeline.Decision{Replicas: replicas}
	}
	// After a conflict the HPA repeats its write on the new count, even if a person has just set that to 0.
	// That is rare on a stock cluster, but under a hold it writes at every poll.
	if write.Replicas == 0 && !autoscalers.IsKEDA(write.User) && !slices.ContainsFunc(hpas, autoscalers.Wakes) {
		return pipeline.Decision{Replicas: 0}
	}
	s := rules.ScalingOf(hpas, h.DefaultWindow)
	if bound := write.Limits.Max; bound != nil {
		s.MaxReplicas = min(s.MaxReplicas, bound.Replicas)
	}
	v := rules.Judge(holds, s, write.Replicas, replicas, time.Now())
	if v.Replicas == replicas {
		return pipeline.Decision{Replicas: replicas, Floor: v.Floor}
	}
	why := rules.Say(v.By, v.Why)
	report := func(_ context.Context, stored int32) {
		type repeat struct {
			workload, hold types.UID
			replicas       int32
			increase       bool
			why            string
		}
		outcome, reason := outcomeKept, rules.EventKept
		if stored > max(write.Replicas, write.Requested) {
			outcome, reason = outcomeRaised, rules.EventRaised
		}
		writes.WithLabelValues(write.Kind.Kind, outcome).Inc()
		key := repeat{write.Object.UID, v.By.UID, stored, write.Requested > stored, why}
		if _, told := h.told.Get(key); !told || stored != write.Replicas {
			h.told.Set(key, nil, rules.RepeatAfter)
			h.Events.Note(write.Kind, write.Object, reason, pipeline.ClampedMessage(write.Replicas, write.Requested, stored, why))
		}
	}
	return pipeline.Decision{
		Replicas: v.Replicas, Floor: v.Floor, Reason: scalebridge.ScaleReasonHeld, Commit: report, Report: report,
		Warnings: []string{pipeline.ClampedMessage(write.Replicas, write.Requested, v.Replicas, why)},
	}
}
