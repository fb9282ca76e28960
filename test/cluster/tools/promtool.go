package tools

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// promtool comes from Debian, since conda-forge's Prometheus lacks it.
func promtool(ctx context.Context) (string, error) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", fmt.Errorf("promtool is %w: put it in KUBE_BIN_DIR", ErrUnavailable)
	}
	root, err := installByScript(ctx, "debian-prometheus", "from Debian's packages", ".", unpackDebian, "prometheus")
	path := filepath.Join(root, "usr", "bin", "promtool")
	if err == nil && !exists(path) {
		err = fmt.Errorf("promtool is %w, whose package prometheus lacks it: put it in KUBE_BIN_DIR", ErrUnavailable)
	}
	return path, err
}
