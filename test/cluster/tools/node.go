package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// debianPackages are the container runtime, what kube-proxy and buildah call, and their libraries.
var debianPackages = []string{
	"containerd", "runc", "libseccomp2", "containernetworking-plugins", "netavark",
	"nftables", "libnftables1", "libnftnl11", "libmnl0", "libjansson4", "libxtables12", "libedit2",
}

// unpackDebian has package lists of its own and installs nothing, so no service starts.
const unpackDebian = `
mkdir -p "$0/apt/partial" && cd "$0/apt"
apt=(apt-get -o Dir::State::lists="$PWD" -o Dir::Cache="$PWD")
"${apt[@]}" update
"${apt[@]}" download "$@"
for package in *.deb; do dpkg --extract "$package" "$0"; done
rm -r "$0/apt"`

// buildMetricsServer also keeps the manifests that come with that version.
const buildMetricsServer = `
CGO_ENABLED=0 go build -ldflags='-s -w' -o "$0/bin/" tool
cp -R --no-preserve=mode "$(go list -m -f '{{.Dir}}' sigs.k8s.io/metrics-server)/manifests/base" "$0/manifests"`

// exportCommit leaves the commit's own files, and its dist/ for this machine.
const exportCommit = `
mkdir -p "$0"
git archive "$1" | tar -x -C "$0"
VERSION=$2 SERVER_PLATFORMS=linux/$(go env GOARCH) PLUGIN_PLATFORMS=' ' "$0/hack/dist.sh" "$3"`

// ContainerRuntime returns a root directory into which Debian's containerd, runc,
// CNI plugins and nftables are unpacked.
func ContainerRuntime(ctx context.Context) (string, error) {
	return installByScript(ctx, "debian-runtime", "from Debian's packages", ".", unpackDebian, debianPackages...)
}

// Buildah returns the path of that program.
func Buildah(ctx context.Context) (string, error) {
	dir, err := install(ctx, fromConda("buildah-1.43", "buildah=1.43"))
	return filepath.Join(dir, "buildah"), err
}

// MetricsServer returns a directory with bin/metrics-server, as hack/metrics-server
// pins it, and its kustomization in manifests/.
func MetricsServer(ctx context.Context) (string, error) {
	const module = "hack/metrics-server"
	root, err := Root()
	if err != nil {
		return "", err
	}
	pins, err := os.ReadFile(filepath.Join(root, module, "go.mod"))
	if err != nil {
		return "", err
	}
	return installByScript(ctx, fmt.Sprintf("metrics-server-%.4x", sha256.Sum256(pins)), "with Go", module, buildMetricsServer)
}

// Dist returns a copy of a commit in which `make dist` has built the server and
// the chart, under the given version.
func Dist(ctx context.Context, commit, version string) (string, error) {
	helm, err := Find(ctx, "helm")
	if err != nil {
		return "", err
	}
	return installByScript(ctx, fmt.Sprintf("scalebridge-%s-%.12s", version, commit), "from git", ".", exportCommit, commit, version, helm)
}

// installByScript returns the prefix that a script has filled. The script runs in
// a directory of the checkout, and gets the prefix as $0.
func installByScript(ctx context.Context, id, how, dir, script string, args ...string) (string, error) {
	bin, err := install(ctx, source{id, how, func(ctx context.Context, prefix string) (*exec.Cmd, error) {
		root, err := Root()
		cmd := exec.CommandContext(ctx, "bash", append([]string{"-euo", "pipefail", "-c", script, prefix}, args...)...)
		cmd.Dir = filepath.Join(root, dir)
		return cmd, err
	}})
	return filepath.Dir(bin), err
}
