package members

import (
	"context"
	"errors"
	"net"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/watches"
)

// concurrentRequests spares a cluster the burst of all its members being read at start-up.
const concurrentRequests = 64

// connection holds the clients of one API server.
type connection struct {
	discovery *discovery.DiscoveryClient
	kinds     *kinds.Resolver
	dynamic   dynamic.Interface
	metadata  metadata.Interface
	feeds     watches.Set[schema.GroupVersionKind, *feed]
	// hangUp closes the sockets. The next request opens a new one.
	hangUp func()

	timing timing
	slots  chan struct{}
}

func connect(config *rest.Config, t timing) (*connection, error) {
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: t.request}).DialContext)
	config = rest.CopyConfig(config)
	config.Dial, config.QPS, config.UserAgent = dialer.DialContext, -1, "scalebridge"
	config.WarningHandlerWithContext = rest.NoWarnings{}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// The transport adds the credentials, so it would take them along to wherever a redirect points.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	c := &connection{hangUp: dialer.CloseAll, timing: t, slots: make(chan struct{}, concurrentRequests)}
	c.feeds.Open = func(ctx context.Context, kind schema.GroupVersionKind, namespace string) *feed {
		return newSharedFeed(ctx, t, c.watchFunc(kind, namespace))
	}
	if c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	c.kinds = kinds.NewResolver(c.discovery)
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	return c, nil
}

// do makes a request. Its time-out starts when its turn comes.
func (c *connection) do(ctx context.Context, request func(context.Context) error) error {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return explain(ctx.Err())
	}
	ctx, cancel := context.WithTimeout(ctx, c.timing.request)
	defer cancel()
	return explain(request(ctx))
}

// ping fails unless the API server answers and accepts the credentials. It needs no right.
func (c *connection) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.timing.request)
	defer cancel()
	err := c.discovery.RESTClient().Get().AbsPath("version").MaxRetries(0).Do(ctx).Error()
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		if code := status.Status().Code; code > http.StatusUnauthorized && code < http.StatusInternalServerError {
			return nil
		}
	}
	return explain(err)
}
