package scalegroup

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/scalegroup/split"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// shortAfter is how long pods may take to start before their group is Degraded.
const shortAfter = 30 * time.Second

// split takes the next step towards the members' shares, and says why they miss the total, if they do.
func (d *decision) split(v view) trouble {
	spec := &v.group.Spec
	total := *spec.Replicas
	group := split.Group{Policy: split.Weighted, OverflowAfter: ptr.Deref(spec.OverflowAfter, metav1.Duration{}).Duration, Now: v.now}
	if spec.Policy == scalebridgev1.GroupPolicyPriority {
		group.Policy = split.Priority
	}
	// Validation has refused what cannot be scaled.
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(spec.MaxUnavailable, &intstr.IntOrString{}), int(total), false)
	group.MaxUnavailable = int32(min(unavailable, int(total))) //nolint:gosec // It is at most an int32.

	takers := make([]split.Member, len(v.members))
	pinned := ""
	var stale, live int64
	for i, member := range spec.Members {
		pool := poolOf(member, v.members[i], total)
		if takers[i], group.Pools = pool.Member, append(group.Pools, pool); pool.Pinned {
			pinned, stale = ", with stale members at their last known counts", stale+int64(pool.Min)
		} else {
			live += int64(pool.Count)
		}
	}
	group.Total = split.BesideStale(total, stale, live)
	for i, move := range split.Plan(group) {
		d.set(v.members[i], move.Count)
		remember(&v.members[i].status, move)
	}

	lowest, highest := split.Range(takers)
	switch stuck := slices.IndexFunc(group.Pools, func(p split.Pool) bool { return p.Stuck }); {
	case int64(total) < lowest:
		return trouble{"BelowMinimums", fmt.Sprintf("the total is %d, but the members' minReplicas need %d%s", total, lowest, pinned)}
	case int64(total) > highest:
		return trouble{"AboveMaximums", fmt.Sprintf("the total is %d, but the members' maxReplicas allow only %d%s", total, highest, pinned)}
	case group.Total > total && int64(group.Total) <= highest:
		return trouble{"BelowMinimums", fmt.Sprintf("the total is %d, but stale members account for all of it, so one more replica stays in a member that can be read", total)}
	case stuck >= 0:
		return trouble{"WriteFailed", v.members[stuck].fault()}
	}
	return trouble{}
}

func poolOf(member scalebridgev1.GroupMember, w workload, total int32) split.Pool {
	status := w.status
	pool := split.Pool{
		Member: split.Member{
			Name: member.Name, Weight: ptr.Deref(member.Weight, 1),
			Min: ptr.Deref(member.MinReplicas, 0), Max: ptr.Deref(member.MaxReplicas, split.Unbounded),
		},
		Count: *status.DesiredReplicas, Ready: status.ReadyReplicas, Stuck: w.WriteErr != nil, Pinned: status.Stale,
		Memory: split.Memory{
			Share: status.Share, Waiting: status.WaitingReplicas, Held: status.HeldReplicas, Capacity: status.Capacity,
			ShortSince: ptr.Deref(status.ShortSince, metav1.Time{}).Time, ShortOf: status.ShortOf,
		},
	}
	if total > 0 {
		pool.Min = max(pool.Min, ptr.Deref(member.MinActiveReplicas, 0))
	}
	if pool.Pinned {
		pool.Waiting = min(pool.Waiting, pool.Count)
		pool.Min, pool.Max, pool.Ready = pool.Count-pool.Waiting, pool.Count-pool.Waiting, nil
	}
	if w.gone {
		pool.Memory = split.Memory{Share: status.Share}
	}
	return pool
}

func remember(status *scalebridgev1.GroupMemberStatus, move split.Move) {
	status.Share, status.Capacity, status.ShortOf, status.ShortSince = move.Share, move.Capacity, move.ShortOf, nil
	status.WaitingReplicas, status.HeldReplicas, status.OverflowedReplicas = move.Waiting, move.Held, move.Overflowed
	if !move.ShortSince.IsZero() {
		// It is stored in whole seconds, and must not come out early.
		status.ShortSince = new(metav1.NewTime(move.ShortSince.Add(time.Second - 1).Truncate(time.Second)))
	}
}

// shortage says that a member has failed to make its replicas ready. It is empty if it has not.
func (v view) shortage(status scalebridgev1.GroupMemberStatus) string {
	switch {
	case status.Stale || status.ReadyReplicas == nil:
	case status.Capacity != nil:
		return fmt.Sprintf("member %q has made only %d ready, so %d have gone to the others; look at its pods' Events and at quotas", status.Name, *status.Capacity, status.OverflowedReplicas)
	case status.ShortSince != nil && v.now.Sub(status.ShortSince.Time) >= shortAfter:
		message := fmt.Sprintf("member %q has had fewer than %d ready since %s; look at its pods' Events and at quotas", status.Name, status.ShortOf, status.ShortSince.UTC().Format(time.RFC3339))
		if v.group.Spec.OverflowAfter == nil {
			message += ", or set spec.overflowAfter to give its replicas to the others"
		}
		return message
	}
	return ""
}

// nextDeadline returns how soon time alone changes the view or what is decided about it, or 0.
func (v view) nextDeadline() time.Duration {
	next := v.recheck
	for _, member := range v.members {
		if since := member.status.ShortSince; since != nil {
			for _, timeout := range []time.Duration{shortAfter, ptr.Deref(v.group.Spec.OverflowAfter, metav1.Duration{}).Duration} {
				if left := since.Add(timeout).Sub(v.now); left > 0 {
					next = min(cmp.Or(next, left), left)
				}
			}
		}
	}
	return next
}
