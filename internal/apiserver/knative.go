package apiserver

import (
	"scalebridge.dev/scalebridge/internal/knative"
	"scalebridge.dev/scalebridge/internal/kube/optin"
)

// wireKnative adds the retirement of Revisions, which needs no API and adds nothing to readiness.
func wireKnative(w *wiring) error {
	controller := &knative.Controller{
		Host: w.host.client, Dynamic: w.host.dynamic, Pods: w.pods, Recorder: w.recorder, Namespace: w.options.namespace,
		HPAs: w.host.informers.Autoscaling().V2().HorizontalPodAutoscalers().Lister(),
	}
	w.controllers, w.inUse = append(w.controllers, controller.Run), append(w.inUse, w.labelled(optin.Knative))
	return controller.Start(w.host.informers.Core().V1().Namespaces())
}
