package scaletarget

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// directHPAs returns the HPAs that point at a ScaleTarget's workload, past the ScaleTarget.
func (c *Controller) directHPAs(target *scalebridgev1.ScaleTarget) []*autoscalingv2.HorizontalPodAutoscaler {
	ref := target.Spec.TargetRef
	return c.autoscalers.For(autoscalers.Target{GroupKind: targets.KindOf(ref).GroupKind(), ObjectName: cache.NewObjectName(target.Namespace, ref.Name)})
}

// writtenByGroup reports whether a ScaleGroup writes a ScaleTarget's workload, past the ScaleTarget. The
// workload need not show that it did. Such a group undoes others' changes by itself.
func (c *Controller) writtenByGroup(target *scalebridgev1.ScaleTarget) bool {
	if target.Spec.Component != "" {
		return false
	}
	isWorkload := func(cluster string, ref scalebridgev1.TargetReference) bool {
		own := target.Spec.TargetRef
		return cluster == "" && ref.Name == own.Name && targets.KindOf(ref).GroupKind() == targets.KindOf(own).GroupKind()
	}
	return c.anyGroup(target.Namespace, func(group *scalebridgev1.ScaleGroup) bool {
		if mirror := group.Spec.MirrorTo; group.Spec.Policy == scalebridgev1.GroupPolicyObserve {
			return mirror != nil && isWorkload(mirror.Cluster, *mirror)
		}
		return slices.ContainsFunc(group.Spec.Members, func(m scalebridgev1.GroupMember) bool { return isWorkload(m.Cluster, m.TargetRef) })
	})
}

func (c *Controller) anyGroup(namespace string, is func(*scalebridgev1.ScaleGroup) bool) bool {
	groups, _ := c.groups.ScaleGroups(namespace).List(labels.Everything()) // A cache cannot fail.
	return slices.ContainsFunc(groups, is)
}

// scaled reports whether one of the HPAs says that it has lately asked for a change, or for more of it than
// the guard granted. The workload cannot tell: where its count is kept, a write to its Scale leaves the
// field to whoever applies it.
func scaled(hpas []*autoscalingv2.HorizontalPodAutoscaler, from, to int32, within time.Duration) bool {
	return slices.ContainsFunc(hpas, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		asked, when := hpa.Status.DesiredReplicas, hpa.Status.LastScaleTime
		return min(from, asked) <= to && to <= max(from, asked) && when != nil && time.Since(when.Time) < within
	})
}
