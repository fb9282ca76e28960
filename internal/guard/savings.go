package guard

import (
	"time"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// savingLifetime is how long a saving is believed without being seen again, as after the Lease was lost.
const savingLifetime = 15 * recheckPeriod

// amounts are replicas with their requests, at one moment or summed over seconds.
type amounts struct{ replicas, cores, bytes float64 }

// saving is what was being held back when the leader last looked. Its replicas are negative for a decrease, which saves nothing.
type saving struct {
	amounts
	mode scalebridgev1.RolloutGuardMode
	seen time.Time
}

func (s saving) lasts(now time.Time) bool { return now.Sub(s.seen) < savingLifetime }

// countSaving books the time since the last look at a workload. Only the leader looks, so the counters of all replicas add up.
func (g *Guard) countSaving(target autoscalers.Target, mode scalebridgev1.RolloutGuardMode, withheld int32, w rules.Workload) {
	// A workload at rest gets no series.
	if _, saves := g.saving.Get(target); !saves && withheld == 0 {
		return
	}
	now, replicas := time.Now(), float64(withheld)
	cores, bytes := w.ReplicaRequests()
	g.updateActivity(target, func(a *activity) {
		if last := a.savings[target]; last.replicas > 0 && last.lasts(now) {
			sum, seconds := a.saved[last.mode], now.Sub(last.seen).Seconds()
			a.saved[last.mode] = amounts{sum.replicas + seconds*last.replicas, sum.cores + seconds*last.cores, sum.bytes + seconds*last.bytes}
		}
		if withheld == 0 {
			delete(a.savings, target)
			g.saving.Delete(target)
		} else {
			a.savings[target] = saving{amounts{replicas, replicas * cores, replicas * bytes}, mode, now}
			g.saving.Set(target, nil, quietLifetime)
		}
	})
}

func (g *Guard) stopSaving(target autoscalers.Target) {
	g.countSaving(target, scalebridgev1.RolloutGuardDisabled, 0, rules.Workload{})
}
