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
	// releases has, in the same way, the decreases that this replica has written itself.
	releases *utilcache.Expiring
}

// NewLedger starts to follow the HPAs.
func NewLedger(hpas *autoscalers.Index) (*Ledger, error) {
	l := &Ledger{rescales: utilcache.NewExpiring(), releases: utilcache.NewExpiring()}
	return l, hpas.OnUpdate(l.enter)
}

func (l *Ledger) enter(old, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	was, is, period := &old.Status, &hpa.Status, Period(hpa)
	polled := !is.LastScaleTime.Equal(was.LastScaleTime) || is.CurrentReplicas != was.CurrentReplicas || !autoscalers.Rescaled(hpa)
	switch {
	case period == 0 || !polled:
	case autoscalers.Rescaled(old):
		l.rescales.Set(old.UID, l.written(old, is.CurrentReplicas), period)
	case autoscalers.WantsFewer(old) && is.CurrentReplicas < was.CurrentReplicas:
		// Some replica has released a decrease while the HPA's policies kept it silent.
		late := l.unreleased(hpa, Change{time.Now(), was.CurrentReplicas, is.CurrentReplicas}, time.Now().Add(-period))
		l.rescales.Set(old.UID, append(remembered(l.rescales, hpa), Rescale{late, true, time.Now()}), period)
	}
}

// Release enters a decrease that was held, and that the server has now written. The HPA's status would date it to the held write.
func (l *Ledger) Release(hpa *autoscalingv2.HorizontalPodAutoscaler, change Change) {
	if period := Period(hpa); period > 0 {
		l.releases.Set(hpa.UID, append(remembered(l.releases, hpa), Rescale{change, true, time.Now()}), period)
	}
}

// Rescales returns the writes that an HPA's policies remember, and then the releases. replicas is the count now, which tells what became of the last write.
func (l *Ledger) Rescales(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32) []Rescale {
	return append(l.written(hpa, replicas), remembered(l.releases, hpa)...)
}

func (l *Ledger) written(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32) []Rescale {
	rescales, status := remembered(l.rescales, hpa), &hpa.Status
	if !autoscalers.Rescaled(hpa) || status.LastScaleTime == nil || time.Since(status.LastScaleTime.Time) >= Period(hpa) {
		return rescales
	}
	from, asked, at := status.CurrentReplicas, status.DesiredReplicas, status.LastScaleTime.Time
	// Whatever lies beyond the two is someone else's change.
	stored := l.unreleased(hpa, Change{at, from, min(max(replicas, min(from, asked)), max(from, asked))}, at.Add(-time.Second))
	return append(rescales, Rescale{stored, stored.To != asked, time.Now()})
}

// unreleased returns a decrease without the part of it that has been entered as released since some time.
func (l *Ledger) unreleased(hpa *autoscalingv2.HorizontalPodAutoscaler, change Change, since time.Time) Change {
	for _, release := range remembered(l.releases, hpa) {
		if !release.Time.Before(since) && change.To < release.From && release.From <= change.From {
			change.To = release.From
		}
	}
	return change
}

// remembered returns a copy of those entries of an HPA that its policies have not forgotten.
func remembered(entries *utilcache.Expiring, hpa *autoscalingv2.HorizontalPodAutoscaler) []Rescale {
	entered, _ := entries.Get(hpa.UID)
	rescales, _ := entered.([]Rescale)
	return slices.DeleteFunc(slices.Clone(rescales), func(r Rescale) bool { return time.Since(r.Time) >= Period(hpa) })
}
