package fault

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestTheEmbeddedStoreMovesToAnExternalEtcd(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{})
	ns := clustertest.NewNamespace(t, c)
	deploy(t, ns, "web", 2, "app:1")
	pods := podUIDs(ns)
	before, err := ns.Get(configAPI, "DeploymentConfig", "web")
	clustertest.Must(t, err)

	clustertest.Must(t, c.Server.Terminate(t.Context()))
	result := ns.Run("", c.Server.Path, "snapshot", "--data-dir", c.Server.Flag("--data-dir"), "-")
	if result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}
	backup := filepath.Join(t.TempDir(), "backup.db")
	clustertest.Must(t, os.WriteFile(backup, []byte(result.Stdout), 0o600))

	etcd, err := c.StartEtcd(t.Context(), 3, 0)
	clustertest.Must(t, err)
	for _, member := range etcd.Members {
		member.Kill()
		restoreMember(t, member.Args[0], backup, "moved")
	}
	for _, member := range etcd.Members {
		clustertest.Must(t, member.Launch())
	}
	c.Server.Args = append(c.Server.Args, etcd.Flags()...)
	clustertest.Must(t, c.Server.Start(t.Context()))

	after, err := ns.Get(configAPI, "DeploymentConfig", "web")
	clustertest.Must(t, err)
	if after.GetUID() != before.GetUID() {
		t.Errorf("the config's UID went from %s to %s", before.GetUID(), after.GetUID())
	}
	expectSamePods(t, ns, pods)
	deploy(t, ns, "web", 3, "app:1")
}

// restoreMember is `etcdutl snapshot restore`, with the flags that the manual gives. An empty token is the old one.
func restoreMember(t *testing.T, configFile, backup, token string) {
	t.Helper()
	member, err := embed.ConfigFromFile(configFile)
	clustertest.Must(t, err)
	clustertest.Must(t, errors.Join(os.RemoveAll(member.Dir), snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: backup, OutputDataDir: member.Dir,
		Name: member.Name, PeerURLs: []string{member.AdvertisePeerUrls[0].String()},
		InitialCluster: member.InitialCluster, InitialClusterToken: cmp.Or(token, member.InitialClusterToken),
		RevisionBump: 1_000_000_000, MarkCompacted: true,
	})))
}
