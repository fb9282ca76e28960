package keepcount

import (
	"slices"
	"testing"

	"scalebridge.dev/scalebridge/internal/kube/webhook"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestWhichWritesAreKept(t *testing.T) {
	const flux, person = "flux/Apply: replicas", "kubectl-edit/Update: replicas"
	front := func(policy scalebridgev1.ExternalChangePolicy) func(*fixture) {
		return func(f *fixture) { f.front(t, policy) }
	}
	for name, c := range map[string]struct {
		given           func(*fixture)
		live, asked     int32
		writer, user    string
		onScale, isKept bool
	}{
		"an apply":                        {live: 6, asked: 2, writer: flux, isKept: true},
		"Helm 3":                          {live: 6, asked: 2, writer: "helm/Update: replicas", isKept: true},
		"a 0 that the schema filled in":   {live: 6, writer: "flux/Apply: paused", isKept: true},
		"a 0 that was written":            {live: 6, writer: flux},
		"a stopped workload":              {asked: 2, writer: flux},
		"the same count":                  {live: 6, asked: 6, writer: flux},
		"a person":                        {live: 6, asked: 2, writer: person},
		"the server":                      {live: 6, asked: 2, writer: flux, user: "server"},
		"the Scale":                       {live: 6, asked: 2, writer: flux, onScale: true},
		"no label":                        {live: 6, asked: 2, writer: flux, given: func(f *fixture) { f.namespace.Labels = nil }},
		"no HPA":                          {live: 6, asked: 2, writer: flux, given: func(f *fixture) { must(t, f.hpas.Delete(f.hpa)) }},
		"an HPA of another kind":          {live: 6, asked: 2, writer: flux, given: func(f *fixture) { f.hpa.Spec.ScaleTargetRef.Kind = "StatefulSet" }},
		"an exempt HPA":                   {live: 6, asked: 2, writer: flux, given: func(f *fixture) { f.hpa.Annotations = map[string]string{scalebridgev1.KeepCountLabel: "disabled"} }},
		"an apply behind a ScaleTarget":   {live: 6, asked: 2, writer: flux, given: front(""), isKept: true},
		"a person behind a ScaleTarget":   {live: 6, asked: 2, writer: person, given: front("")},
		"a person's 0 under Revert":       {live: 6, writer: person, given: front(scalebridgev1.ExternalChangesRevert), isKept: true},
		"the Scale under Revert":          {live: 6, asked: 2, writer: person, onScale: true, given: front(scalebridgev1.ExternalChangesRevert), isKept: true},
		"Revert of a 0 that nobody chose": {asked: 2, writer: flux, given: front(scalebridgev1.ExternalChangesRevert)},
	} {
		f := newFixture(t)
		if c.given != nil {
			c.given(f)
		}
		old, next, subresource := web(int64(c.live), "hpa/Update: replicas"), web(int64(c.asked), c.writer), ""
		if c.onScale {
			old.SetKind("Scale")
			next.SetKind("Scale")
			subresource = "scale"
		}
		request := update(t, old, next)
		request.SubResource, request.UserInfo.Username = subresource, c.user
		got := f.Admit(t.Context(), request)
		kept := slices.ContainsFunc(got.Patch, func(o webhook.Operation) bool { return o.Path == "/spec/replicas" && o.Value == c.live })
		if kept != c.isKept || kept != (len(got.Warnings) == 1) || !kept && len(got.Patch) > 0 {
			t.Errorf("%s: got %+v, want kept to be %t", name, got, c.isKept)
		}
	}
}
