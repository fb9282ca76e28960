package targets

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	scalebridgeclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
	listers "scalebridge.dev/scalebridge/pkg/generated/listers/scalebridge/v1"
)

// compiledMappings is the number of different mappings that stay compiled.
const compiledMappings = 8192

// mappings compiles each mapping once, however many ScaleTargets have it.
type mappings struct {
	client   scalebridgeclient.ScaleProfileInterface
	profiles listers.ScaleProfileLister
	compiled *lru.Cache
}

// of returns the mapping in force for a spec. For the sake of initialReplicas, it may take an absent count for 0.
func (m *mappings) of(ctx context.Context, spec *scalebridgev1.ScaleTargetSpec) (_ *mapping.Mapping, assumesZero bool, _ error) {
	base, err := m.ofProfile(ctx, spec)
	if err != nil {
		return nil, false, err
	}
	effective := mapping.Override(base, spec.Mapping)
	if assumesZero = spec.InitialReplicas != nil && effective.ReplicasPath != "" && effective.DefaultReplicas == ""; assumesZero {
		effective.DefaultReplicas = "0"
	}
	key := mapping.Key(effective)
	if known, ok := m.compiled.Get(key); ok {
		return known.(*mapping.Mapping), assumesZero, nil
	}
	compiled, errs := mapping.Compile(effective, nil)
	if len(errs) > 0 {
		return nil, false, notReadyf(reasonMappingFailed, "the mapping does not compile: %v", errs.ToAggregate())
	}
	m.compiled.Add(key, compiled)
	return compiled, assumesZero, nil
}

// MappingOf returns a ScaleTarget's mapping over that of its profile, as far as the cache knows that.
func (c *Client) MappingOf(target *scalebridgev1.ScaleTarget) scalebridgev1.Mapping {
	var base scalebridgev1.Mapping
	if profile, err := c.mappings.profiles.Get(target.Spec.Profile); err == nil {
		base = mapping.OfProfile(&profile.Spec, target.Spec.Component)
	}
	return mapping.Override(base, target.Spec.Mapping)
}

func (m *mappings) ofProfile(ctx context.Context, spec *scalebridgev1.ScaleTargetSpec) (scalebridgev1.Mapping, error) {
	if spec.Profile == "" {
		return scalebridgev1.Mapping{}, nil
	}
	profile, err := m.profiles.Get(spec.Profile)
	if err != nil {
		// It may be too new for the informer.
		profile, err = m.client.Get(ctx, spec.Profile, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return scalebridgev1.Mapping{}, notReadyf(reasonProfileNotFound, "ScaleProfile %q does not exist; create it, or change spec.profile", spec.Profile)
	}
	if err != nil {
		return scalebridgev1.Mapping{}, notReadyf(reasonUnreachable, "cannot read ScaleProfile %q: %v", spec.Profile, err)
	}
	if kind := KindOf(spec.TargetRef); profile.Spec.Group != kind.Group || profile.Spec.Kind != kind.Kind {
		return scalebridgev1.Mapping{}, notReadyf(reasonProfileMismatch, "ScaleProfile %q describes the kind %s of the group %q, not %s; change spec.profile",
			spec.Profile, profile.Spec.Kind, profile.Spec.Group, kind.GroupKind())
	}
	return mapping.OfProfile(&profile.Spec, spec.Component), nil
}
