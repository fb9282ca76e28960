package tools

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// promtoolVersion is the one of Debian 12. Debian's own revisions of it come and go, so they are left open.
const promtoolVersion = "2.42.0"

// promtool comes from Debian, since conda-forge's Prometheus lacks it.
func promtool(ctx context.Context) (string, error) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", fmt.Errorf("promtool is %w: put it in KUBE_BIN_DIR", ErrUnavailable)
	}
	root, err := installByScript(ctx, "promtool-"+promtoolVersion, "from Debian's packages", ".", unpackDebian, "prometheus="+promtoolVersion+"+*")
	if err != nil {
		return "", fmt.Errorf("promtool %s is %w, unless you put it in KUBE_BIN_DIR: %w", promtoolVersion, ErrUnavailable, err)
	}
	return filepath.Join(root, "usr", "bin", "promtool"), nil
}
