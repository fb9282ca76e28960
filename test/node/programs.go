package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// ReleasedVersion is the version under which the released commit is built. It
// differs from that of any checkout, so that an upgrade changes the image.
const ReleasedVersion = "v0.0.0-released"

// programs are the paths of all that a node runs. They are found before the
// isolation, after which nothing can be downloaded or cached.
type programs struct {
	Kubernetes, Runtime, Buildah, Helm, MetricsServer string
	Plugin, Workload, Release                         string
}

var findPrograms = sync.OnceValues(func() (p programs, err error) {
	ctx := context.Background()
	root, err := tools.Root()
	if err != nil {
		return p, err
	}
	var errs [7]error
	p.Kubernetes, errs[0] = tools.Kubernetes(ctx, "")
	p.Runtime, errs[1] = tools.ContainerRuntime(ctx)
	p.Buildah, errs[2] = tools.Buildah(ctx)
	p.Helm, errs[3] = tools.Find(ctx, "helm")
	p.MetricsServer, errs[4] = tools.MetricsServer(ctx)
	p.Plugin, errs[5] = tools.Build(ctx, "./cmd/kubectl-scalebridge")
	p.Workload, errs[6] = tools.Build(ctx, "./test/node/workload")
	if err := errors.Join(errs[:]...); err != nil {
		return p, err
	}
	dist := exec.CommandContext(ctx, "make", "-C", root, "image-tools", "dist", "VERSION=", "DOWNLOAD_URL=")
	// A blank list is no platform, where an empty one is the default.
	dist.Env = append(os.Environ(), "SERVER_PLATFORMS=linux/"+runtime.GOARCH, "PLUGIN_PLATFORMS= ")
	if output, err := dist.CombinedOutput(); err != nil {
		return p, fmt.Errorf("make dist: %w\n%s", err, output)
	}
	return p, nil
})

// findProgramsAndRelease also builds the released commit, which few tests need.
func findProgramsAndRelease() (programs, error) {
	p, err := findPrograms()
	if err != nil {
		return p, err
	}
	root, err := tools.Root()
	if err != nil {
		return p, err
	}
	released, err := os.ReadFile(filepath.Join(root, "hack", "released-commit"))
	if err != nil {
		return p, err
	}
	p.Release, err = tools.Dist(context.Background(), strings.TrimSpace(string(released)), ReleasedVersion)
	return p, err
}

// path is a PATH that has all of them.
func (p programs) path() string {
	return strings.Join([]string{
		p.Kubernetes, filepath.Dir(p.Helm), filepath.Dir(p.Plugin),
		filepath.Join(p.Runtime, "usr/bin"), filepath.Join(p.Runtime, "usr/sbin"), os.Getenv("PATH"),
	}, string(filepath.ListSeparator))
}
