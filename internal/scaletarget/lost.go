package scaletarget

import (
	"errors"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// adoptionTime is what adopt is given between creating a ScaleTarget and pointing the HPA at it.
const adoptionTime = 5 * time.Second

// watchUsers queues a ScaleTarget when an HPA or a ScaleGroup comes to use it, or ceases to.
func (c *Controller) watchUsers(config Config) error {
	wake := func(namespace string, isUsed func(*scalebridgev1.ScaleTarget) bool) {
		all, _ := c.lister.ScaleTargets(namespace).List(labels.Everything()) // A cache cannot fail.
		for _, target := range all {
			if isUsed(target) || meta.IsStatusConditionTrue(target.Status.Conditions, scalebridgev1.ConditionHPALost) {
				c.loop.AddAfter(cache.MetaObjectToName(target), batchDelay)
			}
		}
	}
	// Both kinds change their status all the time, and what they point at seldom.
	sameTarget := func(old, hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		return old.Spec.ScaleTargetRef == hpa.Spec.ScaleTargetRef
	}
	return errors.Join(
		loop.OnChange(config.HPAs.TypedInformer(), sameTarget, func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
			wake(hpa.Namespace, func(target *scalebridgev1.ScaleTarget) bool { return target.Name == hpa.Spec.ScaleTargetRef.Name })
		}),
		loop.OnChange(config.ScaleGroups.TypedInformer(), loop.SameGeneration, func(group *scalebridgev1.ScaleGroup) {
			wake(group.Namespace, func(target *scalebridgev1.ScaleTarget) bool { return uses(group, target) })
		}))
}

// describeLostHPA tells when a ScaleTarget has lost its HPA, as it does when whatever renders the HPA puts the old
// reference back. It sets or removes the condition, and returns how long to wait if it is too early to tell.
func (c *Controller) describeLostHPA(status *scalebridgev1.ScaleTargetStatus, target *scalebridgev1.ScaleTarget, known *observations) (wait time.Duration) {
	if !c.autoscalers.HasSynced() {
		return pollPeriod
	}
	_, lost := target.Annotations[scalebridgev1.AdoptedForAnnotation]
	switch told := meta.FindStatusCondition(target.Status.Conditions, scalebridgev1.ConditionHPALost); {
	case len(c.autoscalers.For(autoscalers.Target{GroupKind: subject.ScaleTarget.GroupKind(), ObjectName: cache.MetaObjectToName(target)})) > 0:
		known.autoscaledUID = target.UID
		lost = false
	case c.anyGroup(target.Namespace, func(group *scalebridgev1.ScaleGroup) bool { return uses(group, target) }):
		lost = false
	case told != nil:
		known.autoscaledUID = ""
		// Whoever has scaled it since has a use for it without an HPA.
		lost = lost || !slices.ContainsFunc(status.History, func(change scalebridgev1.ScaleChange) bool {
			return change.Reason == scalebridgev1.ScaleReasonRequested && change.Time.After(told.LastTransitionTime.Time)
		})
	case known.autoscaledUID == target.UID:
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
	if direct := c.directHPAs(target); len(direct) > 0 {
		message = fmt.Sprintf("hpa/%s points at %s %s directly, past this ScaleTarget; point it here again, or label the namespace %s=%s and delete this",
			direct[0].Name, ref.Kind, ref.Name, scalebridgev1.GuardLabel, scalebridgev1.LabelEnabled)
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: scalebridgev1.ConditionHPALost, Status: metav1.ConditionTrue, ObservedGeneration: target.Generation, Reason: scalebridgev1.ConditionHPALost, Message: message,
	})
	return 0
}

// uses reports whether a ScaleGroup of the same namespace scales a ScaleTarget.
func uses(group *scalebridgev1.ScaleGroup, target *scalebridgev1.ScaleTarget) bool {
	names := func(ref *scalebridgev1.TargetReference) bool {
		return ref != nil && ref.Name == target.Name && targets.KindOf(*ref).GroupKind() == subject.ScaleTarget.GroupKind()
	}
	isMember := slices.ContainsFunc(group.Spec.Members, func(m scalebridgev1.GroupMember) bool { return m.Cluster == "" && names(&m.TargetRef) })
	return isMember || names(group.Spec.MirrorTo)
}
