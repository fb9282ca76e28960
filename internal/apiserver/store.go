package apiserver

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
	"scalebridge.dev/scalebridge/internal/apiserver/storeidentity"
)

// openEtcd returns a client of the server's etcd, which it starts first if that is the embedded one.
func openEtcd(ctx context.Context, o *options) (client *clientv3.Client, closeAll func(), err error) {
	connection := &o.recommended.Etcd.StorageConfig.Transport
	if !o.embedsEtcd() {
		client, err := dialEtcd(*connection)
		return client, func() { _ = client.Close() }, err
	}
	etcd, err := embeddedetcd.Start(ctx, embeddedetcd.Config{Dir: o.dataDir})
	if err != nil {
		return nil, nil, fmt.Errorf("--data-dir: %w", err)
	}
	*connection = storagebackend.TransportConfig{ServerList: []string{etcd.Endpoint}, TracerProvider: connection.TracerProvider}
	return etcd.Client, etcd.Close, nil
}

// claimStore checks that etcd holds the store which the host cluster knows.
func claimStore(ctx context.Context, o *options, host *host, etcd *clientv3.Client) (*storeidentity.Store, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return storeidentity.Claim(ctx, storeidentity.Config{
		Etcd: etcd, Prefix: o.recommended.Etcd.StorageConfig.Prefix,
		Host: host.client, Namespace: o.namespace,
		Abandon: o.acceptNewStore,
	})
}

func dialEtcd(connection storagebackend.TransportConfig) (*clientv3.Client, error) {
	config := clientv3.Config{
		Endpoints: connection.ServerList,
		Logger:    zap.NewNop(),
		// Requests go round the members, so a frozen one must be dropped. gRPC pings no more often than this.
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 3 * time.Second,
	}
	if files := (transport.TLSInfo{CertFile: connection.CertFile, KeyFile: connection.KeyFile, TrustedCAFile: connection.TrustedCAFile}); !files.Empty() || files.TrustedCAFile != "" {
		var err error
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("reading --etcd-certfile, --etcd-keyfile and --etcd-cafile: %w", err)
		}
	}
	return clientv3.New(config)
}
