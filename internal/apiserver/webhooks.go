package apiserver

import (
	"net/http"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/hpawebhook"
	"scalebridge.dev/scalebridge/internal/keepcount"
	"scalebridge.dev/scalebridge/internal/kube/optin"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	"scalebridge.dev/scalebridge/internal/kube/webhook/registration"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// webhooks returns, by path, the admission webhooks that the server answers. The kube-apiserver
// calls them without credentials, so anyone may reach these paths.
func (w *wiring) webhooks() map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for _, hook := range []struct {
		enabled bool
		path    string
		handler http.Handler
	}{
		// What the guard is sent, the webhook that reverts is not.
		{true, "/webhooks/guard", webhook.Func(w.inPlace.Admit).OverruledBy(w.keeper.Admit)},
		{true, "/webhooks/keep-count", webhook.Func(w.keeper.Admit)},
		{w.options.deploymentConfigs, hpawebhook.Path, hpawebhook.New(preferredConfigVersion(w.options))},
	} {
		if hook.enabled {
			handlers[hook.path] = hook.handler
		}
	}
	return handlers
}

// wireWebhooks has the webhooks sent the kinds that HPAs target and the chart does not name.
func wireWebhooks(w *wiring) (err error) {
	w.hooks, err = registration.New(registration.Config{
		Client:     w.host.client,
		Namespaces: w.host.informers.Core().V1().Namespaces(),
		Kinds:      w.kinds,
		Namespace:  w.options.namespace,
		// Whatever has replaced the configuration has probably replaced the APIServices too.
		BundleRestored: w.registrar.PublishCABundle,
	})
	if err != nil {
		return err
	}
	w.controllers = append(w.controllers, w.hooks.Run)

	hpas := w.host.informers.Autoscaling().V2().HorizontalPodAutoscalers()
	lister := hpas.Lister()
	autoscaled := func(namespace *corev1.Namespace) (needs []registration.Need) {
		all, _ := lister.HorizontalPodAutoscalers(namespace.Name).List(labels.Everything()) // A cache cannot fail.
		for _, hpa := range all {
			ref := hpa.Spec.ScaleTargetRef
			needs = append(needs, registration.Need{Kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), IfScalable: true})
		}
		return needs
	}
	guardOtherKinds := registration.Webhook{Name: "other-kinds." + registration.Guard, Model: registration.Guard, Subresources: []string{"scale"}}
	w.hooks.Feed(guardOtherKinds, w.inPlaceUnder(optin.Guard, autoscaled))
	if w.options.scaleIn {
		scaleInOtherKinds := registration.Webhook{Name: "other-kinds." + registration.ScaleIn, Model: registration.ScaleIn, Subresources: []string{"scale"}}
		w.hooks.Feed(scaleInOtherKinds, w.inPlaceUnder(optin.ScaleIn, autoscaled))
	}
	w.hooks.Feed(keepcount.OtherKinds, w.inPlaceUnder(optin.KeepCount, autoscaled))
	return registration.Follow(w.hooks, hpas.Informer(), func(hpa *autoscalingv2.HorizontalPodAutoscaler) autoscalingv2.CrossVersionObjectReference {
		return hpa.Spec.ScaleTargetRef
	})
}

// serves reports whether a group's kinds are the server's own, which are protected as they are served.
func (w *wiring) serves(group string) bool {
	return group == scalebridgev1.GroupName || group == apps.GroupName || group == apps.OpenShiftGroupName && w.options.serveOpenShiftGroup
}

// inPlaceOnly leaves the server's own kinds out of a source.
func (w *wiring) inPlaceOnly(source registration.Source) registration.Source {
	return func(namespace *corev1.Namespace) []registration.Need {
		return slices.DeleteFunc(source(namespace), func(need registration.Need) bool { return w.serves(need.Kind.Group) })
	}
}

// inPlaceUnder also narrows it to the namespaces with a label.
func (w *wiring) inPlaceUnder(label optin.Label, source registration.Source) registration.Source {
	return w.inPlaceOnly(func(namespace *corev1.Namespace) []registration.Need {
		if label.On(namespace) == "" {
			return nil
		}
		return source(namespace)
	})
}
