package policyparams

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// NewInitializer must follow the library's initializer, and come before the factory starts. The
// policy plugins reach their parameters through a mapper, a factory and a client; it replaces all three.
func NewInitializer(host informers.SharedInformerFactory, kinds discovery.ServerResourcesInterfaceWithContext, client dynamic.Interface) admission.PluginInitializer {
	return factory{host, &reader{discovery: kinds, client: client, answers: utilcache.NewExpiring()}}
}

// factory has the host's informers of policies, and for parameters informers that watch nothing.
type factory struct {
	informers.SharedInformerFactory
	reader *reader
}

func (f factory) Initialize(plugin admission.Interface) {
	var policies cache.SharedIndexInformer
	switch plugin.(type) {
	case *validating.Plugin:
		policies = f.Admissionregistration().V1().ValidatingAdmissionPolicies().Informer()
	case *mutating.Plugin:
		policies = f.Admissionregistration().V1().MutatingAdmissionPolicies().Informer()
	default:
		return
	}
	utilruntime.Must(policies.SetTransform(requireParams))
	plugin.(initializer.WantsRESTMapper).SetRESTMapper(mapper{reader: f.reader})
	plugin.(initializer.WantsExternalKubeInformerFactory).SetExternalKubeInformerFactory(f)
	plugin.(initializer.WantsDynamicClient).SetDynamicClient(noSecondLook{})
}

func (factory) Start(<-chan struct{}) {}

func (f factory) ForResource(mapped schema.GroupVersionResource) (informers.GenericInformer, error) {
	return params{f.reader, query{kind: mapped.GroupVersion().WithKind(mapped.Resource)}}, nil
}

// mapper passes a kind on to ForResource as it is. It is looked up only when a request needs it.
type mapper struct {
	meta.RESTMapper
	reader *reader
}

func (m mapper) RESTMapping(groupKind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	kind := groupKind.WithVersion(versions[0])
	return &meta.RESTMapping{Resource: kind.GroupVersion().WithResource(kind.Kind), GroupVersionKind: kind, Scope: params{m.reader, query{kind: kind}}}, nil
}

// params is the scope, the informer and the lister of one kind.
type params struct {
	reader *reader
	query  query
}

// Name is neither scope for a kind that cannot be looked up, so that the library goes on to read it.
func (p params) Name() meta.RESTScopeName {
	switch resource, err := p.reader.resource(p.query.kind); {
	case err != nil:
		return ""
	case resource.Namespaced:
		return meta.RESTScopeNameNamespace
	default:
		return meta.RESTScopeNameRoot
	}
}

func (params) Informer() cache.SharedIndexInformer { return synced{} }
func (p params) Lister() cache.GenericLister       { return p }

func (p params) ByNamespace(namespace string) cache.GenericNamespaceLister {
	p.query.namespace = namespace
	return p
}

func (p params) List(selector labels.Selector) ([]runtime.Object, error) {
	p.query.selector = selector.String()
	return p.read(), nil
}

func (p params) Get(name string) (runtime.Object, error) {
	p.query.name = name
	if found := p.read(); len(found) > 0 {
		return found[0], nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
}

func (p params) read() []runtime.Object {
	found, err := p.reader.read(p.query)
	if err != nil {
		return []runtime.Object{newUnreadable(p.query.kind, err)}
	}
	return found
}

type synced struct{ cache.SharedIndexInformer }

func (synced) HasSynced() bool { return true }

// noSecondLook is the client that the library asks after a miss, in case its informer lags. The host has just been asked.
type noSecondLook struct {
	dynamic.NamespaceableResourceInterface
}

func (n noSecondLook) Resource(schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return n
}

func (n noSecondLook) Namespace(string) dynamic.ResourceInterface { return n }

func (noSecondLook) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
}
