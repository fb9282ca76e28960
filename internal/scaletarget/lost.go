package scaletarget

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
)

// adoptionTime is what adopt is given between creating a ScaleTarget and pointing the HPA at it.
const adoptionTime = 5 * time.Second

// losses tells when a ScaleTarget has lost its HPA, as it does when whatever renders the HPA puts the old reference back.
type losses struct {
	autoscalers *autoscalers.Index
	groups      listers.ScaleGroupLister
	// autoscaled has, by name, the UIDs of the ScaleTargets that were seen with an HPA, until their condition takes over.
	autoscaled sync.Map
}

func (c *Controller) watchLosses(config Config) error {
	c.losses = &losses{autoscalers: config.Autoscalers, groups: config.ScaleGroups.Lister()}
	wake := func(obj any) {
		if gone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = gone.Obj
		}
		all, _ := c.lister.ScaleTargets(obj.(metav1.Object).GetNamespace()).List(labels.Everything()) // A cache cannot fail.
		for _, target := range all {
			if uses(obj, target) || meta.IsStatusConditionTrue(target.Status.Conditions, scalebridgev1.ConditionHPALost) {
				c.loop.AddAfter(cache.MetaObjectToName(target), batchDelay)
			}
		}
	}
	// Both kinds change their status all the time, and what they point at seldom.
	handler := func(changed func(old, obj any) bool) cache.ResourceEventHandler {
		return cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(old, obj any) {
			if changed(old, obj) {
				wake(old)
				wake(obj)
			}
		}}
	}
	_, hpaErr := config.HPAs.Informer().AddEventHandler(handler(func(old, obj any) bool {
		return old.(*autoscalingv2.HorizontalPodAutoscaler).Spec.ScaleTargetRef != obj.(*autoscalingv2.HorizontalPodAutoscaler).Spec.ScaleTargetRef
	}))
	_, groupErr := config.ScaleGroups.Informer().AddEventHandler(handler(func(old, obj any) bool {
		return old.(*scalebridgev1.ScaleGroup).Generation != obj.(*scalebridgev1.ScaleGroup).Generation
	}))
	return errors.Join(hpaErr, groupErr)
}

func (l *losses) forget(name cache.ObjectName) {
	if l != nil {
		l.autoscaled.Delete(name)
	}
}

// describe sets or removes the condition, and returns how long to wait if it is too early to tell.
func (l *losses) describe(status *scalebridgev1.ScaleTargetStatus, target *scalebridgev1.ScaleTarget) (wait time.Duration) {
	if l == nil || !l.autoscalers.HasSynced() {
		return 0
	}
	name := cache.MetaObjectToName(target)
	seen, _ := l.autoscaled.Load(name)
	_, lost := target.Annotations[scalebridgev1.AdoptedForAnnotation]
	switch told := meta.FindStatusCondition(target.Status.Conditions, scalebridgev1.ConditionHPALost); {
	case len(l.autoscalers.For(autoscalers.Target{GroupKind: subject.ScaleTarget.GroupKind(), ObjectName: name})) > 0:
		l.autoscaled.Store(name, target.UID)
		lost = false
	case l.inGroup(target):
		lost = false
	case told != nil:
		l.forget(name)
		// Whoever has scaled it since has a use for it without an HPA.
		lost = lost || !slices.ContainsFunc(status.History, func(change scalebridgev1.ScaleChange) bool {
			return change.Reason == scalebridgev1.ScaleReasonRequested && change.Time.After(told.LastTransitionTime.Time)
		})
	case seen == target.UID:
		lost = true
	case lost:
		wait = adoptionTime - time.Since(target.CreationTimestamp.Time)
	}
	if !lost || wait > 0 {
		meta.RemoveStatusCondition(&status.Conditions, scalebridgev1.ConditionHPALost)
		return wait
	}
	ref := target.Spec.TargetRef
	message := "no HorizontalPodAutoscaler points at it any more; point one at it, or delete it"
	if direct := l.direct(target); len(direct) > 0 {
		message = fmt.Sprintf("hpa/%s points at %s %s directly, past this ScaleTarget; point it here again, or label the namespace %s=%s and delete this",
			direct[0].Name, ref.Kind, ref.Name, scalebridgev1.GuardLabel, scalebridgev1.LabelEnabled)
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: scalebridgev1.ConditionHPALost, Status: metav1.ConditionTrue, ObservedGeneration: target.Generation, Reason: scalebridgev1.ConditionHPALost, Message: message,
	})
	return 0
}

func (l *losses) inGroup(target *scalebridgev1.ScaleTarget) bool {
	groups, _ := l.groups.ScaleGroups(target.Namespace).List(labels.Everything()) // A cache cannot fail.
	return slices.ContainsFunc(groups, func(group *scalebridgev1.ScaleGroup) bool { return uses(group, target) })
}

// uses reports whether an HPA or a ScaleGroup of the same namespace scales a ScaleTarget.
func uses(obj any, target *scalebridgev1.ScaleTarget) bool {
	names := func(ref *scalebridgev1.TargetReference) bool {
		return ref != nil && ref.Name == target.Name && targets.KindOf(*ref).GroupKind() == subject.ScaleTarget.GroupKind()
	}
	if group, ok := obj.(*scalebridgev1.ScaleGroup); ok {
		return names(group.Spec.MirrorTo) || slices.ContainsFunc(group.Spec.Members, func(m scalebridgev1.GroupMember) bool { return m.Cluster == "" && names(&m.TargetRef) })
	}
	ref := obj.(*autoscalingv2.HorizontalPodAutoscaler).Spec.ScaleTargetRef
	return names(&scalebridgev1.TargetReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name})
}
