package behavior

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
)

// Rescale is a write of an HPA, and what became of it.
type Rescale struct {
	// Change is as much of the write as was stored, then or later.
	Change
	// Held is set if that is not all of it.
	Held bool
	// Seen is when the HPA next read the count.
	Seen time.Time
}

// Ledger learns what became of each HPA's writes from its status: one poll tells what was asked for,
// and the next what the count is. So every replica of the server knows, whichever answered the write.
type Ledger struct {
	// rescales has, by an HPA's UID, those that its policies still remember.
	rescales *utilcache.Expiring
}

// NewLedger starts to follow the HPAs.
func NewLedger(hpas *autoscalers.Index) (*Ledger, error) {
	l := &Ledger{rescales: utilcache.NewExpiring()}
	return l, hpas.OnUpdate(l.enter)
}

func (l *Ledger) enter(old, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	was, is := &old.Status, &hpa.Status
	polled := !is.LastScaleTime.Equal(was.LastScaleTime) || is.CurrentReplicas != was.CurrentReplicas || !autoscalers.Rescaled(hpa)
	if period := Period(hpa); period > 0 && polled && autoscalers.Rescaled(old) {
		l.rescales.Set(old.UID, l.Rescales(old, is.CurrentReplicas), period)
	}
}

// Rescales returns the writes that an HPA's policies remember, oldest first. replicas is the count now, which tells what became of the last.
func (l *Ledger) Rescales(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32) []Rescale {
	entered, _ := l.rescales.Get(hpa.UID)
	rescales, _ := entered.([]Rescale)
	rescales = slices.Clone(rescales)
	if status := &hpa.Status; autoscalers.Rescaled(hpa) && status.LastScaleTime != nil {
		from, asked := status.CurrentReplicas, status.DesiredReplicas
		// Whatever lies beyond the two is someone else's change.
		to := min(max(replicas, min(from, asked)), max(from, asked))
		rescales = append(rescales, Rescale{Change{status.LastScaleTime.Time, from, to}, to != asked, time.Now()})
	}
	return slices.DeleteFunc(rescales, func(r Rescale) bool { return time.Since(r.Time) >= Period(hpa) })
}
