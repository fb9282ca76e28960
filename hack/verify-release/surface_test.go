package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// code turns the quotes that a raw string can hold into Markdown's.
func code(text string) string { return strings.ReplaceAll(text, "'", "`") }

const judge = `package judge
type Finding struct{ Code string }
const domain = "scalebridge.dev/"
var Names = []string{domain + "guard", domain + "private", "scalebridge_requests_total", "scalebridge_private"}
var Parts = []string{"scalebridge", "guard", "held_total"}
func Judge(kind string) []Finding {
	var late Finding
	late.Code = "Late"
	return []Finding{late, {Code: "NoPods"}, {Code: "Group" + kind}, {Code: "Private"}}
}`

// smallRelease has something of each sort, and something that it does not document.
var smallRelease = map[string]string{
	"cmd/server/main.go": `package main
import ("os"; "github.com/spf13/cobra"; _ "scalebridge.dev/scalebridge/pkg/judge")
func main() {
	run := func(*cobra.Command, []string) { panic("a command was run") }
	root, save := &cobra.Command{Use: "server", Run: run}, &cobra.Command{Use: "save", Run: run}
	root.CompletionOptions.DisableDefaultCmd = true
	root.Flags().Int("port", 0, "")
	root.Flags().Int("private", 0, "")
	save.Flags().BoolP("all", "A", false, "")
	root.AddCommand(save, &cobra.Command{Use: "load", Run: run})
	if root.Execute() != nil { os.Exit(1) }
}`,
	"pkg/judge/judge.go": judge,
	"pkg/apis/apps/v1/types.go": `package v1
type TypeMeta struct{}
type Config struct { TypeMeta "json:\",inline\""; Members []*Member "json:\"members\"" }
type Member struct { Weight int "json:\"weight,omitempty\""; Next *Member "json:\"next\"" }
func Convert_v1_Config() {}`,
	"pkg/apis/apps/types.go":              "package apps\ntype Config struct{}",
	"pkg/generated/clientset/client.go":   "package clientset\ntype Client struct{}\nfunc (*Client) Watch() {}",
	"pkg/generated/openapi/openapi.go":    "package openapi",
	"artifacts/chart/templates/role.yaml": "scalebridge.dev/aggregate: 'true'",
	"artifacts/chart/values.yaml":         "image: {tag: a}\nport: 1\nresources: {cpu: 1}\nmode: Fast",
	"artifacts/chart/values.schema.json":  `{"properties": {"image": {"properties": {"tag": {}}}, "port": {}, "private": {}, "resources": {}, "mode": {"enum": ["Fast", "Slow"]}}}`,
	"README.md":                           code("Run 'server --port=1', 'server save -A' and 'server load'. Label with 'scalebridge.dev/guard' or 'scalebridge.dev/aggregate'."),
	"docs/architecture.md":                code("'--private', 'scalebridge.dev/private', 'scalebridge_private'"),
	"docs/reference.md": code(`| Code | Meaning |
|---|---|
| 'Late', 'NoPods' | Unlike 'Private' |
| 'GroupDegraded' | |

| Metric 'scalebridge_guard_' | Labels |
|---|---|
| 'held_total' | 'kind' |

There is also 'scalebridge_requests_total{verb}'.`),
	"CHANGELOG.md": "# Changelog\n\n## v1\n",
}

