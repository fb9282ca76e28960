package apiserver

import (
	"context"
	"net/http"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/discovery"

	"scalebridge.dev/scalebridge/internal/limits"
)

// limitRequests must come before every other filter that reads a body.
func limitRequests(config *genericapiserver.Config) {
	config.JSONPatchMaxCopyBytes = limits.MaxCopyBytes
	config.AdmissionControl = admission.NewChainHandler(limits.Admission{}, config.AdmissionControl)

	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		loopback := discovery.NewDiscoveryClientForConfigOrDie(config.LoopbackClientConfig).RESTClient()
		stored := func(ctx context.Context, info *request.RequestInfo) ([]byte, error) {
			return loopback.Get().AbsPath(info.APIPrefix, info.APIGroup, info.APIVersion).
				NamespaceIfScoped(info.Namespace, info.Namespace != "").Resource(info.Resource).Name(info.Name).DoRaw(ctx)
		}
		return buildChain(limits.WithBodyLimits(api, config.Serializer, stored), config)
	}
}
