package scalegroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// conflict is why a group must not write. Of two groups only the younger ever has one, so a new
// group cannot disturb one that works.
type conflict struct {
	trouble
	// undecided means that it is too early to tell.
	undecided bool
}

func findConflict(v view, neighbours []*scalebridgev1.ScaleGroup, identities members.Identities) conflict {
	identify := func(ref members.Ref) members.Identity {
		id, _ := identities.Of(ref)
		return id
	}
	var older []*scalebridgev1.ScaleGroup
	if len(writtenRefs(v.group)) > 0 {
		older = slices.DeleteFunc(neighbours, func(other *scalebridgev1.ScaleGroup) bool { return byAge(other, v.group) >= 0 })
		slices.SortFunc(older, byAge)
	}
	if found := cmp.Or(repeated(v, identify), claimed(v.group, older, identify), cycle(v.group, older, identify)); found.reason != "" {
		return conflict{trouble: found}
	}

	all := v.workloads()
	// A ScaleTarget can answer before the cache knows what is behind it.
	unresolved := slices.ContainsFunc(all, func(w workload) bool {
		_, resolved := identities.Of(w.ref)
		return w.reachable() && !resolved
	})
	// A conflict that was found by UID cannot be ruled out before all have been tried again.
	untried := meta.IsStatusConditionTrue(v.group.Status.Conditions, scalebridgev1.ConditionConflict) &&
		slices.ContainsFunc(all, func(w workload) bool { return w.Scale == nil && w.ReadErr == nil })
	return conflict{undecided: unresolved || untried}
}

// byAge puts the older group first.
func byAge(a, b *scalebridgev1.ScaleGroup) int {
	revisionA, revisionB := a.Status.CreatedAfter, b.Status.CreatedAfter
	return cmp.Or(cmp.Compare(len(revisionA), len(revisionB)), strings.Compare(revisionA, revisionB), strings.Compare(a.Name, b.Name))
}

// repeated finds a workload that the group has twice. Admission cannot see one behind a ScaleTarget
// that is created later, nor one in a cluster that is registered under two names.
func repeated(v view, identify func(members.Ref) members.Identity) trouble {
	byIdentity, byUID := map[members.Identity]string{}, map[types.UID]string{}
	for i, w := range v.workloads() {
		id, uid := identify(w.ref), types.UID("")
		if w.Scale != nil {
			uid = w.Scale.UID
		}
		switch first := cmp.Or(byIdentity[id], byUID[uid]); {
		case first != "" && i == len(v.members):
			return trouble{"MirrorCycle", fmt.Sprintf("the mirror is the same workload as member %q, so the sum would feed itself; mirror to another", first)}
		case first != "":
			return trouble{scalebridgev1.ReasonDuplicateMember, fmt.Sprintf("members %q and %q are the same workload; remove one of the two", first, w.status.Name)}
		}
		byIdentity[id] = w.status.Name
		if uid != "" {
			byUID[uid] = w.status.Name
		}
	}
	return trouble{}
}

// claimed finds a workload that an older group writes too. Groups that only read one do not compete.
func claimed(group *scalebridgev1.ScaleGroup, older []*scalebridgev1.ScaleGroup, identify func(members.Ref) members.Identity) trouble {
	written := map[members.Identity]members.Ref{}
	for _, ref := range writtenRefs(group) {
		written[identify(ref)] = ref
	}
	for _, other := range older {
		for _, theirs := range writtenRefs(other) {
			if ours, shared := written[identify(theirs)]; shared {
				return trouble{"SharedWorkload", fmt.Sprintf(
					"the older ScaleGroup %q also writes %s, so this group writes nothing; remove the workload from one of the two", other.Name, ours)}
			}
		}
	}
	return trouble{}
}

// cycle finds a chain of older groups' mirrors that carries this group's sum back into one of its
// members, and would make it grow without end.
func cycle(group *scalebridgev1.ScaleGroup, older []*scalebridgev1.ScaleGroup, identify func(members.Ref) members.Identity) trouble {
	mirror, ok := mirrorRef(group)
	if !ok {
		return trouble{}
	}
	// feeds holds, for each count, the groups that add it into a mirror.
	feeds := map[members.Identity][]*scalebridgev1.ScaleGroup{}
	for _, other := range append(slices.Clone(older), group) {
		if other.Spec.MirrorTo != nil {
			for _, ref := range memberRefs(other) {
				id := identify(ref)
				feeds[id] = append(feeds[id], other)
			}
		}
	}
	type hop struct {
		mirror members.Ref
		of     string
	}
	for reached := []hop{{mirror, group.Name}}; len(reached) > 0; reached = reached[1:] {
		id := identify(reached[0].mirror)
		for _, next := range feeds[id] {
			if next == group {
				return trouble{"MirrorCycle", fmt.Sprintf(
					"the mirror feeds back into the member %s through the older ScaleGroup %q, so it is not written; remove one of the mirrors", reached[0].mirror, reached[0].of)}
			}
			onward, _ := mirrorRef(next)
			reached = append(reached, hop{onward, next.Name})
		}
		delete(feeds, id)
	}
	return trouble{}
}
