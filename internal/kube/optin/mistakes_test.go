package optin_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/kube/optin"
)

func TestAValueThatMeansNothingIsReported(t *testing.T) {
	for value, want := range map[string]struct{ asLabel, asExemption bool }{
		"enabled": {false, true}, "observe": {false, true}, "disabled": {false, false},
		"Enabled": {true, true}, "Disabled": {true, true}, "false": {true, true}, "retire": {true, true}, "": {true, true},
	} {
		values := map[string]string{optin.KeepCount.Key: value}
		isReported := func(object metav1.Object) (reported bool) {
			optin.WarnOfMistakes(func(_ schema.GroupVersionKind, about metav1.Object, _, _ string) {
				reported = about.GetNamespace() == "shop"
			}, schema.GroupVersionKind{}, object)
			return reported
		}
		if got := isReported(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: values}}); got != want.asLabel {
			t.Errorf("the label %q: reported is %t", value, got)
		}
		if got := isReported(&metav1.ObjectMeta{Namespace: "shop", Annotations: values}); got != want.asExemption {
			t.Errorf("the annotation %q: reported is %t", value, got)
		}
	}
}
