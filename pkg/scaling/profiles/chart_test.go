package profiles

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// resourceAnnotation gives the plural of a profile's kind, which RBAC needs and the profile does not.
const resourceAnnotation = "scalebridge.dev/resource"

var update = flag.Bool("update", false, "rewrite the chart's rules for the built-in profiles")

func TestTheChartGrantsWhatTheProfilesNeedAndNoMore(t *testing.T) {
	const file = "../../../artifacts/chart/built-in-targets.yaml"
	const marker = "# The rest is derived from the built-in profiles by `make profile-rules`.\n"
	all, err := BuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	access := map[string]string{}
	for _, profile := range all {
		resource := profile.Annotations[resourceAnnotation]
		if resource == "" {
			t.Fatalf("%s lacks the annotation %s", profile.Name, resourceAnnotation)
		}
		if name := resource + "." + profile.Spec.Group; profile.Spec.Mapping.ReplicasPath != "" {
			access[name] = "Patch"
		} else if access[name] == "" {
			access[name] = "Read"
		}
	}
	var rules []string
	for name, level := range access {
		rules = append(rules, fmt.Sprintf("%s: %s\n", name, level))
	}
	slices.Sort(rules)

	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(string(content), marker)
	want := head + marker + strings.Join(rules, "")
	if *update {
		if err := os.WriteFile(file, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(content)); diff != "" {
		t.Errorf("run `make profile-rules` (-want +got):\n%s", diff)
	}
}

func TestEachBuiltInProfileIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/profiles.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range compileBuiltIn(t) {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/profiles.md has no row for %s", name)
		}
	}
}
