package apiserver

import (
	"k8s.io/apiserver/pkg/admission"

	"scalebridge.dev/scalebridge/internal/guarding"
	"scalebridge.dev/scalebridge/pkg/admission/hpawebhook"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	configcontroller "scalebridge.dev/scalebridge/pkg/controller/deploymentconfig"
	"scalebridge.dev/scalebridge/pkg/registry/deploymentconfig"
)

func wireDeploymentConfigs(w *wiring) error {
	storage, err := deploymentconfig.NewStorage(deploymentconfig.Config{
		Typer:         w.scheme,
		Options:       w.config.RESTOptionsGetter,
		Reader:        w.reader,
		Scale:         w.scale,
		Autoscalers:   w.autoscalers,
		Host:          w.host.client.CoreV1(),
		Pods:          w.pods,
		ImageRegistry: w.options.imageStreamRegistry,
		Admission:     w.config.AdmissionControl,
		AdmissionObjects: &admission.RuntimeObjectInterfaces{
			ObjectCreater: w.scheme, ObjectTyper: w.scheme, ObjectDefaulter: w.scheme, ObjectConvertor: w.scheme,
			EquivalentResourceMapper: w.config.EquivalentResourceRegistry,
		},
	})
	if err != nil {
		return err
	}
	w.serve(appsv1.SchemeGroupVersion, storage.Resources())
	preferred := appsv1.SchemeGroupVersion
	if w.options.serveOpenShiftGroup {
		preferred = openshiftappsv1.SchemeGroupVersion
		w.serve(openshiftappsv1.SchemeGroupVersion, storage.OpenShiftResources())
	}
	w.handlers[hpawebhook.Path] = hpawebhook.New(preferred)

	controller, err := configcontroller.New(configcontroller.Config{
		Client:        w.client.AppsV1(),
		Configs:       w.informers.Apps().V1().DeploymentConfigs(),
		Host:          w.host.client,
		HostInformers: w.host.informers,
		Pods:          w.pods,
		Recorder:      w.recorder,
		ImageRegistry: w.options.imageStreamRegistry,
	})
	if err != nil {
		return err
	}
	w.controllers = append(w.controllers, w.onceWorkloadsAreListed(controller.Run))
	return w.guard.Watch(guarding.DeploymentConfigs(w.informers.Apps().V1().DeploymentConfigs(), w.client.AppsV1()))
}
