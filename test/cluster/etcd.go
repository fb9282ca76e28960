package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// Etcd is a cluster of etcd processes that demands TLS client certificates.
type Etcd struct {
	// Members and Endpoints are in the same order. Starting a member waits
	// until it has a leader, so Launch all but the last of several.
	Members   []*Process
	Endpoints []string
	// Client is connected to every member.
	Client *clientv3.Client

	certs string
}

// StartEtcd starts an etcd cluster of the given size that lives until Stop. A
// quota of 0 is etcd's default.
func (c *Cluster) StartEtcd(ctx context.Context, members int, quotaBytes int64) (*Etcd, error) {
	binary, err := tools.Build(ctx, "./test/cluster/etcdmember")
	if err != nil {
		return nil, err
	}
	configs, endpoints, err := c.configureEtcd(members, true, quotaBytes)
	if err != nil {
		return nil, err
	}
	e := &Etcd{Endpoints: endpoints, certs: c.path("host")}
	tlsConfig, err := transport.TLSInfo{CertFile: e.certs + ".crt", KeyFile: e.certs + ".key", TrustedCAFile: e.certs + "-ca.crt"}.ClientConfig()
	if err != nil {
		return nil, err
	}
	if e.Client, err = clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: tlsConfig, Logger: zap.NewNop()}); err != nil {
		return nil, err
	}
	c.onStop(func() { _ = e.Client.Close() })
	for i, name := range configs {
		member := c.newProcess(name, binary, []string{c.path(name + ".yaml")}, func(ctx context.Context) error {
			_, err := e.leads(ctx, i)
			return err
		})
		if err := member.Launch(); err != nil {
			return nil, err
		}
		e.Members = append(e.Members, member)
	}
	for _, member := range e.Members {
		if err := member.Start(ctx); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Flags returns the flags that make an API server use this etcd.
func (e *Etcd) Flags() []string {
	return []string{
		"--etcd-servers=" + strings.Join(e.Endpoints, ","),
		"--etcd-cafile=" + e.certs + "-ca.crt",
		"--etcd-certfile=" + e.certs + ".crt",
		"--etcd-keyfile=" + e.certs + ".key",
	}
}

// Leader waits until a member leads, and returns it.
func (e *Etcd) Leader(ctx context.Context) (leader *Process, err error) {
	err = Poll(ctx, func(ctx context.Context) error {
		for i, member := range e.Members {
			if leads, _ := e.leads(ctx, i); leads {
				leader = member
				return nil
			}
		}
		return errors.New("no etcd member leads")
	})
	return leader, err
}

// leads fails if the member does not answer or knows of no leader.
func (e *Etcd) leads(ctx context.Context, member int) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	status, err := e.Client.Status(ctx, e.Endpoints[member])
	if err != nil {
		return false, err
	}
	if status.Leader == 0 {
		return false, errors.New("the etcd member has no leader")
	}
	return status.Leader == status.Header.MemberId, nil
}

// startHostEtcd runs kube-apiserver's store inside this process.
func (c *Cluster) startHostEtcd(ctx context.Context) (endpoint string, err error) {
	names, endpoints, err := c.configureEtcd(1, false, 0)
	if err != nil {
		return "", err
	}
	config, err := embed.ConfigFromFile(c.path(names[0] + ".yaml"))
	if err != nil {
		return "", err
	}
	member, err := embed.StartEtcd(config)
	if err != nil {
		return "", fmt.Errorf("starting etcd: %w", err)
	}
	c.onStop(member.Close)
	select {
	case <-member.Server.ReadyNotify():
		return endpoints[0], nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// configureEtcd writes NAME.yaml for each member of a new etcd cluster.
func (c *Cluster) configureEtcd(members int, secure bool, quotaBytes int64) (names, endpoints []string, err error) {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	var peers, initial []string
	for range members {
		client, clientErr := FreePort()
		peer, peerErr := FreePort()
		if err := errors.Join(clientErr, peerErr); err != nil {
			return nil, nil, err
		}
		name, peerURL := fmt.Sprintf("etcd-%d", client), "http://"+address(peer)
		names, endpoints = append(names, name), append(endpoints, scheme+address(client))
		peers, initial = append(peers, peerURL), append(initial, name+"="+peerURL)
	}
	for i, name := range names {
		config := map[string]any{
			"name":                        name,
			"data-dir":                    c.path(name),
			"listen-client-urls":          endpoints[i],
			"advertise-client-urls":       endpoints[i],
			"listen-peer-urls":            peers[i],
			"initial-advertise-peer-urls": peers[i],
			"initial-cluster":             strings.Join(initial, ","),
			"quota-backend-bytes":         quotaBytes,
			"log-level":                   "warn",
			"log-outputs":                 []string{c.path(name + ".log")},
			"enable-grpc-gateway":         false,
			// Without fsync etcd also keeps commits in its own memory, which
			// is safe only for the one that is never killed.
			"unsafe-no-fsync": !secure && !c.options.Fsync,
		}
		if secure {
			certs := c.path("host")
			config["client-transport-security"] = map[string]any{
				"cert-file": certs + ".crt", "key-file": certs + ".key", "trusted-ca-file": certs + "-ca.crt", "client-cert-auth": true,
			}
		}
		data, err := yaml.Marshal(config)
		if err != nil {
			return nil, nil, err
		}
		if err := os.WriteFile(c.path(name+".yaml"), data, 0o600); err != nil {
			return nil, nil, err
		}
	}
	return names, endpoints, nil
}
