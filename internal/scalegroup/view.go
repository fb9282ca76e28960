package scalegroup

import (
	"cmp"
	"slices"
	"time"

	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	"scalebridge.dev/scalebridge/internal/scalegroup/split"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var groupKind = subject.ScaleGroup

// goneAfter outlasts a workload that is deleted and made again, and a gap in a cluster's discovery.
const goneAfter = 30 * time.Second

// view is a group and what is known of its workloads at one moment.
type view struct {
	group *scalebridgev1.ScaleGroup
	// members are in the order of the spec.
	members []workload
	mirror  *workload
	now     time.Time
	// recheck is how soon time alone changes the view. It is 0 if time does not.
	recheck time.Duration
}

// workload is a member or the mirror.
type workload struct {
	members.Observation
	ref members.Ref
	// status joins the Observation to what was stored, which is all there is after a restart.
	status scalebridgev1.GroupMemberStatus
	// gone is set once the member counts as 0, because its workload does not exist.
	gone bool
}

func newView(group *scalebridgev1.ScaleGroup, observe func(members.Ref) members.Observation) view {
	see := func(ref members.Ref, status scalebridgev1.GroupMemberStatus) workload {
		seen := observe(ref)
		if seen.Scale != nil && ref.Cluster == "" {
			// A kind can come to be served by another resource than the one that was checked.
			if need := access.ToScale(seen.Scale.Resource.GroupResource(), ref.Name); !access.Covers(group.Status.Access, need) {
				seen = members.Observation{ReadErr: access.Uncovered(need)}
				status.DesiredReplicas, status.Replicas = nil, nil
			}
		}
		return workload{Observation: seen, ref: ref, status: seen.Update(status, ref)}
	}

	v := view{group: group, now: time.Now()}
	// The registry keeps one status for each member, in the same order.
	for i, ref := range memberRefs(group) {
		v.members = append(v.members, see(ref, group.Status.Members[i]))
		if group.Spec.Replicas == nil {
			// Whatever was planned under another policy is over.
			remember(&v.members[i].status, split.Move{})
		}
	}
	if ref, ok := mirrorRef(group); ok {
		v.mirror = new(see(ref, scalebridgev1.GroupMemberStatus{}))
	}
	v.countGoneAsZero()
	return v
}

// countGoneAsZero replaces the counts of the members that have been missing for long enough.
func (v *view) countGoneAsZero() {
	// A group may be applied long before its members. A first total, or a mirror, that was made of
	// their absence would scale them to nothing when they come.
	observesAny := v.group.Spec.Policy == scalebridgev1.GroupPolicyObserve && slices.ContainsFunc(v.members, workload.counted)
	settled := observesAny || v.group.Spec.Replicas != nil
	for i := range v.members {
		member := &v.members[i]
		mayBeYetToCome := !settled && member.status.DesiredReplicas == nil
		// What was stored before a restart has to be confirmed.
		if member.status.MissingSince == nil || member.ReadErr == nil || mayBeYetToCome {
			continue
		}
		if left := goneAfter - time.Since(member.status.MissingSince.Time); left > 0 {
			v.recheck = min(cmp.Or(v.recheck, left), left)
			continue
		}
		member.gone, member.status.DesiredReplicas, member.status.Replicas = true, new(int32(0)), new(int32(0))
	}
}

// workloads returns the members and then the mirror.
func (v view) workloads() []workload {
	if v.mirror == nil {
		return v.members
	}
	return append(slices.Clip(v.members), *v.mirror)
}

// reachable reports whether the latest read succeeded.
func (w workload) reachable() bool { return w.Scale != nil && w.ReadErr == nil }

// counted reports whether the workload's count can be built on: it has just been read, or it is
// the last known one of a stale workload. A stored count that is about to be read again is neither.
func (w workload) counted() bool {
	return w.status.DesiredReplicas != nil && (w.reachable() || w.status.Stale)
}

func memberRefs(group *scalebridgev1.ScaleGroup) []members.Ref {
	refs := make([]members.Ref, len(group.Spec.Members))
	for i, member := range group.Spec.Members {
		refs[i] = members.NewRef(member.Cluster, group.Namespace, member.TargetRef)
	}
	return refs
}

func mirrorRef(group *scalebridgev1.ScaleGroup) (members.Ref, bool) {
	if group.Spec.MirrorTo == nil {
		return members.Ref{}, false
	}
	return members.NewRef(group.Spec.MirrorTo.Cluster, group.Namespace, *group.Spec.MirrorTo), true
}

// refsOf returns the members and then the mirror.
func refsOf(group *scalebridgev1.ScaleGroup) []members.Ref {
	if mirror, ok := mirrorRef(group); ok {
		return append(memberRefs(group), mirror)
	}
	return memberRefs(group)
}

// writtenRefs returns the workloads that a group writes to.
func writtenRefs(group *scalebridgev1.ScaleGroup) []members.Ref {
	if group.Spec.Policy != scalebridgev1.GroupPolicyObserve {
		return memberRefs(group)
	}
	return refsOf(group)[len(group.Spec.Members):]
}
