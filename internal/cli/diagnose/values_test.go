package diagnose

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestTheFixOfAnUnknownValueIsWhatWasMeant(t *testing.T) {
	const key = scalebridgev1.KeepCountLabel
	for value, want := range map[string]struct{ label, annotation string }{
		"Enabled": {"=enabled", "-"}, "true": {"=enabled", "-"}, "Observing": {"=observe", "-"}, "Disabled": {"-", "=disabled"}, "false": {"-", "=disabled"},
	} {
		facts := steady(4, corev1.ResourceCPU, 80)
		facts.HPA.Annotations = map[string]string{key: value}
		facts.Namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{key: value}}}
		report := Judge(facts)
		if got := report.Findings(); len(got) != 2 || !strings.Contains(got[0].Commands[0], key+want.label+" ") || !strings.Contains(got[1].Commands[0], key+want.annotation+" ") {
			t.Errorf("%s: got %+v, want %+v", value, got, want)
		}
	}
}
