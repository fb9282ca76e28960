package apiserver

import (
	"fmt"
	"net"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericfilters "k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/dynamic"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/apiserver/internal/frontproxy"
	"scalebridge.dev/scalebridge/pkg/apiserver/internal/hostinformers"
	"scalebridge.dev/scalebridge/pkg/apiserver/internal/policyparams"
	generatedopenapi "scalebridge.dev/scalebridge/pkg/generated/openapi"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
	"scalebridge.dev/scalebridge/pkg/settings"
)

// storedVersions are the versions in which objects are written to etcd, as JSON.
var storedVersions = schema.GroupVersions{appsv1.SchemeGroupVersion, scalebridgev1.SchemeGroupVersion}

// newConfig applies the flags to the library's configuration.
func newConfig(o *options, scheme *runtime.Scheme, host *host) (*genericapiserver.RecommendedConfig, error) {
	codecs := serializer.NewCodecFactory(scheme, serializer.WithStreamingCollectionEncodingToJSON())
	config := genericapiserver.NewRecommendedConfig(codecs)
	config.Serializer = withoutProtobuf{codecs}
	config.ClientConfig, config.SharedInformerFactory = host.config, host.informers
	config.LongRunningFunc = genericfilters.BasicLongRunningRequestCheck(sets.NewString("watch"), sets.NewString("log"))

	namer := openapi.NewDefinitionNamer(scheme)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(generatedopenapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(generatedopenapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "Scalebridge", "Scalebridge"

	// An admission policy on one group of DeploymentConfig must also hold for requests to the other.
	config.EquivalentResourceRegistry = runtime.NewEquivalentResourceRegistryWithIdentity(func(resource schema.GroupResource) string {
		if resource.Group == apps.OpenShiftGroupName {
			resource.Group = apps.GroupName
		}
		return resource.String()
	})

	library := o.recommended
	library.Etcd.StorageConfig.Codec = stored.NewCodec(scheme, storedVersions)
	library.Etcd.StorageConfig.EncodeVersioner = storedVersions
	if !host.servesMutatingPolicies {
		// The plugin would wait for ever for its informers, and refuse every write meanwhile.
		library.Admission.DisablePlugins = append(library.Admission.DisablePlugins, mutating.PluginName)
	}
	library.ExtraAdmissionInitializers = func(*genericapiserver.RecommendedConfig) ([]admission.PluginInitializer, error) {
		client, err := dynamic.NewForConfig(host.config)
		return []admission.PluginInitializer{quotaInitializer{}, policyparams.NewInitializer(host.informers, host.client.Discovery(), client)}, err
	}
	if o.tlsSecret == "" {
		if err := library.SecureServing.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
			return nil, fmt.Errorf("making a self-signed certificate: %w", err)
		}
	}
	if err := o.serverRun.ApplyTo(&config.Config); err != nil {
		return nil, err
	}
	if err := library.ApplyTo(config); err != nil {
		return nil, err
	}
	config.AdmissionControl = admission.NewChainHandler(hostinformers.Admission{Informers: host.informers}, config.AdmissionControl)
	// A restart does not bring etcd back.
	config.LivezChecks = slices.DeleteFunc(slices.Clone(config.LivezChecks), func(check healthz.HealthChecker) bool { return check.Name() == "etcd" })

	if proxy := config.Authentication.RequestHeaderConfig; proxy != nil {
		config.Authentication.Authenticator = frontproxy.Authenticator(config.Authentication.Authenticator, proxy)
		config.Authorization.Authorizer = frontproxy.Authorizer(config.Authorization.Authorizer)
		config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler {
			return frontproxy.WithRecognition(genericapiserver.DefaultBuildHandlerChain(api, c), proxy)
		}
	}
	config.Authentication.Authenticator = withGrownStack(config.Authentication.Authenticator)
	drainConnections(&config.Config)
	limitRequests(&config.Config)
	refuseMistypedPatches(&config.Config, scheme)
	publishSettings(&config.Config, settings.Encode(o.autoscalerUsers, scalebridgev1.RolloutGuardMode(o.rolloutGuard), o.guardWindow))
	return config, nil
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
