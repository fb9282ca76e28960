package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestAMigratedRepositoryDeploysWhatItDidBefore(t *testing.T) {
	u := newPluginUser(t)
	original, migrated := clustertest.Path(t, "internal/cli/testdata/repository"), t.TempDir()
	clustertest.Must(t, os.CopyFS(migrated, os.DirFS(original)))
	if result := u.must("migrate", "-f", migrated, "--to=deployment", "--in-place"); strings.Contains(result.Stderr, "Warning") {
		t.Error(result)
	}
	for _, overlay := range []string{"prod", "stage", "edge"} {
		before, after := u.Kubectl("kustomize", filepath.Join(original, "overlays", overlay)), u.Kubectl("kustomize", filepath.Join(migrated, "overlays", overlay))
		pluginWantText(t, after, "image: web:"+overlay)
		if applied := u.TryKubectl(after, "apply", "--dry-run=server", "-f", "-"); applied.ExitCode != 0 {
			t.Error(applied)
		}
		want, err := cluster.Decode(u.Run(before, filepath.Join(pluginDir(t), "kubectl-scalebridge"), "migrate", "-f", "-", "--to=deployment").Stdout)
		clustertest.Must(t, err)
		got, err := cluster.Decode(after)
		if err != nil || len(got) != len(want) {
			t.Fatalf("%s: %v\n%s", overlay, err, after)
		}
		for i := range want {
			if diff := cmp.Diff([]any{want[i].Object["spec"], want[i].Object["data"]}, []any{got[i].Object["spec"], got[i].Object["data"]}); diff != "" {
				t.Errorf("%s: %s (-want +got):\n%s", overlay, want[i].GetKind(), diff)
			}
		}
	}
}
