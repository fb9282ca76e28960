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
		Events:      w.events,
	}
	w.reviewer, w.guard = guard, guarding.NewController(guard)
	w.tasks = append(w.tasks, w.guard.Run)
	w.controllers = append(w.controllers, w.guard.Lead)
	guarding.RegisterMetrics()
	w.users, err = guarding.NewUnlistedUsers(w.autoscalers, w.events, w.options.autoscalerUsers)
	return err
}
