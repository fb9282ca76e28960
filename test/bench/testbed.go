package main

import (
	"cmp"
	"context"
	_ "embed"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"scalebridge.dev/scalebridge/test/cluster"
)

// namespace holds every object. One namespace is the worst case for any lookup
// that scans.
const namespace = metav1.NamespaceDefault

//go:embed setup.yaml
var setup string

// A testbed is a cluster with the peers installed, and a user who may only scale.
type testbed struct {
	*cluster.Cluster
	scaler    *http.Client
	namespace string
	// forwarder is the client of the forwarding server, which counts its writes.
	forwarder rest.Interface
	forwards  atomic.Int32
}

// noControllers keeps the controller manager from acting on the peers' objects.
var noControllers = []string{}

func (b *bench) startTestbed(ctx context.Context, options cluster.Options) (*testbed, error) {
	progress("starting a cluster")
	options.NoControllerManager, options.Scalebridge = true, installations[b.store]
	c, err := cluster.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	e := &testbed{Cluster: c, namespace: namespace}
	if err := e.install(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return e, nil
}

func (e *testbed) install(ctx context.Context) error {
	if err := e.Apply(ctx, "", setup); err != nil {
		return err
	}
	if err := e.EnsureNamespace(ctx, cluster.UnauditedNamespace); err != nil {
		return err
	}
	user, err := e.ServiceAccount(ctx, cluster.UnauditedNamespace, "scaler")
	if err != nil {
		return err
	}
	if e.scaler, err = rest.HTTPClientFor(user.Config); err != nil {
		return err
	}
	forwarder, err := e.ServiceAccount(ctx, cluster.UnauditedNamespace, "forwarder")
	if err != nil {
		return err
	}
	e.forwarder = forwarder.Kube.Discovery().RESTClient()
	if err := e.Aggregate(ctx, "constant", serveConstant(constants), constants.GroupVersion()); err != nil {
		return err
	}
	if err := e.Aggregate(ctx, "forwarding", http.HandlerFunc(e.serveForwarding), forwarded.GroupVersion()); err != nil {
		return err
	}
	return e.ControllerManager.Start(ctx)
}

// in returns the testbed for another namespace, which it creates.
func (e *testbed) in(ctx context.Context, namespace string) (*testbed, error) {
	return &testbed{Cluster: e.Cluster, scaler: e.scaler, namespace: namespace}, e.EnsureNamespace(ctx, namespace)
}

// inParallel calls do for each index below count, a few at a time.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	const workers, reportEvery = 16, 1000
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	var done atomic.Int64
	for i := 0; i < count && groupCtx.Err() == nil; i++ {
		group.Go(func() error {
			err := do(groupCtx, i)
			if n := done.Add(1); n%reportEvery == 0 {
				progress("  %d of %d", n, count)
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
