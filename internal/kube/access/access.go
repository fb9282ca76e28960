// Package access keeps the server's rights from becoming anyone else's. Whoever writes a spec must
// hold every right that the server will use on its behalf. What was checked is recorded in the
// object's status, and the server does nothing that the record does not cover.
package access

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// AnyResource takes the place of the resource of a kind that is not installed, whose name nobody knows yet.
const AnyResource = "*"

var (
	scaleVerbs  = []string{"get", "update"}
	objectVerbs = []string{"get", "patch"}
)

// ToScale is what it takes to read and write an object's own scale subresource.
func ToScale(resource schema.GroupResource, name string) scalebridge.AccessGrant {
	return scalebridge.AccessGrant{Group: resource.Group, Resource: resource.Resource, Subresource: "scale", Name: name, Verbs: scaleVerbs}
}

// ToTarget is what a ScaleTarget takes. A path or an expression can reach any part of the object,
// so it takes the rights to the object itself.
func ToTarget(resource schema.GroupResource, name string, readsObject bool) scalebridge.AccessGrant {
	if readsObject {
		return scalebridge.AccessGrant{Group: resource.Group, Resource: resource.Resource, Name: name, Verbs: objectVerbs}
	}
	return ToScale(resource, name)
}

// Grant is a recorded grant, in the internal or the served version.
type Grant interface {
	scalebridge.AccessGrant | scalebridgev1.AccessGrant
}

// Covers reports whether one of the recorded grants includes need.
func Covers[G Grant](grants []G, need scalebridge.AccessGrant) bool {
	return slices.ContainsFunc(grants, func(recorded G) bool {
		grant := scalebridge.AccessGrant(recorded)
		coversResource := grant.Resource == need.Resource || grant.Resource == AnyResource
		lacksVerb := slices.ContainsFunc(need.Verbs, func(verb string) bool { return !slices.Contains(grant.Verbs, verb) })
		return grant.Group == need.Group && coversResource && grant.Subresource == need.Subresource && grant.Name == need.Name && !lacksVerb
	})
}

// Describe reads like `get and update deployments.apps/scale "web"`.
func Describe(need scalebridge.AccessGrant) string {
	resource := schema.GroupResource{Group: need.Group, Resource: need.Resource}.String()
	if need.Subresource != "" {
		resource += "/" + need.Subresource
	}
	return fmt.Sprintf("%s %s %q", strings.Join(need.Verbs, " and "), resource, need.Name)
}

// Uncovered explains a need that the record does not cover, and the remedy.
func Uncovered(need scalebridge.AccessGrant) error {
	return fmt.Errorf("this now takes the right to %s, which its author was not checked for; someone who has that right must update it, and any change of an annotation will do", Describe(need))
}
