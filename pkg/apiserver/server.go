package apiserver

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
)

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

	w, err := newWiring(ctx, o, host, etcd)
	if err != nil {
		return err
	}
	for _, wire := range []func(*wiring) error{wireGuard, wireDeploymentConfigs, wireScaleTargets, wireScaleGroups} {
		if err := wire(w); err != nil {
			return err
		}
	}
	server, err := w.newServer()
	if err != nil {
		return err
	}
	return server.PrepareRun().RunWithContext(ctx)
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
