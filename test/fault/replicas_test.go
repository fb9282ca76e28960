package fault

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

const serverName = "scalebridge." + cluster.ServerNamespace + ".svc"

// This runs alone: a kube-apiserver that is starved of CPU can be late to notice a closed connection.
func TestTwoReplicasFromTheChart(t *testing.T) {
	c := clustertest.Start(t, cluster.Options{Scalebridge: cluster.Installation{
		Manifest:    render(t, externalEtcd),
		EtcdMembers: 1,
		Flags:       []string{"--shutdown-delay-duration=8s", "--tls-validity=2m"},
	}})
	if len(c.Servers) != 2 {
		t.Fatalf("with an external etcd the chart runs %d replicas, want 2", len(c.Servers))
	}
	t.Run("a rolling restart and a new CA fail no request", func(t *testing.T) {
		ns := clustertest.NewNamespace(t, c)
		ns.Apply(config("web", 1, "app:1"))
		read := func(int32) error {
			_, err := doScale(t.Context(), scaleRequest(c.Client, "GET", ns.Name, "web"))
			return err
		}
		write := func(n int32) error {
			if body, err := scaleWrite(c.Client, ns.Name, "web", "", 1+n/50%2).DoRaw(t.Context()); err != nil {
				return fmt.Errorf("%w: %s", err, body)
			}
			return nil
		}
		// A replica ends its watches as it stops, and their connections must not come to carry a write.
		for range 20 {
			go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
				if w, err := c.Scalebridge.ScalebridgeV1().ScaleGroups(ns.Name).Watch(ctx, metav1.ListOptions{}); err == nil {
					<-w.ResultChan()
					w.Stop()
				}
			}, time.Second)
		}
		// This many writers make it likely that one is on the wire when a connection ends.
		stop := repeatedly(t, append(slices.Repeat([]func(int32) error{write}, 8), read, read)...)
		for _, server := range c.Servers {
			clustertest.Must(t, server.Terminate(t.Context()))
			clustertest.Must(t, server.Start(t.Context()))
		}
		replaceCA(t, c)
		stop()
	})
	t.Run("the Lease moves and a rollout finishes", func(t *testing.T) {
		ns := clustertest.NewNamespace(t, c)
		deploy(t, ns, "web", 3, "app:1")
		leader := leaseHolder(t, c)
		ns.Apply(strings.Replace(config("web", 3, "app:2"), "  replicas:", "  minReadySeconds: 2\n  replicas:", 1))
		clustertest.Eventually(t, func() error {
			if len(ns.Pods("deployment=web-2")) == 0 {
				return errors.New("the rollout has not begun")
			}
			return nil
		})
		leader.Kill()
		if len(ns.Pods("deployment=web-1")) == 0 {
			t.Fatal("the rollout was over before its controller was killed")
		}
		waitForRollout(t, ns, "web", 3, "app:2")
		if leaseHolder(t, c) == leader {
			t.Error("the killed replica still holds the Lease")
		}
	})
}

// replaceCA deletes the Secret, and returns once no registration trusts the old CA. All the while,
// new connections to each replica verify with the bundle that is published at that moment.
func replaceCA(t *testing.T, c *cluster.Cluster) {
	before, err := publishedBundles(t.Context(), c)
	clustertest.Must(t, err)
	stop := repeatedly(t, func(n int32) error {
		bundle, err := bundleOf(t.Context(), c, "v1.apps.openshift.io")
		if err == nil {
			_, err = handshake(t.Context(), c.Servers[int(n)%len(c.Servers)], bundle)
		}
		return err
	})
	clustertest.Must(t, c.Kube.CoreV1().Secrets(cluster.ServerNamespace).Delete(t.Context(), "scalebridge-tls", metav1.DeleteOptions{}))
	clustertest.Eventually(t, func() error {
		bundles, err := publishedBundles(t.Context(), c)
		if slices.ContainsFunc(bundles, func(b []byte) bool { return bytes.Contains(b, before[0]) || !bytes.Equal(b, bundles[0]) }) {
			return errors.New("a registration still trusts the old CA")
		}
		return err
	})
	stop()
}

func publishedBundles(ctx context.Context, c *cluster.Cluster) ([][]byte, error) {
	webhooks, err := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, "scalebridge", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	bundles := [][]byte{webhooks.Webhooks[0].ClientConfig.CABundle}
	for _, name := range []string{"v1.scalebridge.dev", "v1.apps.scalebridge.dev", "v1.apps.openshift.io"} {
		bundle, err := bundleOf(ctx, c, name)
		if err != nil {
			return nil, err
		}
		bundles = append(bundles, bundle)
	}
	return bundles, nil
}

func bundleOf(ctx context.Context, c *cluster.Cluster, apiService string) ([]byte, error) {
	registration, err := c.Dynamic.Resource(cluster.APIServices).Get(ctx, apiService, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	bundle, _, _ := unstructured.NestedString(registration.Object, "spec", "caBundle")
	return base64.StdEncoding.DecodeString(bundle)
}

// handshake returns the certificate that a replica shows to a new connection.
func handshake(ctx context.Context, server *cluster.Server, bundle []byte) (*x509.Certificate, error) {
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: serverName}}
	dialer.Config.RootCAs.AppendCertsFromPEM(bundle)
	connection, err := dialer.DialContext(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", server.Port))
	if err != nil {
		return nil, err
	}
	return connection.(*tls.Conn).ConnectionState().PeerCertificates[0], connection.Close()
}

func leaseHolder(t *testing.T, c *cluster.Cluster) *cluster.Server {
	t.Helper()
	lease, err := c.Kube.CoordinationV1().Leases(cluster.ServerNamespace).Get(t.Context(), "scalebridge", metav1.GetOptions{})
	clustertest.Must(t, err)
	for _, server := range c.Servers {
		if strings.HasSuffix(*lease.Spec.HolderIdentity, fmt.Sprintf(":%d", server.Port)) {
			return server
		}
	}
	t.Fatalf("no replica is the holder %q", *lease.Spec.HolderIdentity)
	return nil
}
