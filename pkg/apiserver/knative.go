package apiserver

import (
	"k8s.io/client-go/dynamic"

	"scalebridge.dev/scalebridge/internal/knative"
)

// wireKnative adds the retirement of Revisions, which needs no API and adds nothing to readiness.
func wireKnative(w *wiring) error {
	client, err := dynamic.NewForConfig(w.host.config)
	if err != nil {
		return err
	}
	controller := &knative.Controller{
		Host: w.host.client, Dynamic: client, Pods: w.pods, Recorder: w.recorder, Namespace: w.options.namespace,
		HPAs: w.host.informers.Autoscaling().V2().HorizontalPodAutoscalers().Lister(),
	}
	w.controllers = append(w.controllers, controller.Run)
	return controller.Start(w.host.informers.Core().V1().Namespaces())
}
