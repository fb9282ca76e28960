package scalegroup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
)

type observations map[string]members.Observation

var (
	errDown     = errors.New("down")
	errNotFound = apierrors.NewNotFound(schema.GroupResource{Resource: "checked"}, "b")
)

// reference makes a name that starts with "st-" a ScaleTarget, and any other a Deployment.
func reference(name string) scalebridgev1.TargetReference {
	if strings.HasPrefix(name, "st-") {
		return scalebridgev1.TargetReference{APIVersion: "scalebridge.dev/v1", Kind: "ScaleTarget", Name: name}
	}
	return scalebridgev1.TargetReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name}
}

// groupOf reads "a b" as a Weighted group with a total of 10, "a b >" as one that observes, and
// "a b > m" as one with a mirror. The stored count of each member is 2.
func groupOf(age int, text string) *scalebridgev1.ScaleGroup {
	group := &scalebridgev1.ScaleGroup{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: text}}
	group.Status.CreatedAfter = fmt.Sprint(age)
	names, mirror, observes := strings.Cut(text, ">")
	group.Spec.Policy, group.Spec.Replicas = scalebridgev1.GroupPolicyWeighted, new(int32(10))
	if observes {
		group.Spec.Policy, group.Spec.Replicas = scalebridgev1.GroupPolicyObserve, nil
	}
	if mirror != "" {
		group.Spec.MirrorTo = new(reference(strings.TrimSpace(mirror)))
	}
	for name := range strings.FieldsSeq(names) {
		group.Spec.Members = append(group.Spec.Members, scalebridgev1.GroupMember{Name: name, TargetRef: reference(name)})
		group.Status.Members = append(group.Status.Members, scalebridgev1.GroupMemberStatus{Name: name, DesiredReplicas: new(int32(2)), Replicas: new(int32(2))})
	}
	for _, ref := range refsOf(group) {
		group.Status.Access = append(group.Status.Access, scalebridgev1.AccessGrant{Resource: "checked", Subresource: "scale", Name: ref.Name, Verbs: []string{"get", "update"}})
	}
	return group
}

func at(replicas int32) members.Observation {
	return members.Observation{Scale: &members.Scale{Resource: schema.GroupVersionResource{Resource: "checked"}, Desired: replicas, Replicas: replicas}}
}

// outcome spells a decision as its writes and the reasons of its true conditions. A workload that
// seen does not mention has just been read at 1.
func outcome(t *testing.T, group *scalebridgev1.ScaleGroup, seen observations, neighbours ...*scalebridgev1.ScaleGroup) string {
	t.Helper()
	targets := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for name, component := range map[string]string{"st-a": "", "st-a-gpu": "gpu", "st-a-gpu-too": "gpu", "st-a-cpu": "cpu"} {
		target := &scalebridgev1.ScaleTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		target.Spec.TargetRef, target.Spec.Component = reference("a"), component
		if component != "" {
			target.Spec.Mapping = &scalebridgev1.Mapping{ReplicasPath: `.spec.pools[?(@.name=="$(component)")].replicas`}
		}
		if err := targets.Add(target); err != nil {
			t.Fatal(err)
		}
	}
	identities := members.Identities{Targets: listers.NewScaleTargetLister(targets), MappingOf: func(target *scalebridgev1.ScaleTarget) scalebridgev1.Mapping {
		return ptr.Deref(target.Spec.Mapping, scalebridgev1.Mapping{})
	}}

	v := newView(group, func(ref members.Ref) members.Observation {
		if observation, ok := seen[ref.Name]; ok {
			return observation
		}
		return at(1)
	})
	d := decide(v, findConflict(v, append(neighbours, group), identities))
	var words []string
	for ref, w := range d.writes {
		words = append(words, fmt.Sprintf("%s=%d", ref.Name, w.replicas))
	}
	slices.Sort(words)
	for _, condition := range d.conditions {
		if condition.Status == metav1.ConditionTrue {
			words = append(words, condition.Type+":"+condition.Reason)
		}
	}
	return strings.Join(words, " ")
}

