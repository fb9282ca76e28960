package keepcount

import (
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/kube/webhook/registration"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
)

// OtherKinds is the label's webhook for the kinds that the chart does not name.
var OtherKinds = registration.Webhook{Name: "other-kinds." + registration.KeepCount, Model: registration.KeepCount, Subresources: []string{""}}

// RevertWebhook is for just the objects that ScaleTargets with externalChanges: Revert name, since no label marks those.
func (k *Keeper) RevertWebhook() registration.Webhook {
	return registration.Webhook{
		Name: "revert.scalebridge.dev", Model: registration.KeepCount, Subresources: []string{"", "scale"},
		Objects: &registration.Objects{
			Condition: admissionregistrationv1.MatchCondition{
				Name:       "may-change-the-count",
				Expression: fmt.Sprintf("request.operation == 'UPDATE' && (request.?subResource.orValue('') != '' || request.userInfo.username != %q && object.?spec != oldObject.?spec)", k.Self),
			},
			Besides: []string{registration.Guard, registration.ScaleIn, registration.KeepCount},
		},
	}
}

// Reverted is the source of the RevertWebhook.
func Reverted(scaleTargets informers.ScaleTargetInformer) registration.Source {
	return targetsOf(scaleTargets, func(target *scalebridgev1.ScaleTarget) bool {
		return target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert
	})
}

// Autoscaled is a source of what HPAs scale through ScaleTargets.
func (k *Keeper) Autoscaled(scaleTargets informers.ScaleTargetInformer) registration.Source {
	return targetsOf(scaleTargets, func(target *scalebridgev1.ScaleTarget) bool {
		return k.countBehind(subject.Of(target).Target()).scaled()
	})
}

// Members is a source of what HPAs scale through ScaleGroups.
func (k *Keeper) Members(namespace *corev1.Namespace) (needs []registration.Need) {
	for _, group := range k.Groups(namespace.Name) {
		if len(k.Autoscalers.For(subject.Of(group).Target())) > 0 {
			for _, member := range writtenMembers(group) {
				needs = append(needs, registration.Need{Kind: schema.FromAPIVersionAndKind(member.TargetRef.APIVersion, member.TargetRef.Kind), IfScalable: true})
			}
		}
	}
	return needs
}

// FollowScaleGroups tells the registrar when the members of a group may have changed.
func FollowScaleGroups(registrar *registration.Registrar, groups informers.ScaleGroupInformer) error {
	type read struct {
		generation int64
		written    int
	}
	return registration.Follow(registrar, groups.Informer(), func(group *scalebridgev1.ScaleGroup) read { return read{group.Generation, len(writtenMembers(group))} })
}

func targetsOf(scaleTargets informers.ScaleTargetInformer, include func(*scalebridgev1.ScaleTarget) bool) registration.Source {
	lister := scaleTargets.Lister()
	return func(namespace *corev1.Namespace) (needs []registration.Need) {
		all, _ := lister.ScaleTargets(namespace.Name).List(labels.Everything()) // A cache cannot fail.
		for _, target := range all {
			if ref := target.Spec.TargetRef; isProven(target) && include(target) {
				needs = append(needs, registration.Need{Kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), Name: ref.Name})
			}
		}
		return needs
	}
}

// isProven is false until a count has been read on the ScaleTarget's behalf, which proves its author's right to the object.
func isProven(target *scalebridgev1.ScaleTarget) bool { return target.Status.Source != nil }

// FollowScaleTargets tells the registrar when the sources of this package have other needs.
func FollowScaleTargets(registrar *registration.Registrar, scaleTargets informers.ScaleTargetInformer) error {
	type read struct {
		ref             scalebridgev1.TargetReference
		externalChanges scalebridgev1.ExternalChangePolicy
		proven          bool
	}
	return registration.Follow(registrar, scaleTargets.Informer(), func(target *scalebridgev1.ScaleTarget) read {
		return read{target.Spec.TargetRef, target.Spec.ExternalChanges, isProven(target)}
	})
}
