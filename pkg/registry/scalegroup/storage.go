// Package scalegroup stores ScaleGroups. A group's Scale is answered from the stored object alone,
// so it never waits for a member.
package scalegroup

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"scalebridge.dev/scalebridge/internal/kube/access"
	"scalebridge.dev/scalebridge/internal/scalegroup/members"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/scale"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

var resource = scalebridge.Resource("scalegroups")

// Config is what the storage needs from the server.
type Config struct {
	Typer      runtime.ObjectTyper
	Options    generic.RESTOptionsGetter
	Reader     *stored.Reader
	Scale      *scale.Config
	Access     *access.Checker
	Clusters   *members.Clusters
	Identities members.Identities
}

// NewStorage opens the store, and returns the resource and its subresources by path.
func NewStorage(config Config) (map[string]rest.Storage, error) {
	strategy := strategy{stored.Strategy{ObjectTyper: config.Typer}}
	store, err := stored.NewStore(config.Options, resource, &scalebridge.ScaleGroup{}, &scalebridge.ScaleGroupList{}, strategy, table)
	if err != nil {
		return nil, err
	}
	backend := scale.NewStoredBackend(config.Scale, config.Reader, store, storedKind)
	hooks := &hooks{Config: config, createCount: store.BeginCreate, updateCount: store.BeginUpdate}
	store.BeginCreate, store.BeginUpdate = hooks.beginCreate, hooks.beginUpdate
	return map[string]rest.Storage{
		resource.Resource:             store,
		resource.Resource + "/status": stored.NewStatus(store, statusStrategy{strategy}),
		resource.Resource + "/scale":  scale.NewREST(config.Scale, backend, countPaths),
	}, nil
}