// An edit replaces text in a file. Without old it writes the file, or with no new either deletes it.
type edit struct{ file, old, new string }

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
	maps.Copy(files, smallRelease)
	for _, e := range edits {
		if e.old == "" {
			files[e.file] = e.new
		} else if strings.Contains(files[e.file], e.old) {
			files[e.file] = strings.Replace(files[e.file], e.old, e.new, 1)
		} else {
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

func TestOnlyADocumentedAndUnannouncedRemovalFails(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds programs")
	}
	released := readEdited(t)
	expect := func(t *testing.T, current *surface, want ...string) {
		t.Helper()
		if got := breaks(released, current); !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}

	t.Run("additions, moves, deprecations, and the loss of what no user was shown", func(t *testing.T) {
		expect(t, readEdited(t, []edit{
			{"pkg/judge/judge.go", "", ""},
			{"internal/findings/judge.go", "", strings.NewReplacer("rivate", "ublic", `{Code: "NoPods"}`, `{Code: "No" + "Pods"}`).Replace(judge)},
			{"cmd/server/main.go", "pkg/judge", "internal/findings"},
			{"cmd/server/main.go", `"private"`, `"listen"`},
			{"cmd/server/main.go", `root.AddCommand(`, `root.Flags().MarkDeprecated("port", "use --listen"); save.Flags().MarkHidden("all"); root.AddCommand(`},
			{"pkg/apis/apps/types.go", "", ""},
			{"pkg/generated/openapi/openapi.go", "", ""},
			{"pkg/apis/apps/v1/types.go", "Weight int", "Name string; Weight int"},
			{"pkg/apis/apps/v1/types.go", "func Convert", "func convert"},
			{"artifacts/chart/values.yaml", "{cpu: 1}", "{}"},
			{"artifacts/chart/values.schema.json", `"Fast"`, `"Auto", "Fast"`},
			{"artifacts/chart/values.schema.json", `"private": {}, `, ""},
		}...))
	})

	current := readEdited(t, []edit{
		{"pkg/generated/clientset/client.go", "Watch", "watch"},
		{"cmd/server/main.go", `"port"`, `"listen"`},
		{"cmd/server/main.go", `"A"`, `""`},
		{"cmd/server/main.go", `"load"`, `"restore"`},
		{"pkg/judge/judge.go", `"NoPods"`, `"Empty"`},
		{"pkg/judge/judge.go", `"Late"`, `"Later"`},
		{"pkg/judge/judge.go", `"Group"`, `"Set"`},
		{"pkg/judge/judge.go", `domain + "guard"`, `domain + "guarded"`},
		{"pkg/judge/judge.go", "held_total", "holds_total"},
		{"pkg/judge/judge.go", "requests_total", "calls_total"},
		{"pkg/apis/apps/v1/types.go", `Weight int "json:\"weight`, `Share int "json:\"share`},
		{"artifacts/chart/templates/role.yaml", "aggregate", "aggregate-to"},
		{"artifacts/chart/values.schema.json", `"image"`, `"picture"`},
		{"artifacts/chart/values.schema.json", `, "Slow"`, ""},
	}...)
	removed := []string{
		"API field apps/v1 Config.members.weight: removed",
		"Go API ./pkg/apis/apps/v1.Member.Weight: removed",
		"Go API ./pkg/generated/clientset.(*Client).Watch: removed",
		"chart value image: removed",
		"chart value mode=Slow: removed",
		"command server load: removed",
		"finding code GroupDegraded: removed",
		"finding code Late: removed",
		"finding code NoPods: removed",
		"flag --port of server: removed",
		"flag -A of server save: removed",
		"label scalebridge.dev/aggregate: removed",
		"label scalebridge.dev/guard: removed",
		"metric scalebridge_guard_held_total: removed",
		"metric scalebridge_requests_total: removed",
	}
	all := code(`'members[].weight', 'Client.Watch', 'image', 'mode: Slow', 'server load', 'GroupDegraded', 'Late', 'NoPods', '--port=1', 'save -A',
'scalebridge.dev/aggregate', 'scalebridge.dev/guard=enabled', 'scalebridge_guard_held_total', 'scalebridge_requests_total{verb}'
`)
	for name, test := range map[string]struct {
		changelog string
		want      []string
	}{
		"not named":                        {"## v2\n## v1\n", removed},
		"named under the coming version":   {"# Changelog\n## v2\n### Upgrading\n" + all + "## v1\n", nil},
		"named under an earlier version":   {"## v2\n## v1\n" + all, removed},
		"named under the released version": {"## v1\n" + all, removed},
		"named only in prose or in part":   {code("## v2\nLate, image, '--port-range', 'mode', 'image.tag'\n"), removed},
	} {
		t.Run("removals "+name, func(t *testing.T) {
			current.changelog = markdown(test.changelog)
			expect(t, current, test.want...)
		})
	}
}

func gitIn(t *testing.T, dir string) func(args ...string) string {
	return func(args ...string) string {
		t.Helper()
		answer, err := output(dir, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		must(t, err)
		return strings.TrimSpace(answer)
	}
}

func TestAFixtureIsFrozenFromItsFirstCommit(t *testing.T) {
	repository := t.TempDir()
	git := gitIn(t, repository)
	commit := func(file, content string) string {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(repository, file)), 0o755))
		must(t, os.WriteFile(filepath.Join(repository, file), []byte(content), 0o644))
		git("add", ".")
		git("commit", "-m", content)
		return git("rev-parse", "HEAD")
	}
	git("init")
	inRelease, later := fixtureDirs[0]+"/v1", fixtureDirs[1]+"/v2"
	released := commit(inRelease, "stored")
	commit(later, "recorded after the release")
	expect := func(files ...string) []string {
		t.Helper()
		remedies, err := changedFixtures(repository, released)
		if err != nil || !slices.EqualFunc(remedies, files, strings.HasSuffix) {
			t.Fatalf("got %q and %v, want remedies for %q", remedies, err, files)
		}
		return remedies
	}
	expect()

	commit(later, "rewritten")
	must(t, os.Remove(filepath.Join(repository, inRelease)))
	for _, remedy := range expect(inRelease, later) {
		git(strings.Fields(remedy)[1:]...)
	}
	expect()
}

func TestAShallowCloneIsToldHowToGetTheRelease(t *testing.T) {
	origin, clone := t.TempDir(), t.TempDir()
	git := gitIn(t, origin)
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
