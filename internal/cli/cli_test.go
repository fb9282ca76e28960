package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"scalebridge.dev/scalebridge/internal/version"
)

const legacyApp = "../../artifacts/examples/legacy-app.yaml"

// TestMain makes the test binary the plugin for whatever starts it again, as migrate --in-place does.
func TestMain(m *testing.M) {
	const asPlugin = "SCALEBRIDGE_TEST_AS_PLUGIN"
	if os.Getenv(asPlugin) != "" {
		os.Exit(Run(context.Background(), os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
	}
	if err := os.Setenv(asPlugin, "true"); err != nil {
		panic(err)
	}
	m.Run()
}

// run runs the plugin with no cluster to be found.
func run(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	var out, errOut bytes.Buffer
	code = Run(t.Context(), append([]string{"kubectl-scalebridge"}, args...), genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &out, ErrOut: &errOut})
	return code, out.String(), errOut.String()
}

func TestOfflineCommandsAnswerOrNameTheFault(t *testing.T) {
	const (
		ray     = "try -f testdata/raycluster.yaml "
		cache   = "apiVersion: example.com/v1\nkind: Cache\nmetadata: {name: c}\nspec: {size: 2}\n---\n"
		profile = "kind: ScaleProfile\nmetadata: {name: cache}\nspec: {group: example.com, kind: Cache, mapping: {selector: '\"app=c\"', "
	)
	for _, tc := range []struct {
		args, stdin string
		code        int
		want        string
	}{
		{args: ray + "--component gpu", want: "ray.io/cluster=train,ray.io/group=gpu"},
		{args: ray + "--component gpu --replicas 5", want: `.spec.workerGroupSpecs[?(@.groupName=="gpu")].replicas: 1 -> 5`},
		{args: ray + "--component gpu --replicas 1", want: "changes nothing"},
		{args: ray + "--component cpu --replicas 0 -o yaml", want: "path: /spec/workerGroupSpecs/0/replicas\n    value: 0"},
		{args: ray + "--component gpu --replicas 9", code: 1, want: "clamped to 8"},
		{args: ray + "--component tpu", code: 2, want: "it has: cpu, gpu"},
		{args: ray, code: 2, want: "--component"},
		{args: ray + "--profile nonesuch", code: 2, want: "ray-worker-group"},
		{args: ray + "--profile dragonfly", code: 2, want: "describes Dragonfly"},
		{args: ray + "--replicas -1", code: 2, want: "must not be negative"},
		{args: "try -f -", stdin: cache, code: 2, want: "no profile describes Cache"},
		{args: "try -f - -o json", stdin: cache + profile + "replicasPath: .spec.size}}", want: "\"status\": {\n        \"selector\": \"app=c\"\n"},
		{args: "try -f - --replicas 3", stdin: cache + profile + "replicasExpression: self.spec.size}}", code: 1, want: "read-only"},
		{args: "try -f -", stdin: cache + profile + "replicaPath: .spec.size}}", code: 2, want: `<stdin>:6: ScaleProfile cache: unknown field "spec.mapping.replicaPath"`},
		{args: "migrate -f " + legacyApp, want: "apiVersion: apps.openshift.io/v1\nkind: DeploymentConfig"},
		{args: "migrate --to deployment -o json -f " + legacyApp, want: `"kind": "List"`},
		{args: "migrate -f -", stdin: "", want: ""},
		{args: "migrate -f absent.yaml", code: 2, want: "absent.yaml"},
		{args: "migrate -f - --to pod", code: 2, want: "--to must be"},
		{args: "migrate -f - -o wide", code: 2, want: "json or yaml"},
		{args: "explain deployment/web/1", code: 2, want: "write hpa/NAME or TYPE/NAME"},
		{args: "explain hpa/web -A", code: 2, want: "-n NAMESPACE"},
		{args: "release", code: 2, want: "--all"},
		{args: "release hpa/web --all", code: 2, want: "either"},
		{args: "explian", code: 2, want: "explain"},
		{args: "adopt --help", want: "kubectl scalebridge adopt hpa/NAME"},
		{args: "--help", want: "hold and unhold need the Scalebridge server"},
		{args: "explain --help", want: "guard, scale-in, writers and holds"},
		{args: "--version", want: version.Get() + "\n"},
		{args: "options", want: "--kubeconfig"},
		{args: "__complete try --profile ray", want: "ray-worker-group"},
	} {
		code, stdout, stderr := run(t, tc.stdin, strings.Fields(tc.args)...)
		got := stdout
		if tc.code == exitFailure {
			got = stderr
		}
		if code != tc.code || !strings.Contains(got, tc.want) {
			t.Errorf("%s: want exit code %d and %q, got %d:\n%s%s", tc.args, tc.code, tc.want, code, stdout, stderr)
		}
	}
}

func TestOneBrokenFileStopsAllRewriting(t *testing.T) {
	dir := t.TempDir()
	good, broken := filepath.Join(dir, "a.yaml"), filepath.Join(dir, "b.yaml")
	const old = "apiVersion: v1\nkind: DeploymentConfig\n"
	for path, text := range map[string]string{good: old, broken: "a: 1\nb: [\n"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	code, stdout, stderr := run(t, "", "migrate", "-f", dir, "--in-place")
	if text, _ := os.ReadFile(good); code != exitFailure || stdout != "" || !strings.Contains(stderr, broken+":2: ") || string(text) != old {
		t.Errorf("got exit code %d, %q and %q, and the good file is %q", code, stdout, stderr, text)
	}
	code, _, _ = run(t, "", "migrate", "-f", good, "--in-place")
	if text, _ := os.ReadFile(good); code != exitOK || !strings.Contains(string(text), "apps.openshift.io/v1") {
		t.Errorf("got exit code %d, and the file is %q", code, text)
	}
}

func TestWrappingLosesNothing(t *testing.T) {
	text := strings.Repeat("größer als ", 20) + strings.Repeat("x", 90)
	for width, want := range map[int]int{-17: 1, 44: 6} {
		if lines := wrap(text, width); len(lines) < want || want == 1 && len(lines) > 1 || strings.Join(lines, " ") != text {
			t.Errorf("width %d: got %q", width, lines)
		}
	}
}

func TestTextFromTheClusterCannotSteerTheTerminal(t *testing.T) {
	if got := printable("a\x1b[2J\nb\u009b"); got != "a [2J b " {
		t.Errorf("got %q", got)
	}
}
