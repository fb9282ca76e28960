package tools

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// An Operator is another project's controller, pinned as the tools of a module under hack/.
type Operator struct {
	name, module string
	// unoptimized are patterns of packages to compile in haste. A package that the product
	// imports too must not match, or the two would not share it in Go's build cache.
	unoptimized []string
}

// ArgoRollouts has the program rollouts-controller.
var ArgoRollouts = Operator{"argo-rollouts", "github.com/argoproj/argo-rollouts", []string{
	"github.com/argoproj/...", "github.com/aws/...", "github.com/google/go-github/...", "github.com/newrelic/...", "k8s.io/kubernetes/...",
}}

var (
	// ArgoCD has the program argo-cd, with the commands argocd-application-controller and argocd-repo-server.
	ArgoCD = Operator{"argo-cd", "github.com/argoproj/argo-cd/v3", []string{"all"}}
	// Flagger has the program flagger.
	Flagger = Operator{"flagger", "github.com/fluxcd/flagger", []string{"all"}}
	// Flux has the program flux, which applies manifests once.
	Flux = Operator{"flux", "github.com/fluxcd/pkg/ssa", []string{"all"}}
	// KEDA has the program operator. Triggers on CPU and memory need no metrics adapter.
	KEDA = Operator{"keda", "github.com/kedacore/keda/v2", []string{"all"}}
	// Knative has the programs controller, webhook, autoscaler and autoscaler-hpa.
	Knative = Operator{"knative", "knative.dev/serving", []string{"all"}}
	// KubeRay has the program ray-operator.
	KubeRay = Operator{"kuberay", "github.com/ray-project/kuberay/ray-operator", []string{"all"}}
)

const buildOperator = `CGO_ENABLED=0 go build "$@" -ldflags='-s -w' -o "$0/bin/" tool`

// Install returns the directory of the operator's programs, and that of its source, which has its manifests.
func (o Operator) Install(ctx context.Context) (bin, source string, err error) {
	root, err := Root()
	if err != nil {
		return "", "", err
	}
	dir := filepath.Join("hack", o.name)
	pins, err := os.ReadFile(filepath.Join(root, dir, "go.mod"))
	if err != nil {
		return "", "", err
	}
	// Some modules have a main package of ours.
	main, err := os.ReadFile(filepath.Join(root, dir, "main.go"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", "", err
	}
	var flags []string
	for _, pattern := range o.unoptimized {
		flags = append(flags, "-gcflags="+pattern+"=-N -l")
	}
	prefix, err := installByScript(ctx, fmt.Sprintf("%s-%.4x", o.name, sha256.Sum256(append(pins, main...))), "with Go (many minutes)", dir, buildOperator, flags...)
	if err != nil {
		return "", "", err
	}
	source, err = o.Source(ctx, o.module)
	return filepath.Join(prefix, "bin"), source, err
}

// Source returns the directory of a module that the operator is built from.
func (o Operator) Source(ctx context.Context, path string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", path)
	download.Dir = filepath.Join(root, "hack", o.name)
	output, err := download.Output()
	if err != nil {
		return "", fmt.Errorf("downloading %s: %w\n%s", path, err, output)
	}
	var module struct{ Dir string }
	err = json.Unmarshal(output, &module)
	return module.Dir, err
}
