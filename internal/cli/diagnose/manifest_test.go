package diagnose

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func annotated(key, value string) func(*Facts) {
	return func(f *Facts) { f.Workload.SetLabels(nil); f.Workload.SetAnnotations(map[string]string{key: value}) }
}

func TestWhatIsKeptTodayAndResetOnceTheServerIsGoneIsListed(t *testing.T) {
	const kept = scalebridgev1.KeptCountsAnnotation
	for name, tc := range map[string]struct {
		change func(*Facts)
		want   string
	}{
		"kubectl's copy":        {func(*Facts) {}, "has 4 replicas, and its manifest has 2"},
		"with the server down":  {func(f *Facts) { f.Cluster.Webhooks.Outage = "why" }, "its manifest has 2"},
		"kapp's copy":           {annotated("kapp.k14s.io/original", `{"spec":{"replicas":3}}`), "its manifest has 3"},
		"a kept write":          {annotated(kept, `{".spec.replicas":{"manager":"helm","asked":2,"kept":4,"until":"HPAGoes"}}`), "helm asked for 2"},
		"a 1 from Helm 3":       {annotated(kept, `{".spec.replicas":{"manager":"helm","asked":1,"kept":4}}`), "no record"},
		"no trace":              {annotated("other", ""), "no record"},
		"a dropped count":       {annotated(kept, `{".spec.replicas":{"manager":"helm","dropped":true,"kept":4}}`), ""},
		"a manifest with none":  {annotated(corev1.LastAppliedConfigAnnotation, `{"spec":{}}`), ""},
		"not kept today either": {func(f *Facts) { f.Namespace.Labels[scalebridgev1.KeepCountLabel] = "observe" }, ""},
	} {
		facts := labelled()
		tc.change(facts)
		if got := ResetOnceGone(facts); !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: want %q, got %q", name, tc.want, got)
		}
	}
}

func TestEachProtectionIsShownByItself(t *testing.T) {
	facts := labelled()
	delete(facts.Namespace.Labels, scalebridgev1.GuardLabel)
	var got string
	for _, p := range Expose(facts).Protections {
		got += fmt.Sprintf("%s %s (%s); ", p.Name, shown(p.Works), p.Reason)
	}
	if want := "guard false (no label); keep-count true (label); "; !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
