package serving

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnlyANewerReadyRevisionOfTheSameConfigurationSupersedes(t *testing.T) {
	of := func(configuration, generation string, conditions any) *Revision {
		u := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": conditions}}}
		u.SetLabels(map[string]string{ConfigurationLabel: configuration, generationLabel: generation})
		return NewRevision(u)
	}
	ready := []any{"junk", map[string]any{"type": "Active", "status": "False"}, map[string]any{"type": "Ready", "status": "True"}}
	for name, test := range map[string]struct {
		old, other *Revision
		want       bool
	}{
		"newer":            {of("web", "9", nil), of("web", "10", ready), true},
		"older":            {of("web", "10", nil), of("web", "9", ready), false},
		"itself":           {of("web", "9", ready), of("web", "9", ready), false},
		"not ready":        {of("web", "9", nil), of("web", "10", ready[:2]), false},
		"junk conditions":  {of("web", "9", nil), of("web", "10", "junk"), false},
		"another's":        {of("web", "9", nil), of("api", "10", ready), false},
		"no configuration": {of("", "9", nil), of("", "10", ready), false},
		"no generation":    {of("web", "", nil), of("web", "10", ready), false},
	} {
		if got := test.other.Supersedes(test.old); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAWindowThatKnativeWouldRefuseIsNone(t *testing.T) {
	for text, want := range map[string]time.Duration{"6s": 6 * time.Second, "1h": time.Hour, "": 0, "60": 0, "-1s": 0, "2562047h": 0} {
		if got := ParseWindow(text); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
