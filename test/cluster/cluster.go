// Package cluster runs a real Kubernetes control plane on loopback, with
// Scalebridge installed from artifacts/install.yaml.
//
// etcd, kube-apiserver and kube-controller-manager are the real programs. Only
// the nodes (package kubelet) and the metrics APIs (package metrics) are
// simulated. It needs neither containers nor root. Package clustertest adds
// helpers that take a testing.T.
package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/metrics"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// The clocks of a cluster, short so that tests are quick. As in production, the
// guard outlasts the HPA's memory.
const (
	DefaultHPAPeriod       = time.Second
	DownscaleStabilization = 5 * time.Second
	GuardWindow            = 20 * time.Second
)

// Options shape a cluster. The zero value gives the default installation.
type Options struct {
	// KubernetesVersion is a minor release such as "1.30"; see tools.Kubernetes.
	KubernetesVersion string
	// HPAPeriod is how often each HPA is evaluated.
	HPAPeriod time.Duration
	// APIServerFlags and ControllerManagerFlags come last, and so override.
	APIServerFlags, ControllerManagerFlags []string
	// Controllers, if set, are all that run, beside those of roles and accounts.
	Controllers []string
	// NoControllerManager leaves ControllerManager unstarted.
	NoControllerManager bool
	// NoMetrics leaves the metrics APIs unregistered.
	NoMetrics bool
	// Fsync makes kube-apiserver's etcd as durable, and as slow, as a real one.
	Fsync bool
	// NoScalebridge leaves Scalebridge out, until Install is called.
	NoScalebridge bool
	// Scalebridge says how to install it.
	Scalebridge Installation
	// NodeAddress prepares the cluster for a real node at that address, which the
	// caller starts: nothing is simulated, every controller runs with its default
	// timings, and kube-apiserver listens on every interface. See package node.
	NodeAddress string
	// Progress, if set, is told of each step.
	Progress func(step string)
}

// A Cluster is a running control plane. Its embedded Client is an administrator.
type Cluster struct {
	*Client
	// Dir holds the logs, certificates and data.
	Dir string

	APIServer, ControllerManager *Process
	// Servers are the replicas of Scalebridge, and Server is the first.
	Servers []*Server
	Server  *Server
	// Etcd is Scalebridge's external etcd, or nil if it embeds its own.
	Etcd *Etcd

	Kubelet *kubelet.Kubelet
	Metrics *metrics.Server
	// CA signs the host's certificate and those of its users.
	CA *Authority

	options  Options
	binDir   string
	hostPort int
	lifetime context.Context // It ends at Stop, unlike the context of any call.

	mu       sync.Mutex
	cleanups []func()
}

// Start brings a cluster up. The context bounds the start only; the cluster
// runs until Stop, or until this process ends.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	binDir, err := tools.Kubernetes(ctx, options.KubernetesVersion)
	if err != nil {
		return nil, err
	}
	if !options.NoScalebridge {
		// Code that does not compile should fail before anything starts.
		if err := options.Scalebridge.complete(ctx); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp("", "scalebridge-")
	if err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Cluster{Dir: dir, options: options, binDir: binDir, lifetime: lifetime}
	c.onStop(cancel)
	if err := c.start(ctx); err != nil {
		if ctx.Err() != nil {
			c.Stop()
			return nil, err
		}
		c.Halt()
		return nil, fmt.Errorf("%w\n(the logs are in %s)", err, dir)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	c.progress("starting etcd and kube-apiserver")
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	if c.options.NodeAddress == "" {
		c.progress("starting the simulated nodes and metrics")
		if err := c.startSimulators(ctx); err != nil {
			return err
		}
	}
	if !c.options.NoScalebridge {
		c.progress("installing Scalebridge")
		if err := c.Install(ctx, c.options.Scalebridge); err != nil {
			return err
		}
	}
	if err := c.configureControllerManager(); err != nil || c.options.NoControllerManager {
		return err
	}
	// It starts last because it reads discovery only every 30 seconds.
	c.progress("starting kube-controller-manager")
	return c.ControllerManager.Start(ctx)
}

// Stop ends every process and removes Dir.
func (c *Cluster) Stop() {
	c.Halt()
	_ = os.RemoveAll(c.Dir) // At worst a temporary directory stays.
}

// Halt ends every process, and keeps Dir for its logs.
func (c *Cluster) Halt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
	c.cleanups = nil
}

func (c *Cluster) onStop(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}

func (c *Cluster) path(elem ...string) string {
	return filepath.Join(c.Dir, filepath.Join(elem...))
}

func (c *Cluster) progress(step string) {
	if c.options.Progress != nil {
		c.options.Progress(step)
	}
}
