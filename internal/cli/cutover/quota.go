package cutover

import (
	"context"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// checkQuotas finds out at the start what would otherwise take the whole timeout.
func (c *Cutover) checkQuotas(ctx context.Context, s *scene) error {
	running := s.pods[c.To.other()]
	extra := recordOf(&s.state, c.To, c.pace).room(s.of(c.To.other())) - s.of(c.To).replicas
	if len(running) == 0 || extra <= 0 {
		return nil
	}
	quotas, err := listAs[corev1.ResourceQuota](ctx, c, corev1.SchemeGroupVersion.WithResource("resourcequotas"))
	fewest, tightest := int64(extra), ""
	for _, quota := range quotas {
		if room, name := roomIn(&quota, &running[0]); room < fewest {
			fewest, tightest = room, fmt.Sprintf("%s of the quota %s", name, quota.Name)
		}
	}
	switch {
	case tightest == "":
		return err
	case fewest == 0:
		return fmt.Errorf("%s has no room for another pod; raise it, or pass --stop-first, which means downtime", tightest)
	}
	return fmt.Errorf("%s has room for %d more of these pods, not %d; pass --step=%[2]d", tightest, fewest, extra)
}

// roomIn returns how many more pods like this one a quota admits, and the resource that runs out.
func roomIn(quota *corev1.ResourceQuota, pod *corev1.Pod) (room int64, scarce corev1.ResourceName) {
	room = math.MaxInt64
	for _, scope := range quota.Spec.Scopes {
		// Where it is not plain that the pods are in the scope, the cluster has the last word.
		if scope != corev1.ResourceQuotaScopeNotTerminating {
			return room, ""
		}
	}
	if quota.Spec.ScopeSelector != nil {
		return room, ""
	}
	cost := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1"), "count/pods": resource.MustParse("1")}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		cost[name], cost["requests."+name] = amount, amount
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		cost["limits."+name] = amount
	}
	for name, free := range quota.Status.Hard {
		free.Sub(quota.Status.Used[name])
		if each := cost[name]; each.Sign() > 0 {
			// The nudge keeps 300m / 100m from coming out just below 3.
			if fits := int64(min(max(free.AsApproximateFloat64()/each.AsApproximateFloat64()+1e-9, 0), math.MaxInt32)); fits < room {
				room, scarce = fits, name
			}
		}
	}
	return room, scarce
}
