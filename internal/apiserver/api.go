package apiserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericfilters "k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/dynamic"
	clientrest "k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"

	"scalebridge.dev/scalebridge/internal/apiserver/hostinformers"
	"scalebridge.dev/scalebridge/internal/apiserver/limits"
	"scalebridge.dev/scalebridge/internal/apiserver/monitoring"
	"scalebridge.dev/scalebridge/internal/apiserver/objectquota"
	"scalebridge.dev/scalebridge/internal/apiserver/policyparams"
	"scalebridge.dev/scalebridge/internal/apiserver/storeidentity"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/orphans"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
	"scalebridge.dev/scalebridge/pkg/generated/informers/externalversions"
	generatedopenapi "scalebridge.dev/scalebridge/pkg/generated/openapi"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// storedVersions are the versions in which objects are written to etcd, as JSON.
var storedVersions = schema.GroupVersions{appsv1.SchemeGroupVersion, scalebridgev1.SchemeGroupVersion}

// apiWiring is the base, and what the kinds of the API share.
type apiWiring struct {
	*wiring

	// client reaches our own kinds over loopback. informers follow their stores, and drop managedFields.
	client    versioned.Interface
	informers externalversions.SharedInformerFactory

	store     *storeidentity.Store
	reader    *stored.Reader
	locks     targetstatus.Locks
	scale     *scale.Config
	requests  monitoring.Requests
	orphans   *orphans.Sweep
	resources map[schema.GroupVersion]map[string]rest.Storage
	// targets is set once ScaleTargets are wired.
	targets targets.Batcher
}

// runWithAPI adds the API to the base, and serves both until ctx ends.
func runWithAPI(ctx context.Context, base *wiring) error {
	o := base.options
	etcd, err := openEtcd(ctx, o, base.host)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		// A member was stopped while it waited for the others.
		return nil
	} else if err != nil {
		return err
	}
	defer etcd.close()
	w := &apiWiring{
		wiring:    base,
		reader:    stored.NewReader(etcd, o.recommended.Etcd.StorageConfig.Prefix, etcd.alone),
		locks:     targetstatus.Locks{Etcd: etcd.Client, Prefix: o.recommended.Etcd.StorageConfig.Prefix},
		scale:     &scale.Config{Pipeline: base.pipeline, Users: base.users, StatusReplicas: base.guard.StatusReplicas, Keep: base.keeper.KeepOwn},
		requests:  monitoring.NewRequests(),
		resources: map[schema.GroupVersion]map[string]rest.Storage{},
	}
	if w.store, err = claimStore(ctx, o, w.host, etcd); err != nil {
		return err
	}
	if !o.deploymentConfigs {
		if err := w.retireDeploymentConfigs(ctx, etcd); err != nil {
			return err
		}
	}
	if err := w.configure(ctx); err != nil {
		return err
	}
	for _, wire := range []func(*apiWiring) error{wireClients, wireScaleTargets, wireScaleGroups, wireKeptKinds, wireMonitoring} {
		if err := wire(w); err != nil {
			return err
		}
	}
	if o.deploymentConfigs {
		if err := wireDeploymentConfigs(ctx, w); err != nil {
			return err
		}
	}
	server, err := w.newServer()
	if err != nil {
		return err
	}
	if err := w.install(server); err != nil {
		return err
	}

	running, ctx := errgroup.WithContext(ctx)
	if etcd.embedded != nil {
		if err := legacyregistry.CustomRegister(&monitoring.Members{Etcd: etcd.embedded}); err != nil {
			return err
		}
		running.Go(func() error { return etcd.embedded.Wait(ctx) })
	}
	running.Go(func() error { return w.store.Watch(ctx) })
	running.Go(func() error { return w.run(ctx, server) })
	return running.Wait()
}

