package gather

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/scheme"
)

// readBridged adds what Scalebridge knows of a target, if it is one of its kinds.
func (g *Gatherer) readBridged(ctx context.Context, facts *diagnose.Facts) {
	obj, err := scheme.Scheme.New(facts.Target.GroupVersionKind())
	if err != nil || !subject.IsOwn(facts.Target.GroupVersionKind().GroupKind()) || runtime.DefaultUnstructuredConverter.FromUnstructured(facts.Target.Object, obj) != nil {
		return
	}
	facts.Bridged = &diagnose.Bridged{Subject: *subject.Of(obj), Conditions: diagnose.ConditionsOf(facts.Target)}
	switch obj := obj.(type) {
	case *scalebridgev1.ScaleGroup:
		if facts.Bridged.Group = obj; obj.Spec.Policy == scalebridgev1.GroupPolicyObserve {
			facts.Bridged.ReadOnly = "its policy is Observe"
		}
	case *scalebridgev1.ScaleTarget:
		g.readScaleTarget(ctx, facts, obj)
	}
}

func (g *Gatherer) readScaleTarget(ctx context.Context, facts *diagnose.Facts, target *scalebridgev1.ScaleTarget) {
	spec, bridged := target.Spec, facts.Bridged
	bridged.Reverts, bridged.Component = spec.ExternalChanges == scalebridgev1.ExternalChangesRevert, spec.Component

	effective := g.mappingOf(&spec)
	if effective.ReplicasExpression != "" {
		bridged.ReadOnly = "its count is computed by replicasExpression"
	}
	// If the workload is missing, the ScaleTarget's Scale says so.
	workload := g.referent(ctx, target.Namespace, target.Spec.TargetRef)
	if workload == nil {
		return
	}
	facts.Workload = workload
	if spec.ScaleDown == "" {
		bridged.Limits.DenyScaleDown = g.deniesByDefault(ctx, target)
	}
	if effective.MinReplicas == "" && effective.MaxReplicas == "" {
		return
	}
	// Only the bounds are wanted, so the count and the selector are given.
	ownBounds, errs := mapping.Compile(scalebridgev1.Mapping{MinReplicas: effective.MinReplicas, MaxReplicas: effective.MaxReplicas}, nil)
	if len(errs) > 0 {
		return
	}
	if reading, err := ownBounds.Read(workload, newScale(nil, nil, target.Status.Selector), spec.Component); err == nil {
		bridged.Limits = reading.Limits(bridged.Limits)
	}
}

// mappingOf returns the mapping in force for a ScaleTarget.
func (g *Gatherer) mappingOf(spec *scalebridgev1.ScaleTargetSpec) scalebridgev1.Mapping {
	var base scalebridgev1.Mapping
	for _, profile := range g.cluster.Profiles {
		if profile.Name == spec.Profile {
			base = mapping.OfProfile(&profile.Spec, spec.Component)
		}
	}
	return mapping.Override(base, spec.Mapping)
}

// referent returns the object that a reference names, or nil if it cannot be read.
func (g *Gatherer) referent(ctx context.Context, namespace string, ref scalebridgev1.TargetReference) *unstructured.Unstructured {
	if kind := g.served(schema.FromAPIVersionAndKind(ref.APIVersion, "").Group, ref.Kind); kind != nil {
		if object, err := g.object(ctx, kind, namespace, ref.Name); err == nil {
			return object
		}
	}
	return nil
}
