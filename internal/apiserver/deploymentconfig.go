package apiserver

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	configcontroller "scalebridge.dev/scalebridge/internal/deploymentconfig"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/orphans"
	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	"scalebridge.dev/scalebridge/pkg/registry/deploymentconfig"
)

const registrationPeriod = 10 * time.Second

func wireDeploymentConfigs(ctx context.Context, w *apiWiring) error {
	w.follow(appsv1.SchemeGroupVersion, "deploymentconfigs", &appsv1.DeploymentConfig{})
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
	w.serve(appsv1.SchemeGroupVersion, storage)
	reconcile := func(ctx context.Context) error { return w.registrar.Withdraw(ctx, apps.OpenShiftGroupName) }
	if w.options.serveOpenShiftGroup {
		reconcile = w.registrar.RegisterOpenShiftGroup
		w.serve(openshiftappsv1.SchemeGroupVersion, deploymentconfig.AsOpenShift(storage))
	}
	if w.options.registerOpenShiftGroup {
		w.tasks = append(w.tasks, func(ctx context.Context) { keepOpenShiftGroup(ctx, reconcile) })
	}
	if err := orphanForgotten(ctx, w); err != nil {
		return err
	}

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
	return w.guard.Serve(subject.DeploymentConfig.GroupKind(), guard.DeploymentConfigs(w.informers.Apps().V1().DeploymentConfigs(), w.client.AppsV1()))
}

// preferredConfigVersion is the version that an HPA is given for a DeploymentConfig.
func preferredConfigVersion(o *options) schema.GroupVersion {
	if o.serveOpenShiftGroup {
		return openshiftappsv1.SchemeGroupVersion
	}
	return appsv1.SchemeGroupVersion
}

// orphanForgotten protects the pods of DeploymentConfigs that the store does not have.
func orphanForgotten(ctx context.Context, w *apiWiring) error {
	configs := w.resources[appsv1.SchemeGroupVersion]["deploymentconfigs"].(orphans.Configs)
	w.orphans = &orphans.Sweep{Host: w.host.metadata, Configs: configs, Recorder: w.recorder}
	w.tasks = append(w.tasks, w.orphans.Finish)
	return w.orphans.Start(ctx)
}

// onceWorkloadsAreListed holds back a controller that would take an empty cache for an empty cluster.
func (w *wiring) onceWorkloadsAreListed(controller func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		if cache.WaitForCacheSync(ctx.Done(), func() bool { return w.host.informers.Lacks("replicationcontrollers") == nil }) {
			controller(ctx)
		}
	}
}

// keepOpenShiftGroup calls reconcile again and again, and logs an error once for as long as it lasts.
func keepOpenShiftGroup(ctx context.Context, reconcile func(context.Context) error) {
	var last string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		attempt, cancel := context.WithTimeout(ctx, reachTimeout)
		defer cancel()
		err := reconcile(attempt)
		if err != nil && err.Error() != last && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not reconcile the APIService of apps.openshift.io")
		}
		last = fmt.Sprint(err)
	}, registrationPeriod)
}
