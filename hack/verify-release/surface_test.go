package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// smallRelease has something of each sort.
var smallRelease = map[string]string{
	"cmd/server/main.go": `package main
import ("os"; "github.com/spf13/cobra")
func main() {
	run := func(*cobra.Command, []string) { panic("a command was run") }
	root, save := &cobra.Command{Use: "server", Run: run}, &cobra.Command{Use: "save", Run: run}
	root.CompletionOptions.DisableDefaultCmd = true
	root.Flags().Int("port", 0, "")
	save.Flags().BoolP("all", "A", false, "")
	root.AddCommand(save, &cobra.Command{Use: "load", Run: run})
	if root.Execute() != nil { os.Exit(1) }
}`,
	"pkg/bounds/bounds.go": `package bounds
type Limits struct{ Min, Max int }
func (Limits) Clamp(int) int { return 0 }
func Widest() Limits { return Limits{} }`,
	"pkg/user/user.go": `package user
import "scalebridge.dev/scalebridge/pkg/bounds"
func Use(bounds.Limits) {}`,
	"pkg/spare/spare.go": "package spare",
	"pkg/cli/internal/judge/finding.go": `package judge
type Finding struct{ Code string }
func Judge(kind string) []Finding {
	var late Finding
	late.Code = "Late"
	return []Finding{late, {Code: "NoPods"}, {Code: "Group" + kind}}
}`,
	"pkg/apis/apps/v1/types.go": `package v1
type TypeMeta struct{}
type Config struct { TypeMeta "json:\",inline\""; Members []*Member "json:\"members\"" }
type Member struct { Weight int "json:\"weight,omitempty\""; Next *Member "json:\"next\"" }`,
	"artifacts/chart/values.yaml":        "image: {tag: a}\nport: 1\nresources: {cpu: 1}",
	"artifacts/chart/values.schema.json": `{"properties": {"image": {"properties": {"tag": {}}}, "port": {}, "resources": {}, "mode": {"enum": ["On", "Off"]}}}`,
	fixturesDir + "/v1":                  "stored",
}

// An edit replaces text in a file. Without old it writes the file, or with no new either deletes it.
type edit struct{ file, old, new string }

