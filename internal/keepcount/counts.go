package keepcount

import (
	"cmp"
	"context"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// recreationWindow is how long an HPA's last count is still good for a workload that has gone.
const recreationWindow = time.Hour

var (
	canaryKind = schema.GroupKind{Group: "flagger.app", Kind: "Canary"}
)

// count is one count of a workload, and what sets it.
type count struct {
	// field is nil for the count behind the workload's own scale subresource.
	field Field
	// target is the ScaleTarget that stands for it, if one does.
	target *scalebridgev1.ScaleTarget
	// group is a ScaleGroup that writes it, as that of member.
	group  *scalebridgev1.ScaleGroup
	member string
	// hpas scale it, its target or its group.
	hpas []*autoscalingv2.HorizontalPodAutoscaler
}

// countsOf returns a workload's counts. One can be there twice, and then the first has the say.
func (k *Keeper) countsOf(ctx context.Context, w workload) []count {
	counts := []count{k.countBehind(w.target())}
	for target, field := range k.Targets(ctx, w.resource().GroupResource(), w.target().ObjectName) {
		c := k.countBehind(subject.Of(target).Target())
		c.field, c.target = field, target
		counts = append(counts, c)
	}
	slices.SortStableFunc(counts, func(a, b count) int { return cmp.Compare(a.precedence(), b.precedence()) })
	return counts
}

func (k *Keeper) countBehind(target autoscalers.Target) count {
	c := count{hpas: k.Autoscalers.For(target)}
	for _, group := range k.Groups(target.Namespace) {
		for _, member := range writtenMembers(group) {
			if ref := member.TargetRef; ref.Name == target.Name && k.Autoscalers.Named(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), target.ObjectName) == target {
				c.group, c.member = group, member.Name
				c.hpas = append(c.hpas, k.Autoscalers.For(subject.Of(group).Target())...)
				return c
			}
		}
	}
	return c
}

// writtenMembers returns the members whose counts a group sets in this cluster.
func writtenMembers(group *scalebridgev1.ScaleGroup) []scalebridgev1.GroupMember {
	if group.Spec.Policy == scalebridgev1.GroupPolicyObserve || meta.IsStatusConditionTrue(group.Status.Conditions, scalebridgev1.ConditionConflict) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(group.Spec.Members), func(member scalebridgev1.GroupMember) bool { return member.Cluster != "" })
}

func (c count) precedence() int {
	return slices.Index([]bool{c.reverts(), c.scaled(), c.target != nil, true}, true)
}

func (c count) scaled() bool { return len(c.hpas) > 0 }

// reverts reports whether the count is kept against every writer, whatever the label.
func (c count) reverts() bool {
	return c.target != nil && c.target.Spec.ExternalChanges == scalebridgev1.ExternalChangesRevert
}

// isSetElsewhere reports whether anything but its manifest is in charge of the count.
func (c count) isSetElsewhere() bool { return c.scaled() || c.group != nil || c.reverts() }

func (c count) exempt() bool {
	if c.target != nil && optin.KeepCount.Exempts(c.target) || c.group != nil && optin.KeepCount.Exempts(c.group) {
		return true
	}
	return slices.ContainsFunc(c.hpas, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool { return optin.KeepCount.Exempts(hpa) })
}

// autoscalingOf is told whether Flagger was the last to write the count.
func (k *Keeper) autoscalingOf(c count, w workload, byFlagger bool) autoscaling {
	if !c.scaled() {
		return autoscaling{}
	}
	if c.group != nil {
		// The group would undo whatever went through.
		return autoscaling{scaled: true, wakes: true}
	}
	canCompute := func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		return autoscalers.Condition(hpa, autoscalingv2.ScalingActive).Status != corev1.ConditionFalse
	}
	// At 0 their HPAs are disabled, which is no blindness.
	if c.scaledObject() != "" || k.isCanary(w, byFlagger) {
		return autoscaling{scaled: true, wakes: true, blind: !slices.ContainsFunc(c.hpas, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
			return canCompute(hpa) || autoscalers.Condition(hpa, autoscalingv2.ScalingActive).Reason == "ScalingDisabled"
		})}
	}
	return autoscaling{scaled: true, blind: !slices.ContainsFunc(c.hpas, canCompute), wakes: slices.ContainsFunc(c.hpas, autoscalers.ScalesToZero)}
}

// isCanary goes by the HPA that Flagger keeps for the primary. The managed fields alone would outlast the Canary.
func (k *Keeper) isCanary(w workload, byFlagger bool) bool {
	primary := w.target()
	primary.Name += "-primary"
	return slices.ContainsFunc(k.Autoscalers.For(primary), func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		return byFlagger || ownerOf(hpa, canaryKind) != ""
	})
}

// scaledObject returns the name of KEDA's object, if an HPA is KEDA's.
func (c count) scaledObject() (name string) {
	for _, hpa := range c.hpas {
		name = cmp.Or(name, autoscalers.ScaledObjectOf(hpa))
	}
	return name
}

// last returns the count that a workload had when it went.
func (c count) last(now time.Time) (replicas int32, known bool) {
	if c.group != nil {
		for _, member := range c.group.Status.Members {
			if member.Name == c.member && ptr.Deref(member.Share, 0) > 0 {
				return *member.Share, c.scaled()
			}
		}
		return 0, false
	}
	for _, hpa := range c.hpas {
		able := autoscalers.Condition(hpa, autoscalingv2.AbleToScale)
		goneForLong := able.Status == corev1.ConditionFalse && now.Sub(able.LastTransitionTime.Time) > recreationWindow
		// Without that condition it has never seen its target, and its 0 is no count.
		if !goneForLong && (hpa.Status.CurrentReplicas > 0 || autoscalers.Condition(hpa, autoscalingv2.ScalingActive).Status != "") {
			// Its desiredReplicas is only a wish, which the guard may have overruled.
			return hpa.Status.CurrentReplicas, true
		}
	}
	return 0, false
}

func ownerOf(object metav1.Object, kind schema.GroupKind) string {
	for _, owner := range object.GetOwnerReferences() {
		if schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == kind {
			return owner.Name
		}
	}
	return ""
}
