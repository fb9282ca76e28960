package scalein

import (
	"context"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/scalein/rules"
)

const (
	// samplePeriod is how often the metrics are read while a decrease waits for pods that have a threshold.
	samplePeriod = 5 * time.Second
	// evidenceLifetime is how long a write may be granted on the strength of that.
	evidenceLifetime = samplePeriod + requestTimeout
	// justNow is how long a sample is new.
	justNow = 3 * time.Second
	// For choiceTimeout a decrease takes only the pods that a scrape has the newest samples of. Until scrapeTimeout it still waits for a scrape.
	choiceTimeout, scrapeTimeout = 160 * time.Second, 3 * time.Minute
)

// samples times a round that goes by thresholds. A pod that looks idle may have found work since it was
// sampled, so a round follows a scrape at once, and takes the pods that were sampled last.
type samples struct {
	// newest is when the newest sample was taken, and arrived the earliest that it can have been served.
	newest, arrived time.Time
	// awaited is since when a round has been waiting for such samples.
	awaited time.Time
}

func (s *samples) period() time.Duration {
	if s.awaited.IsZero() {
		return samplePeriod
	}
	return recheckPeriod
}

// due returns how much of a decrease may start now: none between two scrapes, and all once it has waited for long enough.
func (s *samples) due(workload rules.Workload, to int32, zoneOf func(string) string) int32 {
	if s.awaited.IsZero() {
		s.awaited = time.Now()
	}
	due := workload.Replicas
	switch {
	case s.newest.IsZero() || time.Since(s.awaited) >= scrapeTimeout:
		due = to
	case time.Since(s.arrived) > justNow:
	case time.Since(s.awaited) >= choiceTimeout:
		due = to
	default:
		due = workload.NewlySampled(to, zoneOf)
	}
	if due == to {
		s.awaited = time.Time{}
	}
	return due
}

// measure reads the metrics, unless that was done within some time, and returns the pods as they are then.
func (s *Step) measure(ctx context.Context, d *decrease, hpa *autoscalingv2.HorizontalPodAutoscaler, selected []*corev1.Pod, within time.Duration) []*corev1.Pod {
	lastRead := d.evidence.Time
	if time.Since(lastRead) < within {
		return selected
	}
	d.evidence = s.read(ctx, d.workload(selected), hpa)
	if newest := rules.LastSampled(selected, d.evidence); newest.After(d.samples.newest) {
		d.samples.arrived = slices.MaxFunc([]time.Time{lastRead, newest}, time.Time.Compare)
		d.samples.newest = newest
	}
	if later, err := s.Pods.Select(ctx, d.Object.Namespace, d.Selector); err == nil {
		return later
	}
	return selected
}

func (s *Step) read(ctx context.Context, workload rules.Workload, hpa *autoscalingv2.HorizontalPodAutoscaler) hpametrics.Evidence {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.Metrics.Read(ctx, rules.Query(hpa, workload.Pods), workload.Selector)
}
