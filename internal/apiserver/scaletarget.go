package apiserver

import (
	"context"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"scalebridge.dev/scalebridge/internal/guard"
	"scalebridge.dev/scalebridge/internal/keepcount"
	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	targetcontroller "scalebridge.dev/scalebridge/internal/scaletarget"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	profilecontroller "scalebridge.dev/scalebridge/internal/scaletarget/scaleprofile"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scaleprofile"
	"scalebridge.dev/scalebridge/pkg/registry/scaletarget"
)

const (
	// profileTimeout is how long readiness waits for the built-in profiles. A policy that refuses
	// them must not keep the server from starting.
	profileTimeout = 20 * time.Second
	profileRetry   = time.Second
)

func wireScaleTargets(w *apiWiring) error {
	if err := wireScaleProfiles(w); err != nil {
		return err
	}
	client, err := targets.NewClient(targets.Config{
		Host:      w.host.config,
		Kinds:     w.kinds,
		Pods:      w.pods,
		Reviews:   w.host.client.AuthorizationV1().SelfSubjectAccessReviews(),
		Client:    w.client,
		Informers: w.informers.Scalebridge().V1(),
		Locks:     w.locks,
	})
	if err != nil {
		return err
	}
	w.tasks = append(w.tasks, client.Run)
	scaleTargets := w.informers.Scalebridge().V1().ScaleTargets()
	w.hooks.Feed(keepcount.OtherKinds, w.inPlaceUnder(optin.KeepCount, w.keeper.Autoscaled(scaleTargets)))
	w.hooks.Feed(w.keeper.RevertWebhook(), keepcount.Reverted(scaleTargets))
	if err := keepcount.FollowScaleTargets(w.hooks, scaleTargets); err != nil {
		return err
	}

	storage, err := scaletarget.NewStorage(scaletarget.Config{
		Typer:    w.scheme,
		Options:  w.config.RESTOptionsGetter,
		Reader:   w.reader,
		Scale:    w.scale,
		Targets:  client,
		Kinds:    w.kinds,
		Access:   access.NewChecker(w.host.client.AuthorizationV1().SubjectAccessReviews()),
		Profiles: w.client.ScalebridgeV1().ScaleProfiles(),
		Groups:   w.informers.Scalebridge().V1().ScaleGroups().Lister(),
	})
	if err != nil {
		return err
	}
	w.serve(scalebridgev1.SchemeGroupVersion, storage.Resources)

	w.targets = targets.Batcher{Client: client, Status: storage.Status}
	controller, err := targetcontroller.New(targetcontroller.Config{
		Status:       storage.Status,
		Backlog:      storage.Backlog,
		ScaleTargets: scaleTargets,
		Targets:      client,
		Pods:         w.pods,
		Events:       w.events,
		Autoscalers:  w.autoscalers,
		HPAs:         w.host.informers.Autoscaling().V2().HorizontalPodAutoscalers(),
		ScaleGroups:  w.informers.Scalebridge().V1().ScaleGroups(),
	})
	if err != nil {
		return err
	}
	w.controllers = append(w.controllers, controller.Run)
	return w.guard.Serve(subject.ScaleTarget.GroupKind(), guard.ScaleTargets(scaleTargets, storage.Status.Replace))
}

func wireScaleProfiles(w *apiWiring) error {
	storage, err := scaleprofile.NewStorage(w.scheme, w.config.RESTOptionsGetter)
	if err != nil {
		return err
	}
	w.serve(scalebridgev1.SchemeGroupVersion, storage)

	builtIn, err := profiles.BuiltIn()
	if err != nil {
		return err
	}
	// A profile is chosen once, at creation, so the server is not ready before the choice is there.
	return w.config.AddPostStartHook("built-in-profiles", func(hook genericapiserver.PostStartHookContext) error {
		installed := make(chan struct{})
		go func() {
			defer close(installed)
			// The only error is that the server is stopping.
			_ = wait.PollUntilContextCancel(hook, profileRetry, true, func(ctx context.Context) (bool, error) {
				err := profilecontroller.Install(ctx, w.client.ScalebridgeV1().ScaleProfiles(), builtIn)
				if err != nil {
					utilruntime.HandleErrorWithContext(ctx, err, "Cannot install the built-in profiles yet")
				}
				return err == nil, nil
			})
		}()
		select {
		case <-installed:
		case <-time.After(profileTimeout):
		}
		return nil
	})
}
