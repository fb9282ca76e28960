// Package tools finds, and where needed installs, the pinned programs that
// tests and make targets run.
//
// It looks in the directory named by KUBE_BIN_DIR, then asks conda-forge if
// micromamba is on PATH, then builds with Go alone. What it installs is kept in
// the user's cache directory, so every checkout shares it.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrUnavailable means that this machine has no way to get a program.
var ErrUnavailable = errors.New("not available on this machine")

const (
	defaultKubernetes = "1.34"
	// sourceKubernetes is the release that hack/kubernetes/go.mod requires.
	sourceKubernetes = "1.37"
)

var condaKubernetes = map[string]string{
	"1.30": "1.30.3", "1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3",
}

var programs = map[string]struct{ version, condaPackage, goPackage string }{
	"oc":            {"4.20.2", "openshift-cli", ""},
	"helm":          {"4.2.0", "kubernetes-helm", "helm.sh/helm/v4/cmd/helm"},
	"helm3":         {"3.19.0", "kubernetes-helm", "helm.sh/helm/v3/cmd/helm"},
	"redis-server":  {"8.8.0", "redis-server", ""},
	"prometheus":    {"2.34.0", "prometheus", ""},
	"actionlint":    {"1.7.12", "actionlint", "github.com/rhysd/actionlint/cmd/actionlint"},
	"golangci-lint": {"2.12.2", "golangci-lint", "github.com/golangci/golangci-lint/v2/cmd/golangci-lint"},
}

// Kubernetes returns a directory that holds kube-apiserver,
// kube-controller-manager and kubectl of a minor release such as "1.30". With
// an empty version it takes KUBE_VERSION, then KUBE_BIN_DIR, then the release
// that is quickest to get.
func Kubernetes(ctx context.Context, version string) (string, error) {
	if version == "" {
		version = os.Getenv("KUBE_VERSION")
	}
	switch {
	case version == sourceKubernetes:
		return install(ctx, kubernetesFromSource())
	case condaKubernetes[version] != "":
		return install(ctx, kubernetesFromConda(version))
	case version != "":
		return "", fmt.Errorf("no binaries are known for Kubernetes %q: use 1.30 to 1.34 or %s, or set KUBE_BIN_DIR instead", version, sourceKubernetes)
	}
	dir := os.Getenv("KUBE_BIN_DIR")
	if dir == "" {
		return install(ctx, kubernetesFromConda(defaultKubernetes), kubernetesFromSource())
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kubectl"} {
		if !exists(filepath.Join(dir, name)) {
			return "", fmt.Errorf("KUBE_BIN_DIR=%s has no %s: add it, or unset the variable", dir, name)
		}
	}
	return filepath.Abs(dir)
}

// Find returns the path of "oc", "helm", "helm3", "redis-server", "golangci-lint", "actionlint", "prometheus" or "promtool".
func Find(ctx context.Context, name string) (string, error) {
	program, ok := programs[name]
	if !ok && name != "promtool" {
		return "", fmt.Errorf("unknown tool %q: use oc, helm, helm3, redis-server, golangci-lint, actionlint, prometheus or promtool", name)
	}
	if dir := os.Getenv("KUBE_BIN_DIR"); dir != "" && exists(filepath.Join(dir, name)) {
		return filepath.Abs(filepath.Join(dir, name))
	}
	if !ok {
		return promtool(ctx)
	}
	id := name + "-" + program.version
	sources := []source{fromConda(id, program.condaPackage+"="+program.version)}
	if program.goPackage != "" {
		sources = append(sources, fromGo(id, program.goPackage+"@v"+program.version))
	}
	dir, err := install(ctx, sources...)
	if err != nil {
		return "", err
	}
	// Helm 3 has a directory of its own, in which it is helm.
	return filepath.Join(dir, strings.TrimSuffix(name, "3")), nil
}

// Root returns the root of the checkout that holds the working directory.
func Root() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, "go.mod")) && exists(filepath.Join(dir, "test", "cluster")) {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a checkout of Scalebridge", start)
}

// Build compiles a main package of this checkout, such as "./cmd/apiserver",
// into bin/ and returns the binary's path. It is quick when nothing changed.
func Build(ctx context.Context, pkg string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", filepath.Base(pkg))
	unlock, err := lock(binary)
	if err != nil {
		return "", err
	}
	defer unlock()
	if !exists(binary) {
		announce("building %s (about 5 minutes if Go's build cache is empty)", pkg)
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, pkg)
	cmd.Dir = root
	return binary, run(cmd)
}
