package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// repositoryWith copies testdata/repository, adds files to it, and makes it the working directory.
func repositoryWith(t *testing.T, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/repository")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	files[".git/HEAD"] = ""
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAKustomizationBuildsTheSameOrMigrateSaysHowItDiffers(t *testing.T) {
	const (
		base  = "resources: [../base]\n"
		other = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {replicas: 1}}"
	)
	patched := func(ops ...string) string {
		return base + "patches:\n- target: {kind: DeploymentConfig}\n  patch: |-\n    - " + strings.Join(ops, "\n    - ")
	}
	for name, tc := range map[string]struct {
		kustomization, beside, path string
		// warning is "" if there must be none, and text is in the kustomization afterwards.
		warning, text string
	}{
		"all is mended":       {kustomization: base},
		"a group and no kind": {kustomization: base + "patches: [{target: {group: apps.openshift.io}, patch: '- {op: replace, path: /spec/replicas, value: 3}'}]", text: "kind: Deployment"},
		"only a name":         {kustomization: base + "patches: [{target: {name: web, version: v1}, patch: '- {op: add, path: /spec/strategy/rollingParams/maxSurge, value: 3}'}]", text: "rollingUpdate"},
		"a pattern":           {kustomization: base + "patches: [{target: {kind: .*Config}, patch: '- {op: replace, path: /spec/replicas, value: 3}'}]", text: ".*Config|Deployment"},
		"to Recreate":         {kustomization: patched("{op: replace, path: /spec/strategy/type, value: Recreate}", "{op: remove, path: /spec/strategy/rollingParams}")},
		"all limits":          {kustomization: patched("{op: replace, path: /spec/strategy/rollingParams, value: {maxSurge: 2, timeoutSeconds: 9}}")},
		"no triggers":         {kustomization: patched("{op: remove, path: /spec/triggers}")},
		"no such field":       {kustomization: patched("{op: add, path: /spec/test, value: false}"), warning: "the operation on /spec/test is dropped"},
		"a hook":              {kustomization: patched("{op: add, path: /spec/strategy/rollingParams/pre, value: {execNewPod: {command: [x]}}}"), warning: "Job web-hook-pre is missing"},
		"a prefix":            {kustomization: base + "namePrefix: eu-\n", warning: "Deployment eu-web: spec.selector.matchLabels.deploymentconfig is web, and not eu-web"},
		"a wider target": {
			kustomization: "resources: [../base, other.yaml]\npatches: [{target: {kind: DeploymentConfig}, patch: '- {op: replace, path: /spec/replicas, value: 3}'}]",
			beside:        other, warning: "Deployment db: spec.replicas is 3, and not 1",
		},
		"a patch of another file type": {kustomization: base + "patches: [{path: patch.txt}]", warning: "no longer builds"},
		"an overlay that was not named": {
			kustomization: patched("{op: replace, path: /spec/template/spec/containers/0/image, value: live}"), path: "base",
			warning: "Deployment web: spec.template.spec.containers[app].image is web:dev, and not live",
		},
		"a base that was not named": {kustomization: patched("{op: replace, path: /spec/replicas, value: 3}"), path: "mine", text: "kind: DeploymentConfig"},
		"a remote base":             {kustomization: "resources: [../base, 'https://127.0.0.1:1/base.yaml']", warning: `"https://127.0.0.1:1/base.yaml" is not on this disk`},
	} {
		t.Run(name, func(t *testing.T) {
			repositoryWith(t, map[string]string{
				"mine/kustomization.yaml": tc.kustomization, "mine/other.yaml": tc.beside,
				"mine/patch.txt": "{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: web}, spec: {replicas: 3}}",
			})
			code, _, stderr := run(t, "", "migrate", "--to=deployment", "--in-place", "-f", "./"+tc.path)
			_, warnings, _ := strings.Cut(stderr, "Warning: ")
			text, _ := os.ReadFile("mine/kustomization.yaml")
			if code != exitOK || !strings.Contains(warnings, tc.warning) || (warnings == "") != (tc.warning == "") || !strings.Contains(string(text), tc.text) {
				t.Errorf("want the warning %q and the text %q, got exit code %d:\n%s\n%s", tc.warning, tc.text, code, stderr, text)
			}
			if _, again, _ := run(t, "", "migrate", "--to=deployment", "--in-place", "-f", "./"+tc.path); again != "" {
				t.Errorf("a second run has changed more:\n%s", again)
			}
		})
	}
}