// configure applies the flags, with what the library needs in order to serve our kinds.
func (w *apiWiring) configure(ctx context.Context) error {
	config, scheme, host := w.config, w.scheme, w.host
	config.BuildHandlerChainFunc = w.buildHandlerChain
	config.JSONPatchMaxCopyBytes = limits.MaxCopyBytes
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

	library := w.options.recommended
	library.Etcd.StorageConfig.Codec = stored.NewCodec(scheme, storedVersions)
	library.Etcd.StorageConfig.EncodeVersioner = storedVersions
	if !host.servesMutatingPolicies {
		// The plugin would wait for ever for its informers, and refuse every write meanwhile.
		library.Admission.DisablePlugins = append(library.Admission.DisablePlugins, mutating.PluginName)
	}
	library.ExtraAdmissionInitializers = func(*genericapiserver.RecommendedConfig) ([]admission.PluginInitializer, error) {
		return []admission.PluginInitializer{objectquota.Initializer{}, policyparams.NewInitializer(host.informers, host.client.Discovery(), host.dynamic)}, nil
	}
	if err := w.applyFlags(ctx); err != nil {
		return err
	}
	config.AdmissionControl = admission.NewChainHandler(limits.Admission{}, hostinformers.Admission{Informers: host.informers}, config.AdmissionControl)
	// A restart does not bring etcd back.
	config.LivezChecks = slices.DeleteFunc(slices.Clone(config.LivezChecks), func(check healthz.HealthChecker) bool { return check.Name() == "etcd" })
	return nil
}

// wireClients must come before any kind asks the factory for an informer.
func wireClients(w *apiWiring) (err error) {
	loopback := clientrest.CopyConfig(w.config.LoopbackClientConfig)
	loopback.UserAgent = "scalebridge"
	if w.client, err = versioned.NewForConfig(loopback); err != nil {
		return fmt.Errorf("building the loopback client: %w", err)
	}
	if w.scales.Loopback, err = dynamic.NewForConfig(loopback); err != nil {
		return fmt.Errorf("building the loopback client: %w", err)
	}
	w.informers = externalversions.NewSharedInformerFactoryWithOptions(w.client, 0, externalversions.WithTransform(dropManagedFields))
	w.factories = append(w.factories, w.informers)
	w.follow(scalebridgev1.SchemeGroupVersion, "scaletargets", &scalebridgev1.ScaleTarget{})
	w.follow(scalebridgev1.SchemeGroupVersion, "scaleprofiles", &scalebridgev1.ScaleProfile{})
	w.follow(scalebridgev1.SchemeGroupVersion, "scalegroups", &scalebridgev1.ScaleGroup{})
	return nil
}

// follow makes the informer of a kind read its store, not the loopback client.
func (w *apiWiring) follow(version schema.GroupVersion, resource string, example runtime.Object) {
	source := stored.NewListWatch(func() stored.Source { return w.resources[version][resource].(stored.Source) }, w.scheme, version)
	informer := w.informers.InformerFor(example, func(_ versioned.Interface, resync time.Duration) cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(source, example, resync, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	})
	w.inUse = append(w.inUse, func() []string {
		// A cluster-scoped kind has its objects under the name that stands for all namespaces.
		return slices.DeleteFunc(informer.GetIndexer().ListIndexFuncValues(cache.NamespaceIndex), func(name string) bool { return name == metav1.NamespaceAll })
	})
}

func wireMonitoring(w *apiWiring) error {
	ours := w.informers.Scalebridge().V1()
	return errors.Join(
		legacyregistry.Register(w.requests),
		legacyregistry.CustomRegister(monitoring.NewState(ours.ScaleTargets().Lister(), ours.ScaleGroups().Lister())),
	)
}

// serve adds resources, by path, to a group and version.
func (w *apiWiring) serve(version schema.GroupVersion, resources map[string]rest.Storage) {
	if w.resources[version] == nil {
		w.resources[version] = map[string]rest.Storage{}
	}
	maps.Copy(w.resources[version], resources)
}

func (w *apiWiring) install(server *genericapiserver.GenericAPIServer) error {
	server.AddPostStartHookOrDie("storage-readiness", server.StorageReadinessHook.Hook)
	// One call for all groups gives them one type converter, which apply needs to work across them.
	var groups []*genericapiserver.APIGroupInfo
	for version, resources := range w.resources {
		groups = append(groups, &genericapiserver.APIGroupInfo{
			PrioritizedVersions:          []schema.GroupVersion{version},
			VersionedResourcesStorageMap: map[string]map[string]rest.Storage{version.Version: resources},
			OptionsExternalVersion:       &schema.GroupVersion{Version: "v1"},
			Scheme:                       w.scheme,
			ParameterCodec:               runtime.NewParameterCodec(w.scheme),
			NegotiatedSerializer:         w.config.Serializer,
		})
	}
	return server.InstallAPIGroups(groups...)
}
