package apiserver

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

// openEtcd returns a client of the server's etcd, which it starts first if that is the embedded one.
func openEtcd(ctx context.Context, o *options) (client *clientv3.Client, closeAll func(), err error) {
	connection := &o.recommended.Etcd.StorageConfig.Transport
	if !o.embedsEtcd() {
		client, err := dialEtcd(*connection)
		return client, func() { _ = client.Close() }, err
	}
	sockets, err := os.MkdirTemp("", "scalebridge")
	if err != nil {
		return nil, nil, err
	}
	socket := url.URL{Scheme: "unix", Path: filepath.Join(sockets, "etcd.sock")}
	config := embed.NewConfig()
	config.Dir, config.LogLevel = o.dataDir, "error"
	config.ListenPeerUrls, config.ListenClientUrls = nil, []url.URL{socket}
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, nil, fmt.Errorf("starting the embedded etcd in --data-dir: %w", err)
	}
	select {
	case <-etcd.Server.ReadyNotify():
	case <-ctx.Done():
	}
	connection.ServerList = []string{socket.String()}
	return v3client.New(etcd.Server), func() { etcd.Close(); _ = os.RemoveAll(sockets) }, ctx.Err()
}

func dialEtcd(connection storagebackend.TransportConfig) (*clientv3.Client, error) {
	config := clientv3.Config{Endpoints: connection.ServerList, Logger: zap.NewNop()}
	if files := (transport.TLSInfo{CertFile: connection.CertFile, KeyFile: connection.KeyFile, TrustedCAFile: connection.TrustedCAFile}); !files.Empty() || files.TrustedCAFile != "" {
		var err error
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("reading --etcd-certfile, --etcd-keyfile and --etcd-cafile: %w", err)
		}
	}
	return clientv3.New(config)
}
