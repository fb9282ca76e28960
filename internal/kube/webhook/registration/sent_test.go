package registration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

func TestAnObjectIsSentOnlyOnceTheConfigurationSaysSo(t *testing.T) {
	plain := labels.Set{corev1.LabelMetadataName: "shop"}
	for name, c := range map[string]struct {
		demands  map[string]*demand
		resource schema.GroupResource
		labels   labels.Set
		want     bool
	}{
		"nothing is demanded":     {nil, deployments, plain, false},
		"the chart's covers it":   {nil, deployments, labelled, true},
		"but not another kind":    {nil, widgets, labelled, false},
		"it is named":             {demandsOf(plain, "web", widgets), widgets, plain, true},
		"another is named":        {demandsOf(plain, "api", widgets), widgets, plain, false},
		"its namespace is":        {demandsOf(plain, EveryName, widgets), widgets, plain, true},
		"but only for other kind": {demandsOf(plain, EveryName, widgets), deployments, plain, false},
	} {
		f := newInForce(withOwn(chart("apps", "deployments"), own, c.demands), c.demands)
		if got := f.sends(own[1], own, c.resource, cache.NewObjectName("shop", "web"), c.labels); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
