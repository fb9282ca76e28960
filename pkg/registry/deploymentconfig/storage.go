// Package deploymentconfig stores DeploymentConfigs once, and serves them under two API groups.
package deploymentconfig

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/handlers/fieldmanager"
	"k8s.io/apiserver/pkg/registry/generic"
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
	// Admission is the server's chain, for the subresources that start a revision.
	// AdmissionObjects must know both groups as equivalent.
	Admission        admission.Interface
	AdmissionObjects admission.ObjectInterfaces
}

// NewStorage opens the store, and returns the resource and its subresources by path.
func NewStorage(config Config) (map[string]rest.Storage, error) {
	strategy := strategy{stored.Strategy{ObjectTyper: config.Typer}, config.Autoscalers, config.Host, config.ImageRegistry}
	store, err := stored.NewStore(config.Options, apps.Resource(resource), &apps.DeploymentConfig{}, &apps.DeploymentConfigList{}, strategy, table{})
	if err != nil {
		return nil, err
	}
	backend := scale.NewStoredBackend(config.Scale, config.Reader, store, storedKind(config.Pods))
	// A copy with the backend's hooks, since admission may change the count or its bounds.
	instantiating := *store
	instantiating.UpdateStrategy = instantiateStrategy{strategy}
	admit := updateAdmission{fieldmanager.NewManagedFieldsValidatingAdmissionController(config.Admission), config.AdmissionObjects}
	return map[string]rest.Storage{
		resource:                  configREST{store, config.Host},
		resource + "/status":      &statusREST{stored.NewStatus(store, statusStrategy{strategy}), admit},
		resource + "/scale":       scale.NewREST(config.Scale, backend, countPaths),
		resource + "/instantiate": &instantiateREST{update: &instantiating, admission: admit, host: config.Host, imageRegistry: config.ImageRegistry},
		resource + "/rollback":    &rollbackREST{configs: store, host: config.Host},
		resource + "/log":         &logREST{configs: store, host: config.Host, pods: config.Pods},
	}, nil
}

// AsOpenShift returns the same storage for apps.openshift.io/v1.
func AsOpenShift(storage map[string]rest.Storage) map[string]rest.Storage {
	storage = maps.Clone(storage)
	storage[resource] = openShiftView{storage[resource].(configREST)}
	return storage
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
