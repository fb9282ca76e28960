package scalegroup

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// listedFaults is how many a condition spells out.
const listedFaults = 10

// decision is what to do about one view.
type decision struct {
	writes     map[members.Ref]write
	conditions []metav1.Condition
}

type write struct {
	over     members.Scale
	replicas int32
}

// trouble is the cause of a condition that is True when something is wrong. The zero value is none.
type trouble struct{ reason, message string }

func (t trouble) as(conditionType string) metav1.Condition {
	if t.reason == "" {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: "AsExpected"}
	}
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: t.reason, Message: t.message}
}

// decide writes nothing unless the count of every member is known and the group is clear of conflict.
// It notes its plan in the statuses of the view's members.
func decide(v view, conflict conflict) decision {
	d := decideWrites(v, conflict)
	d.conditions = slices.Insert(d.conditions, 0, degradation(v).as(scalebridgev1.ConditionDegraded))
	return d
}

func decideWrites(v view, conflict conflict) decision {
	d := decision{writes: map[members.Ref]write{}}
	if conflict.undecided {
		return d
	}
	d.conditions = append(d.conditions, conflict.as(scalebridgev1.ConditionConflict))

	var unsatisfiable trouble
	switch {
	case conflict.reason != "":
	case slices.ContainsFunc(v.members, func(w workload) bool { return !w.counted() }):
		return d
	case v.mirror != nil:
		d.mirror(v)
	case v.group.Spec.Replicas != nil:
		unsatisfiable = d.split(v)
	}
	d.conditions = append(d.conditions, unsatisfiable.as(scalebridgev1.ConditionUnsatisfiable))
	return d
}

func (d *decision) set(w workload, replicas int32) {
	if w.reachable() && w.Scale.Desired != replicas {
		d.writes[w.ref] = write{over: *w.Scale, replicas: replicas}
	}
}

func (d *decision) mirror(v view) {
	var sum int64
	for _, member := range v.members {
		sum += int64(*member.status.DesiredReplicas)
	}
	if sum <= math.MaxInt32 {
		d.set(*v.mirror, int32(sum))
	}
}

func degradation(v view) trouble {
	var reason string
	var faults []string
	note := func(w workload, unreadable string) {
		if fault := w.fault(); fault != "" {
			faults = append(faults, fault)
			if !w.status.Stale {
				unreadable = "WriteFailed"
			}
			reason = cmp.Or(reason, unreadable)
		}
	}
	for _, member := range v.members {
		if member.gone {
			note(member, "MemberGone")
		} else {
			note(member, "MemberStale")
		}
	}
	if v.mirror != nil {
		note(*v.mirror, "MirrorUnreadable")
	}
	for _, member := range v.members {
		if shortage := v.shortage(member.status); shortage != "" {
			reason, faults = cmp.Or(reason, "MemberShort"), append(faults, shortage)
		}
	}
	if more := len(faults) - listedFaults; more > 0 {
		faults = append(faults[:listedFaults], fmt.Sprintf("and %d more", more))
	}
	return trouble{reason, strings.Join(faults, "\n")}
}

// fault says why a workload cannot be read or written. It is empty if nothing is wrong.
func (w workload) fault() string {
	role := "the mirror"
	if w.status.Name != "" {
		role = fmt.Sprintf("member %q", w.status.Name)
	}
	switch {
	case w.gone:
		return role + " counts as 0: " + w.status.Message
	case w.status.Stale:
		return role + ": " + w.status.Message
	case w.WriteErr != nil:
		return fmt.Sprintf("%s: %s %v", role, w.ref, w.WriteErr)
	}
	return ""
}