var moveLimits = []edit{
	{"internal/limits/limits.go", "", "package limits\ntype Range struct{ Min, Max int }\nfunc (Range) Clamp(int) int { return 0 }"},
	{"pkg/bounds/bounds.go", "", `package bounds
import "scalebridge.dev/scalebridge/internal/limits"
type Limits = limits.Range
func Widest() limits.Range { return Limits{} }`},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readEdited(t *testing.T, edits ...edit) *surface {
	t.Helper()
	files := map[string]string{}
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join("../..", name))
		must(t, err)
		files[name] = string(content)
	}
	for name, content := range smallRelease {
		files[name] = content
	}
	for _, e := range edits {
		if e.old == "" {
			files[e.file] = e.new
		} else if files[e.file] = strings.Replace(files[e.file], e.old, e.new, 1); files[e.file] == smallRelease[e.file] {
			t.Fatalf("%s has no %q", e.file, e.old)
		}
	}
	root := t.TempDir()
	for name, content := range files {
		if path := filepath.Join(root, name); content != "" {
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	s, err := read(root, t.TempDir())
	must(t, err)
	return s
}

func TestEveryRemovalIsNamedAndNothingElse(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds programs")
	}
	released := readEdited(t)
	for name, test := range map[string]struct {
		edits []edit
		want  []string
	}{
		"additions, moves and deprecations": {edits: slices.Concat(moveLimits, []edit{
			{"internal/limits/limits.go", "Min, Max", "Min, Max, Step"},
			{"cmd/server/main.go", `root.AddCommand(`, `root.Flags().Int("listen", 0, ""); root.Flags().MarkDeprecated("port", "use --listen"); save.Flags().MarkHidden("all"); root.AddCommand(`},
			{"pkg/cli/internal/judge/finding.go", `{Code: "NoPods"}`, `{Code: noPods}, {Code: "New"}`},
			{"pkg/cli/internal/judge/finding.go", "func Judge", "const noPods = `NoPods`\nfunc Renamed"},
			{"pkg/apis/apps/v1/types.go", "Weight int", "Name string; Weight int"},
			{"artifacts/chart/values.yaml", "{cpu: 1}", "{}\nmode: Auto"},
			{"artifacts/chart/values.schema.json", `"On"`, `"Auto", "On"`},
			{fixturesDir + "/v2", "", "newer"},
		})},
		"removals": {edits: []edit{
			{"pkg/bounds/bounds.go", "func Widest", "func widest"},
			{"pkg/user/user.go", "bounds.Limits", "*bounds.Limits"},
			{"pkg/spare/spare.go", "", ""},
			{"cmd/server/main.go", `"port"`, `"listen"`},
			{"cmd/server/main.go", `"A"`, `""`},
			{"cmd/server/main.go", `"load"`, `"restore"`},
			{"pkg/cli/internal/judge/finding.go", `"NoPods"`, `"Empty"`},
			{"pkg/cli/internal/judge/finding.go", `"Late"`, `"Later"`},
			{"pkg/cli/internal/judge/finding.go", `"Group"`, `"Set"`},
			{"pkg/apis/apps/v1/types.go", "weight,", "share,"},
			{"artifacts/chart/values.yaml", "tag: a", ""},
			{"artifacts/chart/values.schema.json", `"port": {}, `, ""},
			{"artifacts/chart/values.schema.json", `, "Off"`, ""},
			{fixturesDir + "/v1", "stored", "rewritten"},
		}, want: []string{
			"API field apps/v1 Config.members.weight: removed",
			"Go API ./pkg/bounds.Widest: removed",
			"Go API ./pkg/user.Use: changed",
			"Go API package scalebridge.dev/scalebridge/pkg/spare: removed",
			"chart value image.tag in values.yaml: removed",
			"chart value mode=Off: removed",
			"chart value port in values.schema.json: removed",
			"chart value port in values.yaml: removed",
			"command server load: removed",
			"finding code Group*: removed",
			"finding code Late: removed",
			"finding code NoPods: removed",
			"flag --port of server: removed",
			"flag -A of server save: removed",
			"storage fixture " + fixturesDir + "/v1 ",
		}},
		"a move that loses a field and a method": {
			edits: slices.Concat(moveLimits, []edit{{"internal/limits/limits.go", "Min, Max", "Min"}, {"internal/limits/limits.go", "Clamp", "clamp"}}),
			want:  []string{"Go API ./pkg/bounds.Limits.Clamp: removed", "Go API ./pkg/bounds.Limits.Max: removed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := breaks(released, readEdited(t, test.edits...)); !slices.EqualFunc(got, test.want, strings.HasPrefix) {
				t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(test.want, "\n"))
			}
		})
	}
}

func TestAShallowCloneIsToldHowToGetTheRelease(t *testing.T) {
	origin, clone := t.TempDir(), t.TempDir()
	git := func(args ...string) string {
		t.Helper()
		answer, err := output(origin, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		must(t, err)
		return strings.TrimSpace(answer)
	}
	git("init")
	must(t, os.WriteFile(filepath.Join(origin, "file"), []byte("released"), 0o644))
	git("add", "file")
	git("commit", "-m", "Release")
	commit := git("rev-parse", "HEAD")
	git("commit", "--allow-empty", "-m", "Go on")
	git("clone", "--depth=1", "file://"+origin, clone)

	source := t.TempDir()
	if err := extract(clone, commit, source); err == nil || !strings.Contains(err.Error(), "git fetch --unshallow") {
		t.Fatalf("got %v, want the remedy", err)
	}
	git("-C", clone, "fetch", "--unshallow")
	must(t, extract(clone, commit, source))
	if content, err := os.ReadFile(filepath.Join(source, "file")); string(content) != "released" {
		t.Errorf("extracted %q, %v", content, err)
	}
}
