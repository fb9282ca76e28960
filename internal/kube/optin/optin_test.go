package optin

import (
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

func TestOnlyAKnownValueOptsInAndOnlyDisabledOptsOut(t *testing.T) {
	for _, c := range []struct {
		label       string
		annotations []string
		want        string
	}{
		{"enabled", []string{""}, "enabled"},
		{"observe", []string{"", "enabled"}, "observe"},
		{"true", []string{""}, ""},
		{"", []string{"enabled"}, ""},
		{"enabled", []string{"", "disabled"}, ""},
		{"enabled", []string{"Disabled"}, "enabled"},
		{"enabled", nil, ""},
	} {
		store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		if err := store.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{Guard.Key: c.label}}}); err != nil {
			t.Fatal(err)
		}
		var hpas []*autoscalingv2.HorizontalPodAutoscaler
		for _, value := range c.annotations {
			hpas = append(hpas, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Annotations: map[string]string{Guard.Key: value}}})
		}
		if got := Guard.ForScaled(corelisters.NewNamespaceLister(store), hpas); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
