// Package registrytest gives unit tests the server's registries on an embedded etcd, in the test's
// own process, with a small stand-in for the host cluster.
package registrytest

import (
	"context"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/apiserver/embeddedetcd"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/install"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
	"scalebridge.dev/scalebridge/pkg/generated/informers/externalversions"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/scaletarget"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

const prefix = "/registry"

// Server has the parts that the registries are built from. None of its informers runs.
type Server struct {
	Host          *Host
	Etcd          *clientv3.Client
	Scheme        *runtime.Scheme
	Reader        *stored.Reader
	Scale         *scale.Config
	Access        *access.Checker
	Pods          *pods.Cache
	Targets       *targets.Client
	Informers     externalversions.SharedInformerFactory
	HostInformers informers.SharedInformerFactory
	Autoscalers   *autoscalers.Index
	// HPAs is the store behind Autoscalers.
	HPAs cache.Store

	recorder *record.FakeRecorder
	storage  *storagebackend.Config
	kinds    *kinds.Resolver
	client   versioned.Interface
}

// NewServer starts an etcd and a Host that last as long as the test.
func NewServer(t *testing.T) *Server {
	t.Helper()
	etcd, err := embeddedetcd.Start(t.Context(), embeddedetcd.Config{Dir: filepath.Join(t.TempDir(), "etcd")})
	Must(t, err)
	t.Cleanup(etcd.Close)

	s := &Server{Host: newHost(t), Etcd: etcd.Client, Scheme: install.NewScheme(), Reader: stored.NewReader(etcd.Client, prefix, true), recorder: record.NewFakeRecorder(1000)}
	s.storage = storagebackend.NewDefaultConfig(prefix, serializer.NewCodecFactory(s.Scheme).LegacyCodec(appsv1.SchemeGroupVersion, scalebridgev1.SchemeGroupVersion))
	s.storage.Transport.ServerList = []string{etcd.Endpoint}

	host := informers.NewSharedInformerFactory(s.Host.Client, 0)
	hpas := host.Autoscaling().V2().HorizontalPodAutoscalers()
	s.HostInformers, s.HPAs = host, hpas.Informer().GetStore()
	s.Autoscalers, err = autoscalers.NewIndex(hpas, nil)
	Must(t, err)
	s.Pods, err = pods.NewCache(host.Core().V1().Pods())
	Must(t, err)
	s.Scale = ScaleConfig(t, s.recorder, s.Autoscalers)
	s.Access = access.NewChecker(s.Host.Client.AuthorizationV1().SubjectAccessReviews())

	s.kinds, s.client = kinds.NewResolver(s.Host.Client.Discovery()), versioned.NewForConfigOrDie(s.Host.Config)
	s.Informers = externalversions.NewSharedInformerFactory(s.client, 0)
	s.Targets, err = targets.NewClient(targets.Config{
		Host: s.Host.Config, Kinds: s.kinds, Pods: s.Pods, Reviews: s.Host.Client.AuthorizationV1().SelfSubjectAccessReviews(),
		Client: s.client, Informers: s.Informers.Scalebridge().V1(),
		Locks: targetstatus.Locks{Etcd: etcd.Client, Prefix: prefix},
	})
	Must(t, err)
	return s
}

// GetRESTOptions puts a watch cache in front of each store, as the real server does.
func (s *Server) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	return generic.RESTOptions{
		StorageConfig: s.storage.ForResource(resource), Decorator: registry.StorageWithCacher(),
		ResourcePrefix: "/" + resource.Resource, DeleteCollectionWorkers: 1,
	}, nil
}

// ScaleTargets opens the registry of ScaleTargets.
func (s *Server) ScaleTargets(t *testing.T) Resource {
	t.Helper()
	storage, err := scaletarget.NewStorage(scaletarget.Config{
		Typer: s.Scheme, Options: s, Reader: s.Reader, Scale: s.Scale,
		Targets: s.Targets, Kinds: s.kinds, Access: s.Access, Profiles: s.client.ScalebridgeV1().ScaleProfiles(),
		Groups: s.Informers.Scalebridge().V1().ScaleGroups().Lister(),
	})
	Must(t, err)
	r := Serve(t, storage.Resources, "scaletargets")
	r.Backlog = storage.Backlog
	return r
}

// Events returns those since the last call, each as "type reason message".
func (s *Server) Events() []string {
	var recorded []string
	for len(s.recorder.Events) > 0 {
		recorded = append(recorded, <-s.recorder.Events)
	}
	return recorded
}

// Serve picks one resource from a registry's storage, and closes it when the test ends.
func Serve(t *testing.T, storage map[string]rest.Storage, name string) Resource {
	t.Helper()
	r := Resource{Store: storage[name].(Store)}
	r.Status, _ = storage[name+"/status"].(rest.Patcher)
	r.Scale, _ = storage[name+"/scale"].(rest.Patcher)
	t.Cleanup(r.Store.Destroy)
	return r
}

// ScaleConfig has a pipeline without steps, hides no pod, and keeps no count.
func ScaleConfig(t *testing.T, recorder record.EventRecorder, hpas *autoscalers.Index) *scale.Config {
	t.Helper()
	reporter := events.NewReporter(recorder, hpas)
	users, err := events.NewUsers(hpas, reporter, []string{Autoscaler})
	Must(t, err)
	return &scale.Config{
		Pipeline: pipeline.Pipeline{Events: reporter}, Users: users,
		StatusReplicas: func(_ context.Context, state *scale.State) int32 { return state.StatusReplicas },
		Keep:           func(_ context.Context, _, next *scale.State, _ string, _ bool) int32 { return next.Replicas },
	}
}
