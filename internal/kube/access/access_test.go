package access

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

func TestAGrantCoversNoMoreThanWasChecked(t *testing.T) {
	widgets, gadgets := schema.GroupResource{Group: "example.com", Resource: "widgets"}, schema.GroupResource{Group: "example.com", Resource: "gadgets"}
	wholeGroup := schema.GroupResource{Group: "example.com", Resource: AnyResource}
	readOnly := ToScale(widgets, "a")
	readOnly.Verbs = []string{"get"}
	for name, test := range map[string]struct {
		grant, need scalebridge.AccessGrant
		want        bool
	}{
		"the same":                             {ToScale(widgets, "a"), ToScale(widgets, "a"), true},
		"fewer verbs":                          {ToScale(widgets, "a"), readOnly, true},
		"more verbs":                           {readOnly, ToScale(widgets, "a"), false},
		"another object":                       {ToScale(widgets, "a"), ToScale(widgets, "b"), false},
		"another resource":                     {ToScale(widgets, "a"), ToScale(gadgets, "a"), false},
		"the object behind a Scale":            {ToScale(widgets, "a"), ToTarget(widgets, "a", true), false},
		"a kind that arrives":                  {ToTarget(wholeGroup, "a", true), ToTarget(widgets, "a", true), true},
		"the object behind its Scale":          {ToScale(wholeGroup, "a"), ToTarget(widgets, "a", true), false},
		"a kind that arrives in another group": {ToScale(wholeGroup, "a"), ToScale(schema.GroupResource{Group: "example.org", Resource: "widgets"}, "a"), false},
	} {
		if got := Covers([]scalebridge.AccessGrant{test.grant}, test.need); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

func TestTheControlPlaneRenewsNoGrant(t *testing.T) {
	for name, want := range map[string]bool{
		"alice":                            true,
		"system:serviceaccount:argocd:app": true,
		"system:serviceaccount:kube-system:generic-garbage-collector": false,
		"system:kube-controller-manager":                              false,
	} {
		if got := MayRenew(request.WithUser(t.Context(), &user.DefaultInfo{Name: name})); got != want {
			t.Errorf("%s: got %t, want %t", name, got, want)
		}
	}
}
