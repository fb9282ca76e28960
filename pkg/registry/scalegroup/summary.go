package scalegroup

import (
	"cmp"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scalegroup/selectors"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// noPodsLabel is on no pod. A Scale needs a selector even if none of its pods is in this cluster.
const noPodsLabel = "scalebridge.dev/scale-group"

// obstacle is why a group has no Scale.
type obstacle struct{ reason, message string }

// summarize derives the sums, the selector and the Ready condition from the spec and the members'
// statuses. It runs in every write of either, so the stored object never contradicts itself. It
// also gives a group without a total the members' sum, as soon as that is known.
func summarize(group *scalebridge.ScaleGroup) {
	ready := metav1.Condition{
		Type: scalebridgev1.ConditionReady, Status: metav1.ConditionTrue, ObservedGeneration: group.Generation,
		Reason: "MembersKnown", Message: "The counts of all members are known.",
	}
	if obstacle := cmp.Or(setSums(&group.Status), setSelector(group)); obstacle != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, obstacle.reason, obstacle.message
	}
	meta.SetStatusCondition(&group.Status.Conditions, ready)

	if spec, sum := &group.Spec, group.Status.DesiredReplicas; spec.Policy != scalebridge.GroupPolicyObserve && spec.Replicas == nil && sum != nil {
		total, _ := subject.Limits(group).Clamp(*sum)
		spec.Replicas = &total
	}
}

func setSums(status *scalebridge.ScaleGroupStatus) *obstacle {
	status.DesiredReplicas, status.Replicas, status.ReadyReplicas = nil, nil, nil
	if conflict := meta.FindStatusCondition(status.Conditions, scalebridgev1.ConditionConflict); conflict != nil && conflict.Reason == scalebridgev1.ReasonDuplicateMember {
		return &obstacle{conflict.Reason, conflict.Message}
	}
	var desired, replicas, ready int64
	readyIsKnown := true
	for _, member := range status.Members {
		if member.DesiredReplicas == nil || member.Replicas == nil {
			return &obstacle{"MemberUnknown", fmt.Sprintf("the count of member %q is not known yet: %s", member.Name, member.Message)}
		}
		// Under a quota, a replica that waits may not even exist.
		started := ptr.Deref(member.ReadyReplicas, 0)
		desired += int64(max(*member.DesiredReplicas-member.WaitingReplicas, 0))
		replicas += int64(*member.Replicas - min(member.WaitingReplicas, max(*member.Replicas-started, 0)))
		mayBeOutdated := member.Stale && *member.Replicas != 0
		ready, readyIsKnown = ready+int64(started), readyIsKnown && member.ReadyReplicas != nil && !mayBeOutdated
	}
	if sum := max(desired, replicas); sum > math.MaxInt32 {
		return &obstacle{"SumTooLarge", fmt.Sprintf("the members' counts add up to %d, which is more than a Scale can hold", sum)}
	}
	status.DesiredReplicas, status.Replicas = new(int32(desired)), new(int32(replicas))
	if readyIsKnown {
		status.ReadyReplicas = new(int32(min(ready, math.MaxInt32)))
	}
	return nil
}

func setSelector(group *scalebridge.ScaleGroup) *obstacle {
	selector, err := podSelector(group)
	if err != nil && group.Spec.Policy == scalebridge.GroupPolicyObserve {
		// No autoscaler can act on it, so the want of a selector is no reason to withhold the sum.
		selector, err = noPods(group), nil
	}
	if err != nil {
		group.Status.Selector = ""
		return &obstacle{"NoSelector", fmt.Sprintf("set spec.selector, since none can be derived from the members' selectors: %v", err)}
	}
	group.Status.Selector = selector.String()
	return nil
}

// podSelector leaves out remote members: their labels would match other workloads' pods here.
func podSelector(group *scalebridge.ScaleGroup) (labels.Selector, error) {
	if group.Spec.Selector != nil {
		return metav1.LabelSelectorAsSelector(group.Spec.Selector)
	}
	var local []labels.Selector
	for i, member := range group.Status.Members {
		neverExisted := member.Stale && member.Selector == "" && ptr.Deref(member.Replicas, 1) == 0
		if neverExisted || group.Spec.Members[i].Cluster != "" {
			continue
		}
		selector, err := labels.Parse(member.Selector)
		if err != nil || selector.Empty() {
			return nil, fmt.Errorf("member %q reports no valid selector", member.Name)
		}
		local = append(local, selector)
	}
	if len(local) == 0 {
		return noPods(group), nil
	}
	return selectors.Union(local)
}

func noPods(group *scalebridge.ScaleGroup) labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{noPodsLabel: string(group.UID)})
}
