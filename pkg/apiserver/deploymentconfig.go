package apiserver

import (
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	"scalebridge.dev/scalebridge/pkg/registry/deploymentconfig"
)

func wireDeploymentConfigs(w *wiring) error {
	storage, err := deploymentconfig.NewStorage(deploymentconfig.Config{
		Typer:       w.scheme,
		Options:     w.config.RESTOptionsGetter,
		Reader:      w.reader,
		Scale:       w.scale,
		Autoscalers: w.autoscalers,
	})
	if err != nil {
		return err
	}
	w.serve(appsv1.SchemeGroupVersion, storage.Resources())
	if w.options.serveOpenShiftGroup {
		w.serve(openshiftappsv1.SchemeGroupVersion, storage.OpenShiftResources())
	}
	return nil
}
