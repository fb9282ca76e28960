package apiserver

import (
	"net/http"

	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"scalebridge.dev/scalebridge/pkg/settings"
)

// publishSettings answers a client that asks for the settings. It runs behind authorization and
// only for resources, so they reach nobody who could not read the same user names in a history.
func publishSettings(config *genericapiserver.Config, encoded string) {
	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		return buildChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if info, ok := request.RequestInfoFrom(r.Context()); ok && info.IsResourceRequest && r.Header.Get(settings.Header) != "" {
				w.Header().Set(settings.Header, encoded)
			}
			api.ServeHTTP(w, r)
		}), config)
	}
}
