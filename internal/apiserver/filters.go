package apiserver

import (
	"net/http"

	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"scalebridge.dev/scalebridge/internal/apiserver/drain"
	"scalebridge.dev/scalebridge/internal/apiserver/frontproxy"
	"scalebridge.dev/scalebridge/internal/apiserver/limits"
	"scalebridge.dev/scalebridge/internal/apiserver/patchtypes"
	"scalebridge.dev/scalebridge/internal/hpa/settings"
	"scalebridge.dev/scalebridge/internal/kube/memo"
	"scalebridge.dev/scalebridge/internal/kube/plainnumbers"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// buildHandlerChain has the filters of the base. As in the library, a request meets them from the last line to the first.
func buildHandlerChain(handler http.Handler, c *genericapiserver.Config) http.Handler {
	// This must come before every filter that decodes a body.
	handler = limits.WithBodyLimits(handler, c.Serializer, limits.StoredAt(c.LoopbackClientConfig))
	handler = drain.WithoutReuse(handler, c.LongRunningFunc)
	// Timeouts, authentication, audit, priority and fairness, authorization.
	handler = genericapiserver.DefaultBuildHandlerChain(handler, c)
	// This must come before the library gives a request one of its seats.
	handler = limits.WithUploadLimits(handler, c.RequestInfoResolver, webhook.Timeout)
	if proxy := c.Authentication.RequestHeaderConfig; proxy != nil {
		handler = frontproxy.WithRecognition(handler, proxy)
	}
	return drain.Filter(handler, c.ShutdownInitiatedNotify(), c.ShutdownDelayDuration)
}

// buildHandlerChain has the filters of the API, which a request meets after those of the base.
func (w *apiWiring) buildHandlerChain(handler http.Handler, c *genericapiserver.Config) http.Handler {
	o := w.options
	if o.deploymentConfigs {
		handler = w.orphans.Filter(handler, c.Serializer)
	}
	handler = w.store.Filter(handler, c.Serializer)
	handler = w.requests.Filter(handler)
	handler = memo.WithAnswers(handler)
	handler = withSettings(handler, settings.Encode(o.autoscalerUsers, scalebridgev1.RolloutGuardMode(o.rolloutGuard), o.guardWindow))
	handler = patchtypes.Filter(handler, w.scheme, c.Serializer, c.MaxRequestBodyBytes)
	handler = plainnumbers.Filter(handler)
	return buildHandlerChain(handler, c)
}

// withSettings answers a client that asks for the settings. It runs behind authorization and
// only for resources, so they reach nobody who could not read the same user names in a history.
func withSettings(next http.Handler, encoded string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, ok := request.RequestInfoFrom(r.Context()); ok && info.IsResourceRequest && r.Header.Get(settings.Header) != "" {
			w.Header().Set(settings.Header, encoded)
		}
		next.ServeHTTP(w, r)
	})
}
