package node

import (
	"net/url"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestASingleServersStoreMovesToAnExternalEtcd(t *testing.T) {
	Run(t, func(n *Node) {
		n.Install("--set=resources.requests.cpu=50m")
		system := clustertest.In(t, n.Cluster, cluster.ServerNamespace)
		shop, operator := openShop(t, n), newOperator(t, n)

		operator.follow("Move to an external etcd")
		certs := filepath.Join(operator.dir, "tls")
		clustertest.Must(t, n.CA.IssueFiles(certs, "etcd"))
		endpoint := startEtcdFrom(t, filepath.Join(operator.dir, "backup.db"), certs)
		system.Kubectl("create", "secret", "generic", "scalebridge-etcd",
			"--from-file=ca.crt="+certs+"-ca.crt", "--from-file="+certs+".crt", "--from-file="+certs+".key")
		operator.paste("operations.md", "--force-conflicts \\\n  --set 'etcd.servers",
			"https://etcd-0.example.com:2379,https://etcd-1.example.com:2379,https://etcd-2.example.com:2379", endpoint)
		n.WaitForServer()

		if got := system.Kubectl("get", "deployment/scalebridge", "-o=jsonpath={.status.readyReplicas}"); got != "2" {
			t.Errorf("%s replicas are ready, want 2", got)
		}
		if claims := system.Kubectl("get", "pods", "-o=jsonpath={..claimName}"); claims != "" {
			t.Errorf("the servers still mount %s", claims)
		}
		if system.Kubectl("get", "persistentvolumeclaims", "-o=name") == "" {
			t.Error("the old volume has gone")
		}
		shop.expectConfigs("idle web")
		shop.grow(2)
	})
}

// startEtcdFrom restores a snapshot as the manual says, and serves it where the node's pods reach it.
func startEtcdFrom(t *testing.T, backup, certs string) (endpoint string) {
	t.Helper()
	config := embed.NewConfig()
	config.Dir, config.LogLevel = filepath.Join(t.TempDir(), "etcd"), "error"
	config.ListenClientUrls = []url.URL{{Scheme: "https", Host: address + ":2379"}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.ClientTLSInfo = transport.TLSInfo{CertFile: certs + ".crt", KeyFile: certs + ".key", TrustedCAFile: certs + "-ca.crt", ClientCertAuth: true}
	clustertest.Must(t, snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: backup, OutputDataDir: config.Dir,
		Name: config.Name, PeerURLs: []string{config.AdvertisePeerUrls[0].String()},
		InitialCluster: config.InitialCluster, InitialClusterToken: "moved",
		RevisionBump: 1_000_000_000, MarkCompacted: true,
	}))
	etcd, err := embed.StartEtcd(config)
	clustertest.Must(t, err)
	t.Cleanup(etcd.Close)
	return config.AdvertiseClientUrls[0].String()
}
