package apiserver

import (
	"net/http"
	"slices"

	genericapiserver "k8s.io/apiserver/pkg/server"

	"scalebridge.dev/scalebridge/internal/apiserver/drain"
	"scalebridge.dev/scalebridge/internal/apiserver/frontproxy"
	"scalebridge.dev/scalebridge/internal/apiserver/limits"
	"scalebridge.dev/scalebridge/internal/apiserver/patchtypes"
	"scalebridge.dev/scalebridge/internal/apiserver/settingsheader"
	"scalebridge.dev/scalebridge/internal/hpa/settings"
	"scalebridge.dev/scalebridge/internal/kube/memo"
	"scalebridge.dev/scalebridge/internal/kube/plainnumbers"
	"scalebridge.dev/scalebridge/internal/kube/webhook"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// buildHandlerChain has every HTTP filter, in the order in which a request meets them.
func (w *wiring) buildHandlerChain(handler http.Handler, c *genericapiserver.Config) http.Handler {
	o, proxy := w.options, c.Authentication.RequestHeaderConfig
	filters := []struct {
		enabled bool
		wrap    func(next http.Handler) http.Handler
	}{
		{true, func(next http.Handler) http.Handler {
			return drain.Filter(next, c.ShutdownInitiatedNotify(), c.ShutdownDelayDuration)
		}},
		{proxy != nil, func(next http.Handler) http.Handler { return frontproxy.WithRecognition(next, proxy) }},
		// This must come before the library gives a request one of its seats.
		{true, func(next http.Handler) http.Handler {
			return limits.WithUploadLimits(next, c.RequestInfoResolver, webhook.Timeout)
		}},
		// Timeouts, authentication, audit, priority and fairness, authorization.
		{true, func(next http.Handler) http.Handler { return genericapiserver.DefaultBuildHandlerChain(next, c) }},
		{true, func(next http.Handler) http.Handler { return drain.WithoutReuse(next, c.LongRunningFunc) }},
		// This must come before every filter that decodes a body.
		{true, func(next http.Handler) http.Handler {
			return limits.WithBodyLimits(next, c.Serializer, limits.StoredAt(c.LoopbackClientConfig))
		}},
		{o.serveAPI, plainnumbers.Filter},
		{o.serveAPI, func(next http.Handler) http.Handler {
			return patchtypes.Filter(next, w.scheme, c.Serializer, c.MaxRequestBodyBytes)
		}},
		{o.serveAPI, func(next http.Handler) http.Handler {
			return settingsheader.Filter(next, settings.Encode(o.autoscalerUsers, scalebridgev1.RolloutGuardMode(o.rolloutGuard), o.guardWindow))
		}},
		{o.serveAPI, memo.WithAnswers},
		{o.serveAPI, func(next http.Handler) http.Handler { return w.api.requests.Filter(next) }},
		{o.serveAPI, func(next http.Handler) http.Handler { return w.api.store.Filter(next, c.Serializer) }},
		{o.deploymentConfigs, func(next http.Handler) http.Handler { return w.api.orphans.Filter(next, c.Serializer) }},
	}
	for _, filter := range slices.Backward(filters) {
		if filter.enabled {
			handler = filter.wrap(handler)
		}
	}
	return handler
}
