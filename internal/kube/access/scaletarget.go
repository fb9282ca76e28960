package access

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// ToTarget is what a ScaleTarget takes. A path or an expression can reach any part of the object,
// so it takes the rights to the object itself.
func ToTarget(resource schema.GroupResource, name string, readsObject bool) scalebridge.AccessGrant {
	if readsObject {
		return scalebridge.AccessGrant{Group: resource.Group, Resource: resource.Resource, Name: name, Verbs: objectVerbs}
	}
	return ToScale(resource, name)
}

// AuthorizeTarget returns an error unless a ScaleTarget's record covers what it takes now.
func AuthorizeTarget(target *scalebridgev1.ScaleTarget, resource schema.GroupResource, readsObject bool) error {
	if need := ToTarget(resource, target.Spec.TargetRef.Name, readsObject); !Covers(target.Status.Access, need) {
		return Uncovered(need)
	}
	return nil
}
