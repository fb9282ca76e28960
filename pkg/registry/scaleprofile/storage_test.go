package scaleprofile_test

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/scaleprofile"
	rt "scalebridge.dev/scalebridge/test/registrytest"
)

type profile = scalebridge.ScaleProfile

func TestOnlyAMappingThatCompilesIsStored(t *testing.T) {
	s := rt.NewServer(t)
	storage, err := scaleprofile.NewStorage(s.Scheme, s)
	rt.Must(t, err)
	r, ctx := rt.Serve(t, storage, "scaleprofiles"), request.WithNamespace(t.Context(), metav1.NamespaceNone)
	withPath := func(path string) *profile {
		return &profile{ObjectMeta: metav1.ObjectMeta{Name: rt.Name}, Spec: scalebridge.ScaleProfileSpec{
			Group: "example.com", Kind: "Widget", Mapping: scalebridge.Mapping{ReplicasPath: path},
		}}
	}
	expect := func(generation int64, count string) {
		t.Helper()
		if got, row := rt.Get[*profile](t, r.Store).Generation, r.Row(t); got != generation || row["Count"] != count {
			t.Errorf("got generation %d and the row %v, want %d and the count %s", got, row, generation, count)
		}
	}
	rt.Refused(t, r.Create(ctx, withPath(".status.size")), http.StatusUnprocessableEntity, "spec.mapping.replicasPath")
	rt.Must(t, r.Create(ctx, withPath(".spec.size")))
	rt.Refused(t, rt.Patch(ctx, r.Store, func(p *profile) { p.Spec.Mapping.Selector = "self." }), http.StatusUnprocessableEntity, "spec.mapping.selector")
	rt.Must(t, rt.Patch(ctx, r.Store, func(p *profile) { p.Labels = map[string]string{"team": "a"} }))
	expect(1, ".spec.size")
	rt.Must(t, rt.Patch(ctx, r.Store, func(p *profile) { p.Spec.Mapping = scalebridge.Mapping{ReplicasExpression: "self.status.size"} }))
	expect(2, "<read-only>")
}
