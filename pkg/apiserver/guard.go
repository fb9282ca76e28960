package apiserver

import (
	"scalebridge.dev/scalebridge/internal/guarding"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/hpametrics"
)

// wireGuard comes before the kinds, each of which adds itself to the guard.
func wireGuard(w *wiring) error {
	metrics, err := hpametrics.NewReader(w.host.config)
	if err != nil {
		return err
	}
	guard := &guarding.Guard{
		DefaultMode: scalebridgev1.RolloutGuardMode(w.options.rolloutGuard),
		Window:      w.options.guardWindow,
		Timeout:     w.options.guardTimeout,
		Host:        w.host.client,
		Pods:        w.pods,
		Autoscalers: w.autoscalers,
		Metrics:     metrics,
		Events:      w.scale.Events,
	}
	w.scale.Guard, w.guard = guard, guarding.NewController(guard)
	w.tasks = append(w.tasks, w.guard.Run)
	w.controllers = append(w.controllers, w.guard.Lead)
	guarding.RegisterMetrics()
	w.scale.Unlisted, err = guarding.NewUnlistedUsers(w.autoscalers, w.scale.Events, w.options.autoscalerUsers)
	return err
}