func TestMendingOldAPIVersionsKeepsPatchesApplying(t *testing.T) {
	const old = "{apiVersion: v1, kind: DeploymentConfig, metadata: {name: old}, spec: {replicas: 2}}"
	repositoryWith(t, map[string]string{
		"mine/old.yaml":           "apiVersion: v1\nkind: DeploymentConfig\nmetadata: {name: old}\nspec: {replicas: 1}\n",
		"mine/kustomization.yaml": "resources: [old.yaml]\npatches: [{patch: '" + old + "'}]",
	})
	code, stdout, stderr := run(t, "", "migrate", "--in-place", "-f", ".")
	if code != exitOK || strings.Count(stdout, "rewritten") != 2 || strings.Contains(stderr, "Warning") {
		t.Errorf("got exit code %d:\n%s%s", code, stdout, stderr)
	}
}

func TestTemplatesAreLeftAloneWithANoteAndOtherBracesAreNot(t *testing.T) {
	const config = "apiVersion: v1\nkind: DeploymentConfig\nmetadata:\n  name: "
	templates := map[string]string{
		"quoted.yaml": config + `"{{ name }}"`, "jinja.yaml": "{% if web %}\n" + config + "web\n{% endif %}\n",
		"nested.yaml": config + `"{{ include "name" . }}"`, "chart/templates/plain/web.yaml": config + "web\n",
	}
	files := map[string]string{"vault.yaml": config + "vault\n  annotations: {template: '{{ .Data.password }}'}\n", "parameter.yaml": config + "${{NAME}}\n"}
	for name, text := range templates {
		files[name] = text
	}
	repositoryWith(t, files)
	code, stdout, stderr := run(t, "", "migrate", "--to=deployment", "--in-place", "-f", ".")
	if code != exitOK || !strings.Contains(stdout, "vault.yaml rewritten") || !strings.Contains(stdout, "parameter.yaml rewritten") {
		t.Fatalf("got exit code %d:\n%s%s", code, stdout, stderr)
	}
	for _, name := range []string{"quoted.yaml", "jinja.yaml", "nested.yaml", "chart/templates/plain/web.yaml", "chart/templates/web.yaml", "chart/values.yaml", "ansible/web.yaml"} {
		_, note, _ := strings.Cut("\n"+stderr, "\n"+name+":")
		if note, _, _ = strings.Cut(note, "\n"); strings.Contains(stdout, name) || !strings.Contains(note, "left alone") {
			t.Errorf("%s was not left alone with a note:\n%s%s", name, stdout, stderr)
		}
	}
	// Whoever asks for one file's documents must not get silence.
	if code, _, stderr := run(t, "", "migrate", "-f", "chart/templates/web.yaml"); code != exitFailure || !strings.Contains(stderr, "helm template") {
		t.Errorf("got exit code %d: %s", code, stderr)
	}
	if code, stdout, _ := run(t, templates["quoted.yaml"], "migrate", "--to=deployment", "-f", "-"); code != exitOK || stdout != templates["quoted.yaml"] {
		t.Errorf("got exit code %d: %s", code, stdout)
	}
}

func TestCutoverAndHooksRefuseBadArgumentsWithoutACluster(t *testing.T) {
	for args, want := range map[string]string{
		"cutover": "write dc/NAME", "cutover deployment/web": "write dc/NAME", "cutover dc/a,b=c": "write dc/NAME",
		"cutover dc/web --step=-1": "--step must not", "cutover dc/web --timeout=0": "--timeout must", "cutover dc/web --step=1 --stop-first": "stop-first",
		"migrate -f - --hooks=helm": "--hooks needs --to deployment", "migrate -f - --to=deployment --hooks=flux": "job, helm, argocd or none",
	} {
		if code, _, stderr := run(t, "", strings.Fields(args)...); code != exitFailure || !strings.Contains(stderr, want) {
			t.Errorf("%s: want %q, got exit code %d: %s", args, want, code, stderr)
		}
	}
}

func TestKustomizesDeprecationNoticesAreNotPassedOn(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	repositoryWith(t, map[string]string{"mine/kustomization.yaml": "bases: [../base]\nnamePrefix: eu-\n"})
	output, err := exec.CommandContext(t.Context(), self, "migrate", "--to=deployment", "--in-place", "-f", ".").CombinedOutput()
	if text := string(output); err != nil || strings.Contains(text, "deprecated") || !strings.Contains(text, "builds differently: Deployment eu-web") {
		t.Errorf("got %v:\n%s", err, text)
	}
}
