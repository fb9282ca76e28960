package scalegroup

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

type group = scalebridge.ScaleGroup

func count(n int32) *int32 { return &n }

func twoMembers() *group {
	return &group{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "uid", Generation: 1, ResourceVersion: "7"},
		Spec:       scalebridge.ScaleGroupSpec{Policy: scalebridge.GroupPolicyWeighted, Members: []scalebridge.GroupMember{{Name: "a"}, {Name: "b"}}},
		Status: scalebridge.ScaleGroupStatus{Members: []scalebridge.GroupMemberStatus{
			{Name: "a", DesiredReplicas: count(4), Replicas: count(4), Selector: "app=a"},
			{Name: "b", DesiredReplicas: count(3), Replicas: count(2), Selector: "app=b"},
		}},
	}
}

func TestTheScaleIsTheTruthOr503(t *testing.T) {
	unrelated := func(g *group) { g.Status.Members[1].Selector = "tier=front" }
	for _, tc := range []struct {
		name, want string
		edit       func(*group)
	}{
		{"no total", "7/6 app in (a,b)", func(*group) {}},
		{"no total, and a bound", "5/6 app in (a,b)", func(g *group) { g.Spec.MaxReplicas = count(5) }},
		{"a total of 0", "0/6 app in (a,b)", func(g *group) { g.Spec.Replicas = count(0) }},
		{"a stale member", "7/6 app in (a,b)", func(g *group) { g.Status.Members[0].Stale = true }},
		{"a surge that the sum hides", "7/7 app in (a,b) surging", func(g *group) { g.Status.Members[0].Replicas = count(5) }},
		{"a remote member", "7/6 app=a", func(g *group) { g.Spec.Members[1].Cluster = "east" }},
		{"only remote members", "7/6 scalebridge.dev/scale-group=uid", func(g *group) { g.Spec.Members[0].Cluster, g.Spec.Members[1].Cluster = "east", "west" }},
		{"a given selector", "7/6 x=y", func(g *group) {
			unrelated(g)
			g.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"x": "y"}}
		}},
		{"only observed", "7/6 scalebridge.dev/scale-group=uid", func(g *group) { unrelated(g); g.Spec.Policy = scalebridge.GroupPolicyObserve }},
		{"unrelated selectors", "503 set spec.selector", unrelated},
		{"a member without a selector", `503 member "b" reports no valid selector`, func(g *group) { g.Status.Members[1].Selector = "" }},
		{"a member never seen", `503 member "b" is not known yet: why`, func(g *group) {
			g.Spec.Replicas, g.Status.Members[1] = count(9), scalebridge.GroupMemberStatus{Name: "b", Message: "why"}
		}},
		{"an overflow", "503 add up to 2147483650", func(g *group) { g.Status.Members[0].DesiredReplicas = count(math.MaxInt32) }},
	} {
		g := twoMembers()
		tc.edit(g)
		summarize(g)
		state, err := stateOf(t.Context(), g)
		if cause, ok := strings.CutPrefix(tc.want, "503 "); ok {
			if !apierrors.IsServiceUnavailable(err) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %v, want %s", tc.name, err, tc.want)
			}
			continue
		}
		got := fmt.Sprintf("%d/%d %v", state.Replicas, state.StatusReplicas, state.Selector)
		if state.Rollout.Surging {
			got += " surging"
		}
		if got != tc.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", tc.name, got, err, tc.want)
		}
	}
}

func TestTheTotalIsAdoptedOnlyOnceTheLastMemberIsRead(t *testing.T) {
	old := twoMembers()
	old.Status.Members[1] = scalebridge.GroupMemberStatus{Name: "b"}
	summarize(old)
	if old.Spec.Replicas != nil {
		t.Fatalf("adopted %d from one of two members", *old.Spec.Replicas)
	}
	sent := twoMembers()
	statusStrategy{}.PrepareForUpdate(request.WithUser(t.Context(), &user.DefaultInfo{Name: user.APIServerUser}), sent, old)
	if !cmp.Equal(sent.Spec.Replicas, count(7)) || sent.Generation != 2 || len(sent.Status.History) > 0 {
		t.Errorf("got %+v, want a total of 7 in generation 2, and no history", sent)
	}
}

func TestOthersCanWriteOnlyConditionsOfTheirOwn(t *testing.T) {
	old := twoMembers()
	summarize(old)
	theirs := metav1.Condition{Type: "example.com/Audited", Status: metav1.ConditionTrue}
	sent := old.DeepCopy()
	sent.Status.Members[0].DesiredReplicas = count(0)
	sent.Status.CreatedAfter, sent.Status.Access = "1", []scalebridge.AccessGrant{{Resource: "*"}}
	sent.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionFalse}, theirs}
	want := old.DeepCopy()
	want.Status.Conditions = append(want.Status.Conditions, theirs)

	statusStrategy{}.PrepareForUpdate(request.WithUser(t.Context(), &user.DefaultInfo{Name: "admin"}), sent, old)
	if diff := cmp.Diff(want, sent); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
