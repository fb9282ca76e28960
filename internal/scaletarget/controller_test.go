package scaletarget

import (
	"context"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	rt "scalebridge.dev/scalebridge/test/registrytest"
)

type fixture struct {
	*rt.Server
	rt.Resource
	t          *testing.T
	controller *Controller
}

// newFixture has a ScaleTarget through which the Widget a has been scaled from 2 to 5.
func newFixture(t *testing.T, external scalebridge.ExternalChangePolicy) fixture {
	t.Helper()
	t.Parallel()
	s := rt.NewServer(t)
	s.Host.SetWidget("a", 2)
	r, target := s.ScaleTargets(t), rt.ScaleTarget("a")
	target.Spec.ExternalChanges = external
	rt.Must(t, r.Create(rt.As(t, rt.Author), target))
	rt.Must(t, rt.PutScale(rt.As(t, rt.Author), r.Scale, 5, ""))
	controller, err := New(Config{
		Status: targetstatus.NewWriter(r.Store.(*registry.Store)), Backlog: r.Backlog, ScaleTargets: s.Informers.Scalebridge().V1().ScaleTargets(),
		ScaleGroups: s.Informers.Scalebridge().V1().ScaleGroups(), HPAs: s.HostInformers.Autoscaling().V2().HorizontalPodAutoscalers(), Autoscalers: s.Autoscalers,
		Targets: s.Targets, Pods: s.Pods, Events: s.Scale.Pipeline.Events,
	})
	rt.Must(t, err)
	return fixture{s, r, t, controller}
}

func (f fixture) stored() *scalebridge.ScaleTarget {
	return rt.Get[*scalebridge.ScaleTarget](f.t, f.Store)
}

// inform brings the controller's cache up to date.
func (f fixture) inform() {
	target := &scalebridgev1.ScaleTarget{}
	rt.Must(f.t, f.Scheme.Convert(f.stored(), target, nil))
	rt.Must(f.t, f.Informers.Scalebridge().V1().ScaleTargets().Informer().GetStore().Update(target))
}

func (f fixture) sync() error {
	return f.controller.sync(f.t.Context(), cache.NewObjectName(rt.Namespace, rt.Name))
}

// settle syncs until the status agrees with the Widget and a further sync writes nothing.
func (f fixture) settle() scalebridge.ScaleTargetStatus {
	f.t.Helper()
	rt.Must(f.t, wait.PollUntilContextTimeout(f.t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		before := f.stored()
		f.inform()
		err := f.sync()
		agrees := before.Status.Replicas == nil || *before.Status.DesiredReplicas == f.Host.Replicas("a")
		return agrees && f.stored().ResourceVersion == before.ResourceVersion, err
	}))
	return f.stored().Status
}

func TestAnExternalChangeIsRecordedOnceAndLeftAlone(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesAccept)
	f.settle()
	f.Host.SetWidget("a", 0)
	rt.Mention(t, rt.History(f.settle().History), "editor 5>0 External", "author 2>5 Requested")
	rt.Mention(t, f.Events(), "from 5 to 0, which stops an HPA")
}

func TestARevertKeepsToTheBoundsAsTheyAreNow(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	rt.Must(t, rt.Patch(rt.As(t, rt.Author), f.Store, func(st *scalebridge.ScaleTarget) { st.Spec.MaxReplicas = new(int32(4)) }))
	if status := f.settle(); f.Host.Replicas("a") != 5 || !meta.IsStatusConditionTrue(status.Conditions, scalebridge.ConditionOutOfBounds) {
		t.Errorf("a tighter bound left the count %d and %v, want 5 and OutOfBounds", f.Host.Replicas("a"), status.Conditions)
	}
	f.Host.SetWidget("a", 0)
	status := f.settle()
	rt.Mention(t, rt.History(status.History), "0>4 Reverted", "editor 5>0 External", "2>5")
	if f.Host.Replicas("a") != 4 || meta.IsStatusConditionTrue(status.Conditions, scalebridge.ConditionOutOfBounds) {
		t.Errorf("the revert left the count %d and %v, want 4, within the bounds", f.Host.Replicas("a"), status.Conditions)
	}
}

func TestATargetThatIsCreatedAgainStartsAnew(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	f.Host.DeleteWidget("a")
	status := f.settle()
	if ready := meta.FindStatusCondition(status.Conditions, scalebridge.ConditionReady); ready.Reason != "TargetNotFound" || status.Replicas != nil || *status.DesiredReplicas != 5 {
		t.Errorf("without a target the status is %+v, want TargetNotFound and the last count", status)
	}
	f.Host.SetWidget("a", 1)
	status = f.settle()
	rt.Mention(t, rt.History(status.History), "2>5")
	if f.Host.Replicas("a") != 1 || !meta.IsStatusConditionTrue(status.Conditions, scalebridge.ConditionReady) {
		t.Errorf("the new target has the count %d and %v, want its own count and Ready", f.Host.Replicas("a"), status.Conditions)
	}
}

func TestAWriteThroughTheScaleIsNotUndoneByAControllerThatLags(t *testing.T) {
	f := newFixture(t, scalebridge.ExternalChangesRevert)
	f.settle()
	rt.Must(t, rt.PutScale(rt.As(t, rt.Author), f.Resource.Scale, 8, ""))
	_ = f.sync() // It may conflict: its cache still has the count 5.
	rt.Mention(t, rt.History(f.settle().History), "author 5>8 Requested", "2>5")
	rt.Mention(t, f.Events())
}
