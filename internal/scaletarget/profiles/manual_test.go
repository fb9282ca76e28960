package profiles

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var update = flag.Bool("update", false, "rewrite the table of built-in profiles in the manual")

func TestTheManualListsTheBuiltInProfiles(t *testing.T) {
	const file = "../../../docs/profiles.md"
	const header = "| Kind | Profile | Notes | Tested on |\n|---|---|---|---|\n"
	all := builtIn(t)
	slices.SortStableFunc(all, func(a, b scalebridgev1.ScaleProfile) int {
		return cmp.Compare(strings.ToLower(a.Spec.Kind), strings.ToLower(b.Spec.Kind))
	})
	var table strings.Builder
	for _, profile := range all {
		// The manual says above the table that this is the rule.
		testedOn := strings.TrimPrefix(profile.Annotations[testedOnAnnotation], "source and CRD at ")
		fmt.Fprintf(&table, "| %s | [`%s`](../internal/scaletarget/profiles/builtin/%[2]s.yaml) | %s | %s |\n",
			profile.Spec.Kind, profile.Name, strings.Join(notesOn(&profile), ", "), testedOn)
	}

	content, err := os.ReadFile(file)
	must(t, err)
	before, rest, found := strings.Cut(string(content), header)
	if !found {
		t.Fatalf("%s has no table that begins with\n%s", file, header)
	}
	_, after, _ := strings.Cut(rest, "\n\n")
	want := before + header + table.String() + "\n" + after
	if *update {
		must(t, os.WriteFile(file, []byte(want), 0o644))
	} else if diff := gocmp.Diff(want, string(content)); diff != "" {
		t.Errorf("run `make profile-docs` (-want +got):\n%s", diff)
	}
}

func notesOn(profile *scalebridgev1.ScaleProfile) (notes []string) {
	if grantedByDefault[resourceOf(profile)] != "" {
		notes = append(notes, "granted")
	}
	if len(pathsOf(profile)) == 0 {
		notes = append(notes, "read-only")
	}
	if profile.Spec.Mapping.ScaleDown != scalebridgev1.ScaleDownDeny {
		return notes
	}
	var allowed []string
	for _, variant := range profile.Spec.Variants {
		if variant.Mapping.ScaleDown == scalebridgev1.ScaleDownAllow {
			allowed = append(allowed, variant.Components...)
		}
	}
	switch slices.Sort(allowed); {
	case profile.Spec.Mapping.SafeToScaleDown != "":
		return append(notes, "Deny unless safe")
	case len(allowed) > 0:
		return append(notes, "Deny except `"+strings.Join(allowed, "`, `")+"`")
	}
	return append(notes, "Deny")
}

// resourceOf returns the name of a profile's CRD, which is also its key in the chart's value `targets`.
func resourceOf(profile *scalebridgev1.ScaleProfile) string {
	return profile.Annotations[resourceAnnotation] + "." + profile.Spec.Group
}

func mappingsOf(profile *scalebridgev1.ScaleProfile) []scalebridgev1.Mapping {
	all := []scalebridgev1.Mapping{profile.Spec.Mapping}
	for _, variant := range profile.Spec.Variants {
		all = append(all, variant.Mapping)
	}
	return all
}

func pathsOf(profile *scalebridgev1.ScaleProfile) (paths []string) {
	for _, m := range mappingsOf(profile) {
		if m.ReplicasPath != "" {
			paths = append(paths, m.ReplicasPath)
		}
	}
	return paths
}
