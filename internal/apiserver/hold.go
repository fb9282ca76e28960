package apiserver

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/hold"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
)

// stockScaleDownWindow is the default of the controller manager's --horizontal-pod-autoscaler-downscale-stabilization.
// No API tells the real one, but --guard-window is to be set above it.
const stockScaleDownWindow = 5 * time.Minute

func newHolds(w *wiring, reconciler *pipeline.Reconciler) (*hold.Holds, error) {
	client, err := versioned.NewForConfig(w.host.config)
	if err != nil {
		return nil, fmt.Errorf("building a client for ScaleHolds: %w", err)
	}
	holds, err := hold.New(hold.Config{
		Host: client, HPAs: w.host.informers.Autoscaling().V2().HorizontalPodAutoscalers(), Autoscalers: w.autoscalers,
		Pods: w.pods, Scales: w.scales, Events: w.events, Enqueue: reconciler.Enqueue,
		DefaultWindow: min(stockScaleDownWindow, w.options.guardWindow),
		IsSent: func(ctx context.Context, kind schema.GroupVersionKind, name cache.ObjectName) bool {
			return w.serves(kind.Group) || w.hooks.Sends(ctx, hold.Webhook, kind, name)
		},
	})
	if err != nil {
		return nil, err
	}
	w.tasks, w.controllers, w.inUse = append(w.tasks, holds.Run), append(w.controllers, holds.Lead), append(w.inUse, holds.NamespacesInUse)
	w.config.AddReadyzChecks(healthz.NamedCheck("holds", holds.Ready))
	return holds, holds.RegisterMetrics()
}

// wireHeldWorkloads has the writes to the workloads that are held sent to the pipeline.
func wireHeldWorkloads(w *wiring) error {
	w.hooks.Feed(hold.Webhook, w.inPlaceOnly(w.holds.Needs))
	return w.holds.Inform(w.hooks)
}
