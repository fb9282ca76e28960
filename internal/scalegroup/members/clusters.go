package members

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/watches"
)

// Config says how to reach the host cluster, and where the others are registered.
type Config struct {
	Host *rest.Config
	// Loopback reaches OwnGroups, the API groups that this server serves, without a detour through the host.
	Loopback  *rest.Config
	OwnGroups []string
	// Secrets holds the Secret "cluster-NAME" of each remote cluster in Namespace, the server's own.
	Secrets   corev1client.SecretsGetter
	Namespace string
	// AllowInsecure accepts kubeconfigs that use HTTP or unverified TLS.
	AllowInsecure bool
}

// Clusters reaches workloads wherever they are. It keeps in touch with a remote cluster only
// while one of its workloads is being read or synced.
type Clusters struct {
	config         Config
	timing         timing
	host, loopback *cluster
	// remotes are by name. Each watches its Secret.
	remotes watches.Set[string, *cluster]
}

// NewClusters contacts no cluster yet.
func NewClusters(config Config) (*Clusters, error) {
	return newClusters(config, defaultTiming)
}

func newClusters(config Config, t timing) (*Clusters, error) {
	host, err := connect(config.Host, t)
	if err != nil {
		return nil, fmt.Errorf("building a client for members in the host cluster: %w", err)
	}
	loopback, err := connect(config.Loopback, t)
	if err != nil {
		return nil, fmt.Errorf("building a client for members of the server's own kinds: %w", err)
	}
	c := &Clusters{config: config, timing: t, host: newCluster(host), loopback: newCluster(loopback)}
	c.remotes.Open = c.openRemote
	return c, nil
}

// LocalKind asks the host cluster how it serves a kind now.
func (c *Clusters) LocalKind(ctx context.Context, kind schema.GroupVersionKind) (kinds.Kind, error) {
	return c.local(kind.Group).present.Load().conn.kinds.Refresh(ctx, kind)
}

// Read reads a workload once. It fails at once if the workload's cluster is known to be down.
func (c *Clusters) Read(ctx context.Context, ref Ref) (Scale, error) {
	cluster, done := c.hold(ref)
	defer done()
	p, err := cluster.await(ctx)
	if err != nil {
		return Scale{}, err
	}
	if p.err != nil {
		return Scale{}, p.err
	}
	return p.conn.read(ctx, ref)
}

func (c *Clusters) local(group string) *cluster {
	if slices.Contains(c.config.OwnGroups, group) {
		return c.loopback
	}
	return c.host
}

// hold keeps in touch with a workload's cluster until done is called.
func (c *Clusters) hold(ref Ref) (_ *cluster, done func()) {
	if ref.Cluster == "" {
		return c.local(ref.Kind.Group), func() {}
	}
	return c.remotes.Hold(ref.Cluster, c.config.Namespace)
}

func (c *Clusters) openRemote(ctx context.Context, name, namespace string) *cluster {
	r := &remote{
		cluster: newCluster(nil), timing: c.timing, allowInsecure: c.config.AllowInsecure,
		secrets: c.config.Secrets.Secrets(namespace), namespace: namespace, secret: secretPrefix + name,
	}
	go r.run(ctx)
	return r.cluster
}
