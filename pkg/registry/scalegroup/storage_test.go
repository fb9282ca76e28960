package scalegroup_test

import (
	"context"
	"net/http"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage"

	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/scalegroup"
	rt "scalebridge.dev/scalebridge/test/registrytest"
)

type group = scalebridge.ScaleGroup

// newRegistry has a host with the Widgets a and b, of 2 and 3 replicas.
func newRegistry(t *testing.T) (*rt.Host, rt.Resource) {
	t.Helper()
	s := rt.NewServer(t)
	s.Host.SetWidget("a", 2)
	s.Host.SetWidget("b", 3)
	clusters, err := members.NewClusters(members.Config{Host: s.Host.Config, Loopback: s.Host.Config})
	rt.Must(t, err)
	resources, err := scalegroup.NewStorage(scalegroup.Config{Typer: s.Scheme, Options: s, Reader: s.Reader, Scale: s.Scale, Access: s.Access, Clusters: clusters})
	rt.Must(t, err)
	return s.Host, rt.Serve(t, resources, "scalegroups")
}

func groupOf(widgets ...string) *group {
	g := &group{ObjectMeta: metav1.ObjectMeta{Namespace: rt.Namespace, Name: rt.Name}}
	g.Spec.Policy = scalebridge.GroupPolicyWeighted
	for _, name := range widgets {
		g.Spec.Members = append(g.Spec.Members, scalebridge.GroupMember{Name: name, TargetRef: rt.Widget(name), Weight: new(int32(1))})
	}
	return g
}

func TestAGroupHasItsScaleFromCreationAndLosesNoRacingWrite(t *testing.T) {
	_, r := newRegistry(t)
	rt.Must(t, r.Create(rt.As(t, rt.Author), groupOf("a", "b")))
	if scale := rt.Get[*autoscaling.Scale](t, r.Scale); scale.Replicas != 5 || scale.StatusReplicas != 5 || scale.Selector != "app in (a,b)" {
		t.Errorf("got %+v, want the members' sum and both their selectors", scale)
	}
	rt.Increment(t, r.Scale, 8)
	if row := r.Row(t); row["Desired"] != int64(13) || row["Current"] != int64(5) || row["Status"] != "Ready" {
		t.Errorf("8 increments of 5 gave the row %v", row)
	}
}

// lagging is a storage whose watch cache has stopped at one version.
type lagging struct {
	storage.Interface
	cached *group
}

func (s lagging) Get(ctx context.Context, key string, options storage.GetOptions, into runtime.Object) error {
	if options.ResourceVersion != "0" {
		return s.Interface.Get(ctx, key, options, into)
	}
	s.cached.DeepCopyInto(into.(*group))
	return nil
}

func TestAWriteIsJudgedOnTheLiveGroupWhileTheCacheLags(t *testing.T) {
	_, r := newRegistry(t)
	ctx, sent := rt.As(t, rt.Author), groupOf("a", "b")
	sent.Spec.MaxReplicas = new(int32(6))
	rt.Must(t, r.Create(ctx, sent))
	store := &r.Store.(*registry.Store).Storage
	store.Storage = lagging{store.Storage, rt.Get[*group](t, r.Store)}
	rt.Must(t, rt.Patch(ctx, r.Store, func(g *group) { g.Spec.MinReplicas, g.Spec.MaxReplicas = new(int32(4)), nil }))

	// By the cache, 9 is too many, 5 changes nothing, and 3 is allowed.
	rt.Must(t, rt.PutScale(ctx, r.Scale, 9, ""))
	rt.Must(t, rt.PutScale(ctx, r.Scale, 5, ""))
	rt.Refused(t, rt.PutScale(ctx, r.Scale, 3, ""), http.StatusUnprocessableEntity, "spec.minReplicas")
	rt.Mention(t, rt.History(rt.Get[*group](t, r.Store).Status.History), "9>5", "5>9")
}

func TestNoMemberIsReadForAnAuthorWithoutRights(t *testing.T) {
	host, r := newRegistry(t)
	host.Mux.HandleFunc("GET /apis/example.com/v1/namespaces/shop/widgets/private/scale", func(http.ResponseWriter, *http.Request) {
		t.Error("the member was read")
	})
	rt.Refused(t, r.Create(rt.As(t, rt.Stranger), groupOf("private")), http.StatusForbidden, `"private"`)
}

func TestAMemberThatWasNeverReadIsNoZero(t *testing.T) {
	_, r := newRegistry(t)
	var warnings rt.Warnings
	ctx := warnings.Of(rt.As(t, rt.Author))
	rt.Must(t, r.Create(ctx, groupOf("a", "missing")))
	rt.Mention(t, warnings, "no Scale yet")
	rt.Refused(t, rt.PutScale(ctx, r.Scale, 4, ""), http.StatusServiceUnavailable, `member "missing"`)
	if row := r.Row(t); row["Desired"] != "<unknown>" || row["Stale"] != "missing" || row["Status"] != "NotReady" {
		t.Errorf("got the row %v", row)
	}
}

func TestWhatIsKnownFollowsTheWorkloadThroughAnEdit(t *testing.T) {
	host, r := newRegistry(t)
	ctx := rt.As(t, rt.Author)
	rt.Must(t, r.Create(ctx, groupOf("a", "b")))
	host.DeleteWidget("a")
	rt.Must(t, rt.Patch(ctx, r.Store, func(g *group) {
		g.Spec.Members[0].Name = "renamed"
		slices.Reverse(g.Spec.Members)
	}))
	if member := rt.Get[*group](t, r.Store).Status.Members[1]; member.Name != "renamed" || member.DesiredReplicas == nil || *member.DesiredReplicas != 2 {
		t.Errorf("got %+v, want the count of Widget a under its new name", member)
	}
}

func TestAnObservingGroupKeepsNoTotalToImposeLater(t *testing.T) {
	_, r := newRegistry(t)
	var warnings rt.Warnings
	ctx, sent := warnings.Of(rt.As(t, rt.Author)), groupOf("a", "b")
	sent.Spec.Policy, sent.Spec.Replicas = scalebridge.GroupPolicyObserve, new(int32(40))
	rt.Must(t, r.Create(ctx, sent))
	rt.Mention(t, warnings, "spec.replicas is not stored")
	rt.Refused(t, rt.PutScale(ctx, r.Scale, 6, ""), http.StatusMethodNotAllowed, "Observe")

	rt.Must(t, rt.Patch(rt.As(t, rt.Controller), r.Status, func(g *group) { g.Status.Members[1].DesiredReplicas = new(int32(7)) }))
	rt.Must(t, rt.Patch(ctx, r.Store, func(g *group) { g.Spec.Policy = scalebridge.GroupPolicyWeighted }))
	rt.Mention(t, rt.History(rt.Get[*group](t, r.Store).Status.History), "member:b 5>9 External")
	if got := rt.Get[*autoscaling.Scale](t, r.Scale).Replicas; got != 9 {
		t.Errorf("the total is %d, want 9, the sum when the policy changed", got)
	}
}
