package apiserver

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/metrics/legacyregistry"

	"scalebridge.dev/scalebridge/internal/apiserver/frontproxy"
	"scalebridge.dev/scalebridge/internal/apiserver/monitoring"
)

// newConfig returns the library's configuration, before the flags are applied.
func newConfig(scheme *runtime.Scheme, host *host) *genericapiserver.RecommendedConfig {
	codecs := serializer.NewCodecFactory(scheme, serializer.WithStreamingCollectionEncodingToJSON())
	config := genericapiserver.NewRecommendedConfig(codecs)
	config.Serializer, config.BuildHandlerChainFunc = withoutProtobuf{codecs}, buildHandlerChain
	config.ClientConfig, config.SharedInformerFactory = host.config, host.informers
	return config
}

// applyFlags completes the configuration.
func (w *wiring) applyFlags(ctx context.Context) error {
	o, config, library := w.options, w.config, w.options.recommended
	if err := w.provideCertificate(ctx); err != nil {
		return err
	}
	library.Authorization.WithAlwaysAllowPaths(slices.Sorted(maps.Keys(w.webhooks()))...)
	if err := o.serverRun.ApplyTo(&config.Config); err != nil {
		return err
	}
	if err := library.ApplyTo(config); err != nil {
		return err
	}
	if proxy := config.Authentication.RequestHeaderConfig; proxy != nil {
		config.Authentication.Authenticator = frontproxy.Authenticator(config.Authentication.Authenticator, proxy)
		config.Authorization.Authorizer = frontproxy.Authorizer(config.Authorization.Authorizer)
	}
	return legacyregistry.CustomRegister(&monitoring.Certificate{Provider: config.SecureServing.Cert})
}

// withoutProtobuf does not offer what our types cannot encode. A client that prefers protobuf then
// gets JSON, where it would otherwise get 406.
type withoutProtobuf struct {
	runtime.NegotiatedSerializer
}

func (s withoutProtobuf) SupportedMediaTypes() []runtime.SerializerInfo {
	return slices.DeleteFunc(slices.Clone(s.NegotiatedSerializer.SupportedMediaTypes()), func(info runtime.SerializerInfo) bool {
		return info.MediaType == runtime.ContentTypeProtobuf
	})
}
