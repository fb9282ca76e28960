package apiserver

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
)

// startTimeout is how long etcd, or the Secret of the certificate, may be waited for before the server gives up.
const startTimeout = 20 * time.Second

// run starts the server in stages, the ones that fail on a user's mistake first, and serves until ctx ends.
func run(ctx context.Context, o *options) error {
	if serving := o.recommended.SecureServing; !serving.PermitPortSharing && !serving.PermitAddressSharing {
		address := net.JoinHostPort(serving.BindAddress.String(), strconv.Itoa(serving.BindPort))
		listener, _, err := genericoptions.CreateListener(serving.BindNetwork, address, net.ListenConfig{})
		if err != nil {
			return fmt.Errorf("%w (choose another --secure-port)", err)
		}
		serving.Listener = listener
	}
	host, err := connectToHost(ctx, o.kubeconfig)
	if err != nil {
		return err
	}
	w, err := newWiring(ctx, o, host)
	if err != nil {
		return err
	}
	w.tasks = append(w.tasks, paceCollector)
	if err := wirePipeline(w); err != nil {
		return err
	}
	if err := wireInPlace(ctx, w); err != nil {
		return err
	}
	if err := wireWebhooks(w); err != nil {
		return err
	}
	if err := wireHeldWorkloads(w); err != nil {
		return err
	}
	if o.knative {
		if err := wireKnative(w); err != nil {
			return err
		}
	}
	if o.serveAPI {
		return runWithAPI(ctx, w)
	}

	if err := w.retireAPI(ctx); err != nil {
		return err
	}
	// The library turns these on by default, and only the API has a use for them.
	o.recommended.Etcd, o.recommended.Admission, o.recommended.Features.EnablePriorityAndFairness = nil, nil, false
	if err := w.applyFlags(ctx); err != nil {
		return err
	}
	server, err := w.newServer()
	if err != nil {
		return err
	}
	return w.run(ctx, server)
}

func (w *wiring) newServer() (*genericapiserver.GenericAPIServer, error) {
	server, err := w.config.Complete().New("scalebridge", genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	for path, handler := range w.webhooks() {
		server.Handler.NonGoRestfulMux.Handle(path, handler)
	}
	return server, server.AddPostStartHook("start-scalebridge", func(hook genericapiserver.PostStartHookContext) error {
		w.start(hook.Context)
		return nil
	})
}

// run serves, and stands for the Lease, until ctx ends.
func (w *wiring) run(ctx context.Context, server *genericapiserver.GenericAPIServer) error {
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return server.PrepareRun().RunWithContext(ctx) })
	running.Go(func() error { w.campaign(ctx); return nil })
	return running.Wait()
}
