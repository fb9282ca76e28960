package autoscalers_test

import (
	"slices"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
)

func TestAnHPAIsFoundByItsPresentTargetInAnyVersionOrAlias(t *testing.T) {
	hpas := informers.NewSharedInformerFactory(nil, 0).Autoscaling().V2().HorizontalPodAutoscalers()
	index, err := autoscalers.NewIndex(hpas, map[string]string{"alias.example.com": "example.com"})
	if err != nil {
		t.Fatal(err)
	}
	put := func(namespace, name, apiVersion, kind, target string) {
		t.Helper()
		if err := hpas.Informer().GetStore().Update(&autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: apiVersion, Kind: kind, Name: target}},
		}); err != nil {
			t.Fatal(err)
		}
	}
	put("shop", "plain", "example.com/v1", "Widget", "web")
	put("shop", "old-version", "example.com/v1beta1", "Widget", "web")
	put("shop", "alias", "alias.example.com/v1", "Widget", "web")
	put("bank", "other-namespace", "example.com/v1", "Widget", "web")
	put("shop", "other-group", "example.org/v1", "Widget", "web")
	put("shop", "other-kind", "example.com/v1", "Gadget", "web")
	put("shop", "malformed", "example.com/v1/x", "Widget", "web")
	put("shop", "moved", "example.com/v1", "Widget", "web")
	put("shop", "moved", "example.com/v1", "Widget", "api")

	var got []string
	for _, hpa := range index.For(autoscalers.Target{GroupKind: schema.GroupKind{Group: "example.com", Kind: "Widget"}, ObjectName: cache.NewObjectName("shop", "web")}) {
		got = append(got, hpa.Name)
	}
	if want := []string{"alias", "old-version", "plain"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
