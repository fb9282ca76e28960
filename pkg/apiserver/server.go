package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/metadata"
	"k8s.io/component-base/metrics/legacyregistry"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apiserver/internal/monitoring"
	"scalebridge.dev/scalebridge/pkg/apiserver/internal/orphans"
	"scalebridge.dev/scalebridge/pkg/apiserver/internal/storeidentity"
)

// startTimeout is how long etcd may stay silent at start-up before the server gives up.
const startTimeout = 20 * time.Second

// run starts the server in stages, the ones that fail on a user's mistake first, and serves until ctx ends.
func run(ctx context.Context, o *options) error {
	if serving := o.recommended.SecureServing; !serving.PermitPortSharing && !serving.PermitAddressSharing {
		address := net.JoinHostPort(serving.BindAddress.String(), strconv.Itoa(serving.BindPort))
		listener, _, err := genericoptions.CreateListener(serving.BindNetwork, address, net.ListenConfig{})
		if err != nil {
			return fmt.Errorf("%w (choose another --secure-port)", err)
		}
		serving.Listener = listener
	}
	host, err := connectToHost(ctx, o.kubeconfig)
	if err != nil {
		return err
	}
	etcd, closeEtcd, err := openEtcd(ctx, o)
	if err != nil {
		return err
	}
	defer closeEtcd()

	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	store, err := storeidentity.Claim(starting, storeidentity.Config{
		Etcd: etcd, Prefix: o.recommended.Etcd.StorageConfig.Prefix,
		Host: host.client, Namespace: o.namespace,
		Abandon: o.acceptNewStore,
	})
	if err != nil {
		return err
	}
	upkeep, err := completeInstallation(starting, o, host)
	if err != nil {
		return err
	}

	w, err := newWiring(ctx, o, host, etcd)
	if err != nil {
		return err
	}
	w.tasks = append(append(w.tasks, upkeep...), paceCollector)
	for _, wire := range []func(*wiring) error{wireInformers, wireGuard, wireDeploymentConfigs, wireScaleTargets, wireScaleGroups, wireMonitoring} {
		if err := wire(w); err != nil {
			return err
		}
	}
	w.filter(func(api http.Handler) http.Handler { return store.Filter(api, w.config.Serializer) })
	if err := w.orphanForgotten(ctx); err != nil {
		return err
	}
	server, err := w.newServer()
	if err != nil {
		return err
	}

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return server.PrepareRun().RunWithContext(ctx) })
	running.Go(func() error { return store.Watch(ctx) })
	running.Go(func() error { w.campaign(ctx); return nil })
	return running.Wait()
}

// orphanForgotten protects the pods of DeploymentConfigs that the store does not have.
func (w *wiring) orphanForgotten(ctx context.Context) error {
	client, err := metadata.NewForConfig(w.host.config)
	if err != nil {
		return err
	}
	configs := w.resources[appsv1.SchemeGroupVersion]["deploymentconfigs"].(orphans.Configs)
	sweep := &orphans.Sweep{Host: client, Configs: configs, Recorder: w.recorder}
	w.filter(func(api http.Handler) http.Handler { return sweep.Filter(api, w.config.Serializer) })
	w.tasks = append(w.tasks, sweep.Finish)
	return sweep.Start(ctx)
}

func wireMonitoring(w *wiring) error {
	requests, ours := monitoring.NewRequests(), w.informers.Scalebridge().V1()
	w.filter(requests.Filter)
	return errors.Join(
		legacyregistry.Register(requests),
		legacyregistry.CustomRegister(monitoring.NewState(ours.ScaleTargets().Lister(), ours.ScaleGroups().Lister(), w.config.SecureServing.Cert)),
	)
}

func (w *wiring) newServer() (*genericapiserver.GenericAPIServer, error) {
	server, err := w.config.Complete().New("scalebridge", genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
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
	if err := server.InstallAPIGroups(groups...); err != nil {
		return nil, err
	}
	for path, handler := range w.handlers {
		server.Handler.NonGoRestfulMux.Handle(path, handler)
	}
	server.AddPostStartHookOrDie("storage-readiness", server.StorageReadinessHook.Hook)
	server.AddPostStartHookOrDie("start-scalebridge", func(hook genericapiserver.PostStartHookContext) error {
		w.start(hook.Context)
		return nil
	})
	return server, nil
}
