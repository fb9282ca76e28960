package apiserver

import (
	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	groupcontroller "scalebridge.dev/scalebridge/internal/scalegroup"
	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scalegroup"
)

func wireScaleGroups(w *apiWiring) error {
	informers := w.informers.Scalebridge().V1()
	identities := members.Identities{Targets: informers.ScaleTargets().Lister(), MappingOf: w.targets.MappingOf}
	ownGroups := []string{scalebridgev1.SchemeGroupVersion.Group}
	if w.options.deploymentConfigs {
		ownGroups = append(ownGroups, apps.GroupName)
	}
	if w.options.serveOpenShiftGroup {
		ownGroups = append(ownGroups, apps.OpenShiftGroupName)
		identities.Aliases = map[string]string{apps.OpenShiftGroupName: apps.GroupName}
	}
	clusters, err := members.NewClusters(members.Config{
		Host:      w.host.config,
		Loopback:  w.config.LoopbackClientConfig,
		OwnGroups: ownGroups,
		Secrets:   w.host.client.CoreV1(),
		Namespace: w.options.namespace,

		AllowInsecure: w.options.allowInsecureMembers,
	})
	if err != nil {
		return err
	}

	storage, err := scalegroup.NewStorage(scalegroup.Config{
		Typer:      w.scheme,
		Options:    w.config.RESTOptionsGetter,
		Reader:     w.reader,
		Scale:      w.scale,
		Access:     access.NewChecker(w.host.client.AuthorizationV1().SubjectAccessReviews()),
		Clusters:   clusters,
		Identities: identities,
	})
	if err != nil {
		return err
	}
	w.serve(scalebridgev1.SchemeGroupVersion, storage)

	controller, err := groupcontroller.New(groupcontroller.Config{
		Client:      w.client.ScalebridgeV1(),
		Informers:   informers,
		HPAs:        w.host.informers.Autoscaling().V2().HorizontalPodAutoscalers(),
		Autoscalers: w.autoscalers,
		Events:      w.events,
		Clusters:    clusters,
		Identities:  identities,
		Pods:        w.pods,
		Targets:     w.targets,
	})
	if err != nil {
		return err
	}
	w.controllers = append(w.controllers, controller.Run)
	return w.guard.Serve(subject.ScaleGroup.GroupKind(), guard.ScaleGroups(informers.ScaleGroups(), w.client.ScalebridgeV1()))
}
