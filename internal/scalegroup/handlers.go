package scalegroup

import (
	"errors"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// addHandlers queues a group when it changes, and when something changes that decides whether it is in conflict.
func (c *Controller) addHandlers() error {
	informers := c.config.Informers
	_, err := informers.ScaleGroups().Informer().AddEventHandler(c.loop.Handler())
	return errors.Join(err,
		loop.OnChange(informers.ScaleGroups().TypedInformer(), sameClaims, c.queueYounger),
		loop.OnChange(informers.ScaleTargets().TypedInformer(), loop.SameGeneration, c.queueIfUsed),
		loop.OnChange(informers.ScaleProfiles().TypedInformer(), loop.SameGeneration, func(*scalebridgev1.ScaleProfile) { c.queueAll(metav1.NamespaceAll) }),
		loop.OnChange(c.config.HPAs.TypedInformer(), sameAutoscaling, c.queueTarget),
	)
}

func sameClaims(old, updated *scalebridgev1.ScaleGroup) bool {
	if loop.SameGeneration(old, updated) {
		return true
	}
	return old.UID == updated.UID && old.Spec.Policy == updated.Spec.Policy && slices.Equal(refsOf(old), refsOf(updated))
}

func sameAutoscaling(old, updated *autoscalingv2.HorizontalPodAutoscaler) bool {
	targetsGroup := old.Spec.ScaleTargetRef.Kind == groupKind.Kind || updated.Spec.ScaleTargetRef.Kind == groupKind.Kind
	return !targetsGroup || equality.Semantic.DeepEqual(old.Spec, updated.Spec)
}

func (c *Controller) queueAll(namespace string) {
	for _, group := range c.groupsIn(namespace) {
		c.loop.Add(cache.MetaObjectToName(group))
	}
}

func (c *Controller) queueYounger(changed *scalebridgev1.ScaleGroup) {
	for _, group := range c.groupsIn(changed.Namespace) {
		if byAge(changed, group) < 0 {
			c.loop.Add(cache.MetaObjectToName(group))
		}
	}
}

func (c *Controller) queueIfUsed(target *scalebridgev1.ScaleTarget) {
	for _, group := range c.groupsIn(target.Namespace) {
		if slices.ContainsFunc(refsOf(group), func(ref members.Ref) bool { return ref.Kind.Group == groupKind.Group && ref.Name == target.Name }) {
			c.queueAll(target.Namespace)
			return
		}
	}
}

func (c *Controller) queueTarget(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if target := c.config.Autoscalers.TargetOf(hpa); target.GroupKind == groupKind.GroupKind() {
		c.loop.Add(target.ObjectName)
	}
}
