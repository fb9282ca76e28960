package apiserver

import (
	unlisted "scalebridge.dev/scalebridge/internal/guarding"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/controller/guarding"
	"scalebridge.dev/scalebridge/pkg/hpametrics"
	"scalebridge.dev/scalebridge/pkg/registry/rolloutguard"
)

func wireGuard(w *wiring) error {
	mode, window := scalebridgev1.RolloutGuardMode(w.options.rolloutGuard), w.options.guardWindow
	metrics, err := hpametrics.NewReader(w.host.config)
	if err != nil {
		return err
	}
	controller, err := guarding.New(guarding.Config{
		DefaultMode: mode,
		Window:      window,
		Client:      w.client,
		Informers:   w.informers,
		Pods:        w.pods,
		Autoscalers: w.autoscalers,
	})
	if err != nil {
		return err
	}
	w.tasks = append(w.tasks, controller.Run)
	w.controllers = append(w.controllers, controller.Lead)

	if w.scale.Unlisted, err = unlisted.NewUnlistedUsers(w.autoscalers, w.scale.Events, w.options.autoscalerUsers); err != nil {
		return err
	}
	rolloutguard.RegisterMetrics()
	w.scale.Guard = &rolloutguard.Guard{
		DefaultMode: mode,
		Window:      window,
		Timeout:     w.options.guardTimeout,
		Host:        w.host.client,
		Pods:        w.pods,
		Autoscalers: w.autoscalers,
		Metrics:     metrics,
		Events:      w.scale.Events,
		Status:      controller,
	}
	return nil
}
