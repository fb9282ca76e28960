// Package scaletarget stores ScaleTargets, and serves as their Scale a count inside another object.
package scaletarget

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targets"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	scalebridgeclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

var (
	resource = scalebridge.Resource("scaletargets")
	kind     = subject.ScaleTarget
)

// Config is what the storage needs from the server.
type Config struct {
	Typer    runtime.ObjectTyper
	Options  generic.RESTOptionsGetter
	Reader   *stored.Reader
	Scale    *scale.Config
	Targets  *targets.Client
	Kinds    *kinds.Resolver
	Access   *access.Checker
	Profiles scalebridgeclient.ScaleProfileInterface
	Groups   listers.ScaleGroupLister
}

// Storage is the store of ScaleTargets.
type Storage struct {
	// Resources are the store and its subresources, by path.
	Resources map[string]rest.Storage
	Status    targetstatus.Writer
	Backlog   *targetstatus.Backlog
}

// NewStorage opens the store.
func NewStorage(config Config) (*Storage, error) {
	strategy := strategy{stored.Strategy{ObjectTyper: config.Typer}}
	store, err := stored.NewStore(config.Options, resource, &scalebridge.ScaleTarget{}, &scalebridge.ScaleTargetList{}, strategy, table)
	if err != nil {
		return nil, err
	}
	store.BeginCreate, store.BeginUpdate = admission{config}.beginCreate, admission{config}.beginUpdate
	backend, closeStore := newBackend(config, store), store.DestroyFunc
	// The server calls this after its last answer.
	store.DestroyFunc = func() {
		backend.backlog.Close()
		closeStore()
	}
	return &Storage{Status: backend.status, Backlog: backend.backlog, Resources: map[string]rest.Storage{
		resource.Resource:             store,
		resource.Resource + "/status": stored.NewStatus(store, statusStrategy{strategy}),
		resource.Resource + "/scale":  scale.NewREST(config.Scale, backend, countPaths),
	}}, nil
}

// served returns a ScaleTarget in the served version. The two share their maps and slices.
func served(target *scalebridge.ScaleTarget) *scalebridgev1.ScaleTarget {
	converted := &scalebridgev1.ScaleTarget{}
	utilruntime.Must(scalebridgev1.Convert_scalebridge_ScaleTarget_To_v1_ScaleTarget(target, converted, nil))
	return converted
}
