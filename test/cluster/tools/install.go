package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// A source is one way to fill the bin directory of a prefix in the cache.
type source struct {
	id      string
	how     string
	command func(ctx context.Context, prefix string) (*exec.Cmd, error)
}

func fromConda(id string, packages ...string) source {
	return source{id, "from conda-forge", func(ctx context.Context, prefix string) (*exec.Cmd, error) {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return nil, fmt.Errorf("%s is %w: put micromamba on PATH, or the program in KUBE_BIN_DIR", id, ErrUnavailable)
		}
		args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"}, packages...)
		return exec.CommandContext(ctx, "micromamba", args...), nil
	}}
}

func fromGo(id, pkg string) source {
	return source{id, "with Go (a few minutes)", func(ctx context.Context, prefix string) (*exec.Cmd, error) {
		cmd := exec.CommandContext(ctx, "go", "install", "-ldflags=-s -w", pkg)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"))
		return cmd, nil
	}}
}

func kubernetesFromConda(minor string) source {
	version := condaKubernetes[minor]
	return fromConda("kubernetes-"+version, "kubernetes-server="+version, "kubernetes-client="+version)
}

func kubernetesFromSource() source {
	return source{"kubernetes-" + sourceKubernetes, "with Go (about 10 minutes)", func(ctx context.Context, prefix string) (*exec.Cmd, error) {
		root, err := Root()
		if err != nil {
			return nil, err
		}
		cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", filepath.Join(prefix, "bin")+"/", "tool")
		cmd.Dir = filepath.Join(root, "hack", "kubernetes")
		return cmd, nil
	}}
}

// install returns the bin directory of a source that is in the cache, or else
// of the first that can be installed.
func install(ctx context.Context, sources ...source) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "scalebridge")
	for _, s := range sources {
		if prefix := filepath.Join(cache, s.id); exists(completeMark(prefix)) {
			return filepath.Join(prefix, "bin"), nil
		}
	}
	var errs []error
	for _, s := range sources {
		prefix := filepath.Join(cache, s.id)
		err := s.installTo(ctx, prefix)
		if err == nil {
			return filepath.Join(prefix, "bin"), nil
		}
		errs = append(errs, err)
	}
	return "", errors.Join(errs...)
}

func (s source) installTo(ctx context.Context, prefix string) error {
	cmd, err := s.command(ctx, prefix)
	if err != nil {
		return err
	}
	unlock, err := lock(prefix)
	if err != nil {
		return err
	}
	defer unlock()
	if exists(completeMark(prefix)) {
		return nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	announce("installing %s %s, once, into %s", s.id, s.how, prefix)
	if err := run(cmd); err != nil {
		return err
	}
	return os.WriteFile(completeMark(prefix), nil, 0o600)
}

// completeMark tells a finished installation from an interrupted one.
func completeMark(prefix string) string { return filepath.Join(prefix, ".complete") }

// lock keeps test packages, which run side by side, from writing one path at once.
func lock(path string) (unlock func(), err error) {
	dir, name := filepath.Split(path)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, "."+name+".lock"))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", file.Name(), err), file.Close())
	}
	return func() { _ = file.Close() }, nil
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, out)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func announce(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "==> "+format+"\n", args...)
}
