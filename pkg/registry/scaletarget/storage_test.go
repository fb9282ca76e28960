package scaletarget_test

import (
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	rt "scalebridge.dev/scalebridge/test/registrytest"
)

type target = scalebridge.ScaleTarget

// withTarget passes the Scale of a Widget with 2 replicas through.
func withTarget(t *testing.T) (*rt.Host, rt.Resource) {
	t.Helper()
	s := rt.NewServer(t)
	s.Host.SetWidget("a", 2)
	r := s.ScaleTargets(t)
	rt.Must(t, r.Create(rt.As(t, rt.Author), rt.ScaleTarget("a")))
	return s.Host, r
}

func TestATargetMustBeNamespacedAndWithinItsAuthorsRights(t *testing.T) {
	r := rt.NewServer(t).ScaleTargets(t)
	rt.Refused(t, r.Create(rt.As(t, rt.Stranger), rt.ScaleTarget("a")), http.StatusForbidden, `widgets.example.com/scale "a"`)
	sent := rt.ScaleTarget("a")
	sent.Spec.TargetRef.Kind = "Gadget"
	rt.Refused(t, r.Create(rt.As(t, rt.Stranger), sent), http.StatusForbidden, "once the kind is installed")
	sent = rt.ScaleTarget("a")
	sent.Spec.TargetRef.Kind = "Zone"
	rt.Refused(t, r.Create(rt.As(t, rt.Author), sent), http.StatusUnprocessableEntity, "cluster-scoped")
}

func TestWithoutRightsToTheTargetOneCanLabelAndScaleButNotChangeTheSpec(t *testing.T) {
	host, r := withTarget(t)
	ctx, before := rt.As(t, rt.Stranger), rt.Get[*target](t, r.Store)
	rt.Refused(t, rt.Patch(ctx, r.Store, func(st *target) { st.Spec.MaxReplicas = new(int32(9)) }), http.StatusForbidden, rt.Stranger)
	rt.Must(t, rt.Patch(ctx, r.Store, func(st *target) { st.Labels, st.Status.Access = map[string]string{"team": "a"}, nil }))
	rt.Must(t, rt.Patch(ctx, r.Status, func(st *target) { st.Status.LastWrittenReplicas = new(int32(50)) }))
	rt.Must(t, rt.Patch(rt.As(t, rt.Controller), r.Status, func(st *target) { st.Status.Access = nil }))
	if diff := cmp.Diff(before.Status, rt.Get[*target](t, r.Store).Status); diff != "" {
		t.Errorf("the status has changed (-before +after):\n%s", diff)
	}
	rt.Must(t, rt.PutScale(ctx, r.Scale, 3, ""))
	if got := host.Replicas("a"); got != 3 {
		t.Errorf("the Widget has %d replicas, want 3", got)
	}
}

func TestTheOneProfileThatFitsIsChosenOnceAndKept(t *testing.T) {
	s := rt.NewServer(t)
	s.Host.AddProfile("widget", "Widget")
	s.Host.AddProfile("gadget", "Gadget")
	r, ctx := s.ScaleTargets(t), rt.As(t, rt.Author)
	rt.Must(t, r.Create(ctx, rt.ScaleTarget("a")))
	s.Host.AddProfile("rival", "Widget")
	rt.Must(t, rt.Patch(ctx, r.Store, func(st *target) { st.Spec.Profile = "" }))
	rt.Refused(t, rt.Patch(ctx, r.Store, func(st *target) { st.Spec.Profile = "gadget" }), http.StatusUnprocessableEntity, "describes Gadget")
	if got := rt.Get[*target](t, r.Store); got.Spec.Profile != "widget" || got.Generation != 1 {
		t.Errorf("got the profile %q at generation %d, want widget at 1", got.Spec.Profile, got.Generation)
	}

	second := rt.ScaleTarget("b")
	second.Name = "second"
	var warnings rt.Warnings
	rt.Must(t, r.Create(warnings.Of(ctx), second))
	rt.Mention(t, warnings, "several fit")
}

