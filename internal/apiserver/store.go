package apiserver

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"scalebridge.dev/scalebridge/internal/apiserver/certificates"
	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
	"scalebridge.dev/scalebridge/internal/apiserver/storeidentity"
)

// peerSecret holds the certificate with which the members of the embedded etcd know each other.
const peerSecret = "scalebridge-peers"

// openedEtcd is the server's etcd.
type openedEtcd struct {
	*clientv3.Client
	// embedded is nil for an external one.
	embedded *embeddedetcd.Server
	// alone says that it has one member, and can get no other while it runs.
	alone bool
	close func()
}

// openEtcd starts the server's etcd if that is the embedded one, and connects to it.
func openEtcd(ctx context.Context, o *options, host *host) (*openedEtcd, error) {
	connection := &o.recommended.Etcd.StorageConfig.Transport
	if !o.embedsEtcd() {
		client, err := dialEtcd(*connection)
		return &openedEtcd{Client: client, close: func() { _ = client.Close() }}, err
	}
	members, err := o.members()
	if err != nil {
		return nil, err
	}
	var server *embeddedetcd.Server
	// The certificate is needed for as long as etcd runs, which is beyond the signal to stop.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	if len(members) > 0 {
		server, err = startMember(ctx, renewing, o, host, members)
	} else if server, err = embeddedetcd.Start(ctx, embeddedetcd.Config{Dir: o.dataDir}); err != nil {
		err = fmt.Errorf("--data-dir: %w", err)
	}
	if err != nil {
		stopRenewing()
		return nil, err
	}
	*connection = storagebackend.TransportConfig{ServerList: []string{server.Endpoint}, TracerProvider: connection.TracerProvider}
	return &openedEtcd{Client: server.Client, embedded: server, alone: len(members) == 0, close: func() { server.Close(); stopRenewing() }}, nil
}

func startMember(ctx, renewing context.Context, o *options, host *host, members []embeddedetcd.Member) (*embeddedetcd.Server, error) {
	asking, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	keeper, err := certificates.NewKeeper(asking, certificates.Config{
		Secrets: host.client.CoreV1().Secrets(o.namespace), SecretName: peerSecret,
		Host: embeddedetcd.PeerHost, Validity: o.tlsValidity, Peers: true,
	})
	if err != nil {
		return nil, fmt.Errorf("--etcd-members: %w", err)
	}
	go keeper.Run(renewing)
	server, err := embeddedetcd.StartMember(ctx, embeddedetcd.Config{Dir: o.dataDir}, embeddedetcd.Cluster{
		Members: members, Name: o.etcdName, BindAddress: o.recommended.SecureServing.BindAddress,
		Credentials: keeper, Record: storeidentity.Record(identityConfig(o, host)),
	})
	if err != nil {
		return nil, fmt.Errorf("starting the member %s of --etcd-members: %w", o.etcdName, err)
	}
	return server, nil
}

func identityConfig(o *options, host *host) storeidentity.Config {
	return storeidentity.Config{Prefix: o.recommended.Etcd.StorageConfig.Prefix, Host: host.client, Namespace: o.namespace, Abandon: o.acceptNewStore}
}

// claimStore checks that etcd holds the store which the host cluster knows.
func claimStore(ctx context.Context, o *options, host *host, etcd *openedEtcd) (*storeidentity.Store, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	config := identityConfig(o, host)
	config.Etcd, config.Shared = etcd.Client, etcd.embedded != nil && !etcd.alone
	store, err := storeidentity.Claim(ctx, config)
	if err == nil && etcd.alone {
		err = storeidentity.Record(config).ServeAlone(ctx, etcd.embedded.Restored)
	}
	return store, err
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
