package scalegroup

import (
	"errors"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// addHandlers queues a group when it changes, and when something changes that decides whether it is in conflict.
func (c *Controller) addHandlers() error {
	informers := c.config.Informers
	_, err := informers.ScaleGroups().Informer().AddEventHandler(c.loop.Handler())
	return errors.Join(err,
		onChange(informers.ScaleGroups().Informer(), sameClaims, c.queueYounger),
		onChange(informers.ScaleTargets().Informer(), sameGeneration, c.queueIfUsed),
		onChange(informers.ScaleProfiles().Informer(), sameGeneration, func(*scalebridgev1.ScaleProfile) { c.queueAll(metav1.NamespaceAll) }),
		onChange(c.config.HPAs.Informer(), sameAutoscaling, c.queueTarget),
	)
}

// onChange calls act for an object that is added or deleted, or is no longer the same. The first
// list does not count, since each term starts with all groups.
func onChange[T any](informer cache.SharedIndexInformer, same func(old, updated T) bool, act func(T)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, inFirstList bool) {
			if !inFirstList {
				act(obj.(T))
			}
		},
		UpdateFunc: func(old, obj any) {
			if !same(old.(T), obj.(T)) {
				act(old.(T))
				act(obj.(T))
			}
		},
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if deleted, ok := obj.(T); ok {
				act(deleted)
			}
		},
	})
	return err
}

func sameGeneration[T metav1.Object](old, updated T) bool {
	return old.GetUID() == updated.GetUID() && old.GetGeneration() == updated.GetGeneration()
}

func sameClaims(old, updated *scalebridgev1.ScaleGroup) bool {
	return sameGeneration(old, updated) ||
		(old.UID == updated.UID && old.Spec.Policy == updated.Spec.Policy && slices.Equal(refsOf(old), refsOf(updated)))
}

func sameAutoscaling(old, updated *autoscalingv2.HorizontalPodAutoscaler) bool {
	return old.Spec.ScaleTargetRef.Kind != groupKind.Kind && updated.Spec.ScaleTargetRef.Kind != groupKind.Kind ||
		equality.Semantic.DeepEqual(old.Spec, updated.Spec)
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
