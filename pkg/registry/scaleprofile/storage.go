// Package scaleprofile stores ScaleProfiles.
package scaleprofile

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

const resource = "scaleprofiles"

var table = stored.Table[*scalebridge.ScaleProfile]{
	{Name: "Group", Description: "The API group of the kind.", Cell: func(p *scalebridge.ScaleProfile) any { return p.Spec.Group }},
	{Name: "Kind", Description: "The kind that the profile describes.", Cell: func(p *scalebridge.ScaleProfile) any { return p.Spec.Kind }},
	{Name: "Count", Description: "Where the count is.", Cell: func(p *scalebridge.ScaleProfile) any {
		if p.Spec.Mapping.ReplicasExpression != "" {
			return "<read-only>"
		}
		if p.Spec.Mapping.ReplicasPath == "" && len(p.Spec.Variants) > 0 {
			return "<by component>"
		}
		return cmp.Or(p.Spec.Mapping.ReplicasPath, "<own scale>")
	}},
	{Name: "Description", Description: "The annotation kubernetes.io/description.", Wide: true, Cell: func(p *scalebridge.ScaleProfile) any {
		return p.Annotations["kubernetes.io/description"]
	}},
}

// NewStorage opens the store, and returns it by path.
func NewStorage(typer runtime.ObjectTyper, options generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	strategy := strategy{stored.Strategy{ObjectTyper: typer}}
	store, err := stored.NewStore(options, scalebridge.Resource(resource), &scalebridge.ScaleProfile{}, &scalebridge.ScaleProfileList{}, strategy, table)
	if err != nil {
		return nil, err
	}
	return map[string]rest.Storage{resource: store}, nil
}
