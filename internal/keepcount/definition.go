package keepcount

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/lru"

	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	"scalebridge.dev/scalebridge/internal/scale/subject"
)

const (
	definitionLifetime    = time.Minute
	definitionTimeout     = 10 * time.Second
	rememberedDefinitions = 1024
	readAheadPeriod       = 2 * time.Second
	// A request can name any kind, so the lookups for workloads that nothing scales are rationed.
	unscaledLookupsPerSecond, unscaledLookupBurst = 2, 50
)

// definition is what matters here of one version of a kind.
type definition struct {
	// scaleField is the Field behind its scale subresource, if it has one.
	scaleField Field
	// canRescale is set if the server may write that subresource in every namespace.
	canRescale bool
	defaults   *defaults
	read       time.Time
}

// scales reports whether a field is the one behind the scale subresource. d may be nil.
func (d *definition) scales(field Field) bool {
	return d != nil && d.scaleField != nil && d.scaleField.String() == field.String()
}

// defaults are the parts of a schema that lead to an integer's default.
type defaults struct {
	value      *int32
	properties map[string]*defaults
	// entries are those of a list or a map.
	entries *defaults
}

// ofWorkloads is true of every kind with a count that is not a custom resource.
var ofWorkloads = &defaults{properties: map[string]*defaults{"spec": {properties: map[string]*defaults{"replicas": {value: new(int32(1))}}}}}

// defaultsIn returns nil for a schema that has none.
func defaultsIn(openAPI any) *defaults {
	node, ok := openAPI.(map[string]any)
	if !ok {
		return nil
	}
	if value, ok := node["default"].(int64); ok {
		return &defaults{value: new(int32(value))}
	}
	for _, key := range []string{"items", "additionalProperties"} {
		if entries := defaultsIn(node[key]); entries != nil {
			return &defaults{entries: entries}
		}
	}
	found := map[string]*defaults{}
	properties, _ := node["properties"].(map[string]any)
	for name, property := range properties {
		if inner := defaultsIn(property); inner != nil {
			found[name] = inner
		}
	}
	if len(found) == 0 {
		return nil
	}
	return &defaults{properties: found}
}

// is reports whether a count is the default of the field that the steps lead to.
func (d *defaults) is(count int32, steps []string) bool {
	switch {
	case d == nil:
		return false
	case len(steps) == 0:
		return d.value != nil && *d.value == count
	case d.entries != nil:
		return d.entries.is(count, steps[1:])
	default:
		return d.properties[steps[0]].is(count, steps[1:])
	}
}

// definitions reads a kind's definition when it is needed, since a watch would hold all of them, at megabytes each.
type definitions struct {
	*Config
	known    *lru.Cache
	lookups  singleflight.Group
	unscaled flowcontrol.RateLimiter
}

func newDefinitions(config *Config) *definitions {
	return &definitions{Config: config, known: lru.New(rememberedDefinitions), unscaled: flowcontrol.NewTokenBucketRateLimiter(unscaledLookupsPerSecond, unscaledLookupBurst)}
}

// of waits only for a kind that it has never read. It returns nil if that fails or outlasts ctx.
func (d *definitions) of(ctx context.Context, resource schema.GroupVersionResource, scaled bool) *definition {
	found, _ := d.known.Get(resource)
	known, _ := found.(*definition)
	if known != nil && d.Clock.Since(known.read) < definitionLifetime {
		return known
	}
	if !scaled && !d.unscaled.TryAccept() {
		return known
	}
	lookup := d.lookups.DoChan(resource.String(), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), definitionTimeout)
		defer cancel()
		read, err := d.read(ctx, resource)
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot read the definition of a kind, so its count may not be kept", "resource", resource)
			return read, nil
		}
		d.known.Add(resource, read)
		return read, nil
	})
	if known != nil {
		return known
	}
	// Kubernetes' own kinds need no lookup but that of the right, which must not cost a count.
	if !mayBeCustom(resource) {
		known = d.builtIn()
	}
	select {
	case result := <-lookup:
		if read := result.Val.(*definition); read != nil {
			return read
		}
	case <-ctx.Done():
	}
	return known
}

// readAhead reads the definitions of the kinds that HPAs scale, so that the first write to one need not wait for the host.
func (k *Keeper) readAhead(ctx context.Context) {
	scaled := sets.New[schema.GroupVersionKind]()
	for hpa := range k.workingHPAs {
		scaled.Insert(schema.FromAPIVersionAndKind(hpa.Spec.ScaleTargetRef.APIVersion, hpa.Spec.ScaleTargetRef.Kind))
	}
	for name := range scaled {
		if subject.IsOwn(name.GroupKind()) {
			continue
		}
		if kind, err := k.Kinds.Resolve(ctx, name); err == nil {
			if _, known := k.definitions.known.Get(kind.Resource); !known {
				k.definitions.of(ctx, kind.Resource, false)
			}
		}
	}
}

func mayBeCustom(resource schema.GroupVersionResource) bool {
	return strings.Contains(resource.Group, ".")
}

func (d *definitions) builtIn() *definition {
	return &definition{scaleField: d.FieldAt(".spec.replicas"), defaults: ofWorkloads, read: d.Clock.Now()}
}

func (d *definitions) read(ctx context.Context, resource schema.GroupVersionResource) (*definition, error) {
	read := d.builtIn()
	if mayBeCustom(resource) {
		version, err := scaleclient.DefinitionOf(ctx, d.Dynamic, resource)
		if err == nil {
			openAPI, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema")
			read.scaleField, read.defaults = d.FieldAt(scaleclient.PathsIn(version).Replicas), defaultsIn(openAPI)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	review, err := d.Host.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "update", Group: resource.Group, Resource: resource.Resource, Subresource: "scale"},
		},
	}, metav1.CreateOptions{})
	read.canRescale = err == nil && review.Status.Allowed
	return read, nil
}
