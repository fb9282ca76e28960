package guard

import (
	"context"
	"sync/atomic"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const (
	// callLifetime is how long a call accounts for a workload's rescales. It outlasts a scrape
	// interval, so that replicas which are called in turns do not all seem to be passed over.
	callLifetime = time.Minute
	// joinDelay is how long a new replica may follow the HPAs before its Service leads to it.
	joinDelay = 30 * time.Second
)

// calls notices rescales for which this replica was not called: kube-apiserver ignores a webhook
// that it cannot reach, and tells nobody. Every replica sees every rescale, and one gets the call.
// So something is wrong only if all of them have missed a workload's, which is for the alert to tell.
//
// A request, which anyone can forge, only ever removes a series.
type calls struct {
	started time.Time
	joined  atomic.Bool
	recent  *utilcache.Expiring
	missed  series[missed]
}

type missed struct {
	target   autoscalers.Target
	rescales float64
}

func newCalls() *calls { return &calls{started: time.Now(), recent: utilcache.NewExpiring()} }

// Called notes that the webhook has been asked about a workload.
func (g *Guard) Called(target autoscalers.Target) {
	g.calls.joined.Store(true)
	g.calls.recent.Set(target, nil, callLifetime)
	g.calls.missed.forget(workloadFor(target))
}

func (c *calls) accountFor(target autoscalers.Target) bool {
	_, called := c.recent.Get(target)
	return called || !c.joined.Load() && time.Since(c.started) < joinDelay
}

func (g *Guard) expectsCalls(target autoscalers.Target) bool {
	return !subject.IsOwn(target.GroupKind) && g.modeInPlace(target) != scalebridgev1.RolloutGuardDisabled
}

// noticeMissedCall needs a listener of its own, since it may wait for the host.
func (g *Guard) noticeMissedCall(old, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	target, rescaled := g.Autoscalers.TargetOf(hpa), hpa.Status.LastScaleTime
	if rescaled == nil || rescaled.Equal(old.Status.LastScaleTime) || g.calls.accountFor(target) || !g.expectsCalls(target) {
		return
	}
	// News that comes late, as after a broken watch, may be of a call that has been forgotten.
	if time.Since(rescaled.Time) > callLifetime/2 {
		return
	}
	ref := hpa.Spec.ScaleTargetRef
	if g.exempts(context.Background(), &subject.Subject{Kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), Object: &metav1.ObjectMeta{Namespace: hpa.Namespace, Name: ref.Name}}) {
		g.calls.missed.forget(workloadFor(target))
		return
	}
	g.calls.missed.update(time.Now(), workloadFor(target), func(m *missed) { *m = missed{target, m.rescales + 1} })
}
