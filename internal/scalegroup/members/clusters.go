package members

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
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

	mu      sync.Mutex
	remotes map[string]*lease
}

// lease counts the users of a remote cluster.
type lease struct {
	cluster *cluster
	users   int
	stop    context.CancelFunc
}

// NewClusters contacts no cluster yet.
func NewClusters(config Config) (*Clusters, error) {
	return newClusters(config, defaultTiming)
}

func newClusters(config Config, t timing) (*Clusters, error) {
	host, err := connect(config.Host, t.request)
	if err != nil {
		return nil, fmt.Errorf("building a client for members in the host cluster: %w", err)
	}
	loopback, err := connect(config.Loopback, t.request)
	if err != nil {
		return nil, fmt.Errorf("building a client for members of the server's own kinds: %w", err)
	}
	return &Clusters{config: config, timing: t, host: newCluster(host), loopback: newCluster(loopback), remotes: map[string]*lease{}}, nil
}

// LocalKind asks the host cluster how it serves a kind now.
func (c *Clusters) LocalKind(ctx context.Context, kind schema.GroupVersionKind) (kinds.Kind, error) {
	return c.local(kind.Group).present.Load().conn.kinds.Refresh(ctx, kind)
}

// Read reads a workload once. It fails at once if the workload's cluster is known to be down.
func (c *Clusters) Read(ctx context.Context, ref Ref) (Scale, error) {
	cluster, release := c.acquire(ref)
	defer release()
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

func (c *Clusters) acquire(ref Ref) (_ *cluster, release func()) {
	if ref.Cluster == "" {
		return c.local(ref.Kind.Group), func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.remotes[ref.Cluster]
	if l == nil {
		// The cluster outlives the request that happens to be its first user.
		ctx, stop := context.WithCancel(context.Background())
		l = &lease{cluster: newCluster(nil), stop: stop}
		c.remotes[ref.Cluster] = l
		r := &remote{
			cluster: l.cluster, timing: c.timing, allowInsecure: c.config.AllowInsecure,
			secrets: c.config.Secrets.Secrets(c.config.Namespace), namespace: c.config.Namespace, secret: secretPrefix + ref.Cluster,
		}
		go r.run(ctx)
	}
	l.users++
	return l.cluster, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if l.users--; l.users == 0 {
			l.stop()
			delete(c.remotes, ref.Cluster)
		}
	}
}