func TestWritesRestOnlyOnCountsThatWereRead(t *testing.T) {
	with := func(o members.Observation, edit func(*members.Observation)) members.Observation { edit(&o); return o }
	lost := func(o *members.Observation) { o.ReadErr = errDown }
	deleted := func(o *members.Observation) { o.ReadErr = errNotFound }
	longMissing := func(g *scalebridgev1.ScaleGroup) {
		last := &g.Status.Members[len(g.Status.Members)-1]
		last.Stale, last.MissingSince = true, new(metav1.NewTime(time.Now().Add(-goneAfter)))
	}
	neverThere := func(g *scalebridgev1.ScaleGroup) {
		g.Status.Members[len(g.Status.Members)-1] = scalebridgev1.GroupMemberStatus{Name: "b"}
		longMissing(g)
	}
	refusing := func(o *members.Observation) { o.WriteErr = errDown }
	sameUID := func(o *members.Observation) { o.Scale.UID = types.UID("same") }
	unchecked := func(o *members.Observation) { o.Scale.Resource.Resource = "other" }
	wasStale := func(g *scalebridgev1.ScaleGroup) { g.Status.Members[1].Stale = true }
	neverSeen := func(g *scalebridgev1.ScaleGroup) { g.Status.Members[1] = scalebridgev1.GroupMemberStatus{Name: "b"} }
	for _, tc := range []struct {
		name, group string
		edit        func(*scalebridgev1.ScaleGroup)
		seen        observations
		want        string
	}{
		{"converged", "a b", nil, observations{"a": at(5), "b": at(5)}, ""},
		{"increases first", "a b", nil, observations{"a": at(9)}, "b=5"},
		{"then decreases", "a b", nil, observations{"a": at(9), "b": at(5)}, "a=5"},
		{"a refused increase", "a b", nil, observations{"a": at(9), "b": with(at(1), refusing)}, "b=5 Degraded:WriteFailed Unsatisfiable:WriteFailed"},
		{"a stale member", "a b", nil, observations{"b": with(at(3), lost)}, "a=7 Degraded:MemberStale"},
		{"a stale member above the total", "a b", nil, observations{"b": with(at(12), lost)}, "Degraded:MemberStale Unsatisfiable:BelowMinimums"},
		{"a stale member at the total", "a b", nil, observations{"a": at(4), "b": with(at(10), lost)}, "a=1 Degraded:MemberStale Unsatisfiable:BelowMinimums"},
		{"a stale member that had all", "a b", nil, observations{"a": at(0), "b": with(at(10), lost)}, "Degraded:MemberStale"},
		{"a stale member, and waking up", "a b", nil, observations{"a": at(0), "b": with(at(12), lost)}, "a=1 Degraded:MemberStale Unsatisfiable:BelowMinimums"},
		{"a stale member and a total of 0", "a b", func(g *scalebridgev1.ScaleGroup) { *g.Spec.Replicas = 0 }, observations{"b": with(at(3), lost)}, "a=0 Degraded:MemberStale Unsatisfiable:BelowMinimums"},
		{"just deleted", "a b", nil, observations{"b": with(at(3), deleted)}, "a=7 Degraded:MemberStale"},
		{"gone", "a b", longMissing, observations{"b": with(at(3), deleted)}, "a=10 Degraded:MemberGone"},
		{"missing, then unreachable", "a b", longMissing, observations{"b": with(at(3), lost)}, "a=7 Degraded:MemberStale"},
		{"missing before a restart", "a b", longMissing, observations{"b": {}}, "a=8 Degraded:MemberStale"},
		{"gone and back", "a b", longMissing, observations{"a": at(10)}, "b=5"},
		{"never there", "a b", neverThere, observations{"b": {ReadErr: errNotFound}}, "a=10 Degraded:MemberGone"},
		{"a mirror of a member that is gone", "a b > m", longMissing, observations{"a": at(4), "b": with(at(3), deleted)}, "m=4 Degraded:MemberGone"},
		{"a mirror of nothing that was ever there", "b > m", neverThere, observations{"b": {ReadErr: errNotFound}}, "Degraded:MemberStale"},
		{"all stale", "b", nil, observations{"b": with(at(3), lost)}, "Degraded:MemberStale Unsatisfiable:AboveMaximums"},
		{"unreadable since a restart", "a b", nil, observations{"b": {ReadErr: errDown}}, "a=8 Degraded:MemberStale"},
		{"not yet tried since a restart", "a b", nil, observations{"b": {}}, ""},
		{"stale before a restart", "a b", wasStale, observations{"b": {}}, "a=8 Degraded:MemberStale"},
		{"never seen", "a b", neverSeen, observations{"b": {ReadErr: errDown}}, "Degraded:MemberStale"},
		{"no total yet", "a b", func(g *scalebridgev1.ScaleGroup) { g.Spec.Replicas = nil }, nil, ""},
		{"a resource that was not checked", "a b", nil, observations{"b": with(at(1), unchecked)}, "Degraded:MemberStale"},
		{"a ScaleTarget that is not cached yet", "b st-new", nil, nil, ""},
		{"one object under two names", "a b", nil, observations{"a": with(at(1), sameUID), "b": with(at(1), sameUID)}, "Conflict:DuplicateMember"},
		{"a mirror", "a b > m", nil, observations{"a": at(4)}, "m=5"},
		{"a mirror of a stale member", "a b > m", nil, observations{"b": with(at(3), lost)}, "m=4 Degraded:MemberStale"},
		{"a mirror of a member never seen", "a b > m", neverSeen, observations{"b": {ReadErr: errDown}, "m": at(7)}, "Degraded:MemberStale"},
		{"a missing mirror", "a b > m", nil, observations{"m": {ReadErr: errDown}}, "Degraded:MirrorUnreadable"},
		{"a mirror that was not checked", "a b > m", nil, observations{"m": with(at(1), unchecked)}, "Degraded:MirrorUnreadable"},
	} {
		group := groupOf(1, tc.group)
		if tc.edit != nil {
			tc.edit(group)
		}
		if got := outcome(t, group, tc.seen); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestOnlyTheYoungestGroupOfAConflictYields(t *testing.T) {
	for oldestFirst, want := range map[string]string{
		"b c; a b":                      "Conflict:SharedWorkload",
		"a; st-a":                       "Conflict:SharedWorkload",
		"st-a-gpu; st-a-gpu-too":        "Conflict:SharedWorkload",
		"a b; c > a":                    "Conflict:SharedWorkload",
		"a b > m; c > m":                "Conflict:SharedWorkload",
		"a st-a":                        "Conflict:DuplicateMember",
		"b st-a > a":                    "Conflict:MirrorCycle",
		"b x > a; a y > b":              "Conflict:MirrorCycle",
		"c x > a; st-a y > b; b z > c":  "Conflict:MirrorCycle",
		"st-a-gpu; st-a-cpu":            "st-a-cpu=10",
		"a b >; a b":                    "a=5 b=5",
		"a b; a b > m":                  "m=2",
		"a b > m; m c > n; n x y > top": "top=3",
	} {
		var groups []*scalebridgev1.ScaleGroup
		for i, text := range strings.Split(oldestFirst, "; ") {
			groups = append(groups, groupOf(9+i, text))
		}
		for i, group := range groups {
			got := outcome(t, group, nil, slices.Delete(slices.Clone(groups), i, i+1)...)
			if i == len(groups)-1 && got != want {
				t.Errorf("%q: the youngest got %q, want %q", oldestFirst, got, want)
			} else if i < len(groups)-1 && strings.Contains(got, "Conflict") {
				t.Errorf("%q: the older %q got %q", oldestFirst, group.Name, got)
			}
		}
	}
}
