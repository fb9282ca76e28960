package validation

import (
	"fmt"
	"math"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

func groupMembers(n int) []scalebridge.GroupMember {
	members := make([]scalebridge.GroupMember, n)
	for i := range members {
		name := fmt.Sprint("m", i)
		members[i] = scalebridge.GroupMember{Name: name, TargetRef: scalebridge.TargetReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name}}
	}
	return members
}

func TestABadScaleGroupIsRefusedForExactlyItsBadField(t *testing.T) {
	type spec = scalebridge.ScaleGroupSpec
	count := func(n int32) *int32 { return &n }
	ref := func(apiVersion, kind, name string) func(*spec) {
		return func(s *spec) {
			s.Members[1].TargetRef = scalebridge.TargetReference{APIVersion: apiVersion, Kind: kind, Name: name}
		}
	}
	mirror := func(apiVersion, kind, name string) func(*spec) {
		return func(s *spec) {
			s.Policy, s.MirrorTo = scalebridge.GroupPolicyObserve, &scalebridge.TargetReference{APIVersion: apiVersion, Kind: kind, Name: name}
		}
	}
	noWeights := func(s *spec) { s.Members[0].Weight, s.Members[1].Weight = count(0), count(0) }
	for _, tc := range []struct {
		name, field string
		edit        func(*spec)
	}{
		{"100 members", "", func(s *spec) { s.Members = groupMembers(100) }},
		{"one name in two clusters", "", func(s *spec) { s.Members[1].Cluster, s.Members[1].TargetRef = "east", s.Members[0].TargetRef }},
		{"a ScaleTarget", "", ref("scalebridge.dev/v1", "ScaleTarget", "t")},
		{"a ReplicationController", "", ref("v1", "ReplicationController", "rc")},
		{"a mirror named like a remote member", "", func(s *spec) { s.Members[0].Cluster = "east"; mirror("apps/v1", "Deployment", "m0")(s) }},
		{"no weights where none are used", "", func(s *spec) { noWeights(s); s.Policy = scalebridge.GroupPolicyPriority }},

		{"no members", "spec.members", func(s *spec) { s.Members = nil }},
		{"101 members", "spec.members", func(s *spec) { s.Members = groupMembers(101) }},
		{"an unknown policy", "spec.policy", func(s *spec) { s.Policy = "weighted" }},
		{"a negative total", "spec.replicas", func(s *spec) { s.Replicas = count(-1) }},
		{"an empty selector", "spec.selector", func(s *spec) { s.Selector = &metav1.LabelSelector{} }},
		{"one name twice", "spec.members[1].name", func(s *spec) { s.Members[1].Name = "m0" }},
		{"no name", "spec.members[1].name", func(s *spec) { s.Members[1].Name = "" }},
		{"one workload in two versions", "spec.members[1].targetRef", ref("apps/v1beta2", "Deployment", "m0")},
		{"a path as a cluster", "spec.members[1].cluster", func(s *spec) { s.Members[1].Cluster = "../east" }},
		{"a path as a name", "spec.members[1].targetRef.name", ref("apps/v1", "Deployment", "a/b")},
		{"a path as a version", "spec.members[1].targetRef.apiVersion", ref("../v1", "Deployment", "a")},
		{"a group without a version", "spec.members[1].targetRef.apiVersion", ref("apps/", "Deployment", "a")},
		{"a core kind", "spec.members[1].targetRef.kind", ref("v1", "Secret", "a")},
		{"a group as a member", "spec.members[1].targetRef.kind", ref("scalebridge.dev/v1", "ScaleGroup", "g")},
		{"a negative weight", "spec.members[1].weight", func(s *spec) { s.Members[1].Weight = count(-1) }},
		{"weights that are all zero", "spec.members[0].weight", noWeights},
		{"a member's crossed bounds", "spec.members[1].minReplicas", func(s *spec) { s.Members[1].MinReplicas, s.Members[1].MaxReplicas = count(3), count(2) }},
		{"the group's crossed bounds", "spec.minReplicas", func(s *spec) { s.MinReplicas, s.MaxReplicas = count(3), count(2) }},
		{"minimums above the group's maximum", "spec.maxReplicas", func(s *spec) {
			s.Members[0].MinReplicas, s.Members[1].MinReplicas, s.MaxReplicas = count(2), count(2), count(3)
		}},
		{"maximums below the group's minimum", "spec.minReplicas", func(s *spec) {
			s.Members[0].MaxReplicas, s.Members[1].MaxReplicas, s.MinReplicas = count(2), count(2), count(5)
		}},
		{"minimums above any total", "spec.members", func(s *spec) { s.Members[0].MinReplicas, s.Members[1].MinReplicas = count(math.MaxInt32), count(1) }},
		{"a mirror that is a member", "spec.mirrorTo", mirror("apps/v1", "Deployment", "m1")},
		{"a group as a mirror", "spec.mirrorTo.kind", mirror("scalebridge.dev/v1", "ScaleGroup", "g")},
		{"a mirror outside Observe", "spec.mirrorTo", func(s *spec) { mirror("apps/v1", "Deployment", "total")(s); s.Policy = scalebridge.GroupPolicyWeighted }},
	} {
		group := &scalebridge.ScaleGroup{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
			Spec:       spec{Policy: scalebridge.GroupPolicyWeighted, Members: groupMembers(2)},
		}
		tc.edit(&group.Spec)
		errs := ValidateScaleGroup(group)
		fields := ""
		for _, err := range errs {
			fields += err.Field
		}
		if fields != tc.field {
			t.Errorf("%s: got %v, want an error for %q alone", tc.name, errs, tc.field)
		}
	}
}
