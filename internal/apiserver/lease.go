package apiserver

import (
	"context"
	"os"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

const (
	leaseName     = "scalebridge"
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// campaign runs the controllers whenever this replica holds the Lease, until ctx ends. A replica
// that loses the Lease goes on serving, and stands again.
func (w *wiring) campaign(ctx context.Context) {
	select {
	case <-w.synced:
	case <-ctx.Done():
		return
	}
	// No two live processes share a host and an address, and one that restarts can take up its
	// Lease without waiting for it to expire.
	hostname, _ := os.Hostname()
	identity := hostname + "_" + w.config.SecureServing.Listener.Addr().String()

	// term is full while controllers run. The Lease is given up only once they have stopped.
	term := make(chan struct{}, 1)
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		term <- struct{}{}
		defer func() { <-term }()
		resign()
	})
	election := leaderelection.LeaderElectionConfig{
		Name: leaseName,
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: w.options.namespace, Name: leaseName},
			Client:     w.host.client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration:   leaseDuration,
		RenewDeadline:   renewDeadline,
		RetryPeriod:     retryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) {
				leading, stop := context.WithCancel(leading)
				defer stop()
				defer context.AfterFunc(ctx, stop)()
				// The last term's controllers may still be finishing.
				term <- struct{}{}
				defer func() { <-term }()
				var running sync.WaitGroup
				for _, controller := range w.controllers {
					running.Go(func() { controller(leading) })
				}
				running.Wait()
			},
			OnStoppedLeading: func() { klog.FromContext(ctx).Info("Not holding the Lease", "identity", identity) },
		},
	}
	for electing.Err() == nil {
		leaderelection.RunOrDie(electing, election)
	}
}
