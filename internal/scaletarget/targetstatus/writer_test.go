package targetstatus_test

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"

	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	rt "scalebridge.dev/scalebridge/test/registrytest"
)

type fixture struct {
	rt.Resource
	targetstatus.Writer
	// created is the first version of the ScaleTarget.
	created *scalebridgev1.ScaleTarget
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	s := rt.NewServer(t)
	r := s.ScaleTargets(t)
	rt.Must(t, r.Create(rt.As(t, rt.Author), rt.ScaleTarget("a")))
	f := fixture{r, targetstatus.NewWriter(r.Store.(*registry.Store)), &scalebridgev1.ScaleTarget{}}
	rt.Must(t, s.Scheme.Convert(rt.Get[*scalebridge.ScaleTarget](t, r.Store), f.created, nil))
	return f
}

func (f fixture) status(t *testing.T) scalebridge.ScaleTargetStatus {
	t.Helper()
	return rt.Get[*scalebridge.ScaleTarget](t, f.Store).Status
}

func write(from, to int32) targetstatus.Write {
	return targetstatus.Write{
		Source: scalebridgev1.CountSource{UID: "first", Field: "/scale"},
		Change: &scalebridgev1.ScaleChange{User: "hpa", From: from, To: to, Reason: scalebridgev1.ScaleReasonRequested},
	}
}

func TestEveryWriteIsRecordedEvenIfItsAuthorHasGone(t *testing.T) {
	f := newFixture(t)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	var all sync.WaitGroup
	for i := range int32(4) {
		all.Go(func() {
			if err := f.Record(gone, f.created, write(i, i+1)); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if status := f.status(t); len(status.History) != 4 || *status.LastWrittenReplicas != status.History[0].To {
		t.Errorf("got the history %q, want 4 entries, of which the newest is remembered", rt.History(status.History))
	}
}

func TestAnOldConclusionNeverOverwritesAWrite(t *testing.T) {
	f := newFixture(t)
	rt.Must(t, f.Record(t.Context(), f.created, write(2, 3)))
	rt.Refused(t, f.Replace(t.Context(), f.created), http.StatusConflict, "status has changed")

	revert := write(0, 2)
	revert.Change.Reason = scalebridgev1.ScaleReasonReverted
	rt.Must(t, f.Record(t.Context(), f.created, revert))
	if got := *f.status(t).LastWrittenReplicas; got != 3 {
		t.Errorf("a revert that was recorded late left %d to be put back, want 3", got)
	}
}

func TestAnErasedChangeIsRecordedOnlyForTheSameCount(t *testing.T) {
	f := newFixture(t)
	same, other := write(0, 4), write(1, 5)
	same.Overwritten, other.Overwritten, other.Source.UID = "gitops", "gitops", "second"
	for _, w := range []targetstatus.Write{write(2, 3), same, other} {
		rt.Must(t, f.Record(t.Context(), f.created, w))
	}
	want := []string{"hpa 1>5 Requested", "hpa 0>4 Requested", "gitops 3>0 External", "hpa 2>3 Requested"}
	if diff := cmp.Diff(want, rt.History(f.status(t).History)); diff != "" {
		t.Errorf("history (-want +got):\n%s", diff)
	}
}

func TestASuccessorInheritsNoRecord(t *testing.T) {
	f, ctx := newFixture(t), rt.As(t, rt.Author)
	_, _, err := f.Store.Delete(ctx, rt.Name, rest.ValidateAllObjectFunc, &metav1.DeleteOptions{})
	rt.Must(t, err)
	rt.Must(t, f.Create(ctx, rt.ScaleTarget("b")))
	rt.Refused(t, f.Record(ctx, f.created, write(2, 3)), http.StatusConflict, "UID")
	rt.Mention(t, rt.History(f.status(t).History))
}
