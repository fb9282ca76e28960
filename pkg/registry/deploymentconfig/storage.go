// Package deploymentconfig stores DeploymentConfigs once, and serves them under two API groups.
package deploymentconfig

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/handlers/fieldmanager"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

const resource = "deploymentconfigs"

// Config is what the storage needs from the server.
type Config struct {
	Typer       runtime.ObjectTyper
	Options     generic.RESTOptionsGetter
	Reader      *stored.Reader
	Scale       *scale.Config
	Autoscalers *autoscalers.Index
	Host        corev1client.CoreV1Interface
	Pods        *pods.Cache
	// ImageRegistry resolves ImageChange triggers. It can be empty.
	ImageRegistry string
	// Admission is the server's chain, for the subresources that start a revision. With nil, they are
	// admitted only under their own names. AdmissionObjects must know both groups as equivalent.
	Admission        admission.Interface
	AdmissionObjects admission.ObjectInterfaces
}

// Storage is the resource and its subresources.
type Storage struct {
	configs     configREST
	status      *statusREST
	scale       *scale.REST
	instantiate *instantiateREST
	rollback    *rollbackREST
	log         *logREST
}

// NewStorage opens the store.
func NewStorage(config Config) (*Storage, error) {
	strategy := newStrategy(config)
	store := &registry.Store{
		NewFunc:                   func() runtime.Object { return &apps.DeploymentConfig{} },
		NewListFunc:               func() runtime.Object { return &apps.DeploymentConfigList{} },
		DefaultQualifiedResource:  apps.Resource(resource),
		SingularQualifiedResource: apps.Resource("deploymentconfig"),
		CreateStrategy:            strategy,
		UpdateStrategy:            strategy,
		DeleteStrategy:            strategy,
		ResetFieldsStrategy:       strategy,
		TableConvertor:            table{},
	}
	if err := store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: config.Options}); err != nil {
		return nil, fmt.Errorf("opening the store of %s: %w", resource, err)
	}
	backend := scale.NewStoredBackend(config.Scale, config.Reader, store, storedKind(config.Pods))
	// A copy with the backend's hooks, since admission may change the count or its bounds.
	instantiating := *store
	instantiating.UpdateStrategy = instantiateStrategy{strategy}
	admit := updateAdmission{fieldmanager.NewManagedFieldsValidatingAdmissionController(config.Admission), config.AdmissionObjects}
	return &Storage{
		configs:     configREST{store, config.Host},
		status:      &statusREST{stored.NewStatus(store, statusStrategy{strategy}), admit},
		scale:       scale.NewREST(config.Scale, backend, countPaths),
		instantiate: &instantiateREST{update: &instantiating, admission: admit, host: config.Host, imageRegistry: config.ImageRegistry},
		rollback:    &rollbackREST{configs: store, host: config.Host},
		log:         &logREST{configs: store, host: config.Host, pods: config.Pods},
	}, nil
}

// Resources returns the storage of apps.scalebridge.dev/v1, by path.
func (s *Storage) Resources() map[string]rest.Storage {
	return map[string]rest.Storage{
		resource:                  s.configs,
		resource + "/status":      s.status,
		resource + "/scale":       s.scale,
		resource + "/instantiate": s.instantiate,
		resource + "/rollback":    s.rollback,
		resource + "/log":         s.log,
	}
}

// OpenShiftResources returns the storage of apps.openshift.io/v1, by path.
func (s *Storage) OpenShiftResources() map[string]rest.Storage {
	resources := s.Resources()
	resources[resource] = openShiftView{s.configs}
	return resources
}

// openShiftView alone has the short name and the category, so that `kubectl get all` shows each config once.
type openShiftView struct {
	configREST
}

var (
	_ rest.ShortNamesProvider = openShiftView{}
	_ rest.CategoriesProvider = openShiftView{}
)

func (openShiftView) ShortNames() []string { return []string{"dc"} }

func (openShiftView) Categories() []string { return []string{"all"} }

// Destroy does nothing: the other group owns the store.
func (openShiftView) Destroy() {}