func TestTheTargetIsTheOnlySourceOfTheCount(t *testing.T) {
	host, r := withTarget(t)
	ctx := rt.As(t, rt.Author)
	read := rt.Get[*autoscaling.Scale](t, r.Scale)
	host.SetWidget("a", 2)
	rt.Must(t, rt.PutScale(ctx, r.Scale, 9, read.ResourceVersion, metav1.DryRunAll))
	rt.Must(t, rt.PutScale(ctx, r.Scale, 3, read.ResourceVersion))

	read = rt.Get[*autoscaling.Scale](t, r.Scale)
	host.SetWidget("a", 7)
	rt.Refused(t, rt.PutScale(ctx, r.Scale, 4, read.ResourceVersion), http.StatusConflict, "count has changed")
	rt.Must(t, rt.PutScale(ctx, r.Scale, 4, ""))
	if diff := cmp.Diff([]string{"author 7>4 Requested", "editor 3>7 External", "author 2>3 Requested"}, rt.History(rt.Get[*target](t, r.Store).Status.History)); diff != "" {
		t.Errorf("history (-want +got):\n%s", diff)
	}

	read = rt.Get[*autoscaling.Scale](t, r.Scale)
	host.DeleteWidget("a")
	_, err := r.Scale.Get(ctx, rt.Name, &metav1.GetOptions{})
	rt.Refused(t, err, http.StatusServiceUnavailable, "does not exist")
	host.SetWidget("a", 4)
	rt.Refused(t, rt.PutScale(ctx, r.Scale, 5, read.ResourceVersion), http.StatusConflict, "")
}

func TestRacingWritersReachTheTargetAndTheHistoryInOrder(t *testing.T) {
	host, r := withTarget(t)
	rt.Increment(t, r.Scale, 8)
	status := rt.Get[*target](t, r.Store).Status
	if host.Replicas("a") != 10 || *status.LastWrittenReplicas != 10 || len(status.History) != 8 {
		t.Fatalf("8 increments of 2 gave %d, and the history %q", host.Replicas("a"), rt.History(status.History))
	}
	for i, entry := range status.History {
		if entry.To != int32(10-i) {
			t.Fatalf("the history is out of order: %q", rt.History(status.History))
		}
	}
}

func TestInABurstAWriteWaitsForItsRecordOnlyIfSomethingRestsOnIt(t *testing.T) {
	for name, test := range map[string]struct {
		policy  scalebridge.ExternalChangePolicy
		member  string
		follows bool
	}{
		"nothing does":    {scalebridge.ExternalChangesAccept, "another", true},
		"a revert":        {scalebridge.ExternalChangesRevert, "another", false},
		"a group's total": {scalebridge.ExternalChangesAccept, rt.Name, false},
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx, sent := rt.NewServer(t), rt.As(t, rt.Author), rt.ScaleTarget("a")
			s.Host.SetWidget("a", 1)
			r := s.ScaleTargets(t)
			sent.Spec.ExternalChanges = test.policy
			rt.Must(t, r.Create(ctx, sent))
			rt.Must(t, s.Informers.Scalebridge().V1().ScaleGroups().Informer().GetStore().Add(&scalebridgev1.ScaleGroup{
				ObjectMeta: metav1.ObjectMeta{Namespace: rt.Namespace, Name: "sum"},
				Spec:       scalebridgev1.ScaleGroupSpec{Members: []scalebridgev1.GroupMember{{TargetRef: scalebridgev1.TargetReference{Kind: "ScaleTarget", Name: test.member}}}},
			}))
			const last = 100
			followed := false
			for count := int32(2); count <= last; count++ {
				rt.Must(t, rt.PutScale(ctx, r.Scale, count, ""))
				if got := rt.Get[*autoscaling.Scale](t, r.Scale).Replicas; got != count {
					t.Fatalf("after a write of %d the Scale has %d", count, got)
				}
				followed = followed || *rt.Get[*target](t, r.Store).Status.DesiredReplicas != count
			}
			r.Backlog.Close()
			if history := rt.Get[*target](t, r.Store).Status.History; followed != test.follows || history[0].To != last || history[9].From != last-10 {
				t.Errorf("a record followed its answer: %t, want %t; the history is %q", followed, test.follows, rt.History(history))
			}
		})
	}
}

func TestTheTableShowsNoCountThatCannotBeRead(t *testing.T) {
	_, r := withTarget(t)
	rt.Must(t, rt.Patch(rt.As(t, rt.Controller), r.Status, func(st *target) {
		st.Status.DesiredReplicas = new(int32(2))
		st.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionFalse, Reason: "TargetNotFound", LastTransitionTime: metav1.Now()}}
	}))
	if row := r.Row(t); row["Target"] != "Widget/a" || row["Desired"] != "<unknown>" || row["Reason"] != "TargetNotFound" {
		t.Errorf("got the row %v, want an unknown count and the reason", row)
	}
}
