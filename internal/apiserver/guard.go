package apiserver

import (
	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// wireGuard comes before the kinds, each of which adds itself to the guard.
func wireGuard(w *wiring) error {
	metrics, err := hpametrics.NewReader(w.host.config)
	if err != nil {
		return err
	}
	g := &guard.Guard{
		DefaultMode: scalebridgev1.RolloutGuardMode(w.options.rolloutGuard),
		Window:      w.options.guardWindow,
		Timeout:     w.options.guardTimeout,
		Host:        w.host.client,
		Pods:        w.pods,
		Autoscalers: w.autoscalers,
		Metrics:     metrics,
		Namespaces:  w.host.informers.Core().V1().Namespaces().Lister(),
		Events:      w.events,
	}
	controller := guard.NewController(g)
	w.guard, w.tasks, w.controllers = g, append(w.tasks, controller.Run), append(w.controllers, controller.Lead)
	guard.RegisterMetrics()
	g.Users, err = guard.NewUsers(w.autoscalers, w.events, w.options.autoscalerUsers)
	return err
}
