package survey

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/cli/internal/diagnose"
	"scalebridge.dev/scalebridge/pkg/scaling/bounds"
	"scalebridge.dev/scalebridge/pkg/scaling/mapping"
)

// readBridged adds what Scalebridge knows of a target, if it is one of its kinds.
func (s *survey) readBridged(ctx context.Context, facts *diagnose.Facts) {
	switch facts.Target.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Group: appsv1.GroupName, Kind: "DeploymentConfig"}:
		if config, ok := convert[appsv1.DeploymentConfig](facts.Target); ok {
			facts.Bridged = &diagnose.Bridged{
				Mode: config.Spec.RolloutGuard, Window: config.Status.Rollout, History: config.Status.History,
				Limits: bounds.FromSpec(config.Spec.MinReplicas, config.Spec.MaxReplicas),
			}
		}
	case schema.GroupKind{Group: scalebridgev1.GroupName, Kind: "ScaleGroup"}:
		if group, ok := convert[scalebridgev1.ScaleGroup](facts.Target); ok {
			facts.Bridged = &diagnose.Bridged{
				Mode: group.Spec.RolloutGuard, Window: group.Status.Rollout, History: group.Status.History,
				Limits: bounds.FromSpec(group.Spec.MinReplicas, group.Spec.MaxReplicas), Group: group,
			}
			if group.Spec.Policy == scalebridgev1.GroupPolicyObserve {
				facts.Bridged.ReadOnly = "its policy is Observe"
			}
		}
	case schema.GroupKind{Group: scalebridgev1.GroupName, Kind: "ScaleTarget"}:
		if target, ok := convert[scalebridgev1.ScaleTarget](facts.Target); ok {
			s.readScaleTarget(ctx, facts, target)
		}
	}
	if facts.Bridged != nil {
		facts.Bridged.Conditions = conditionsOf(facts.Target)
	}
}

func (s *survey) readScaleTarget(ctx context.Context, facts *diagnose.Facts, target *scalebridgev1.ScaleTarget) {
	spec := target.Spec
	bridged := &diagnose.Bridged{
		Mode: spec.RolloutGuard, Window: target.Status.Rollout, History: target.Status.History,
		Limits: bounds.FromSpec(spec.MinReplicas, spec.MaxReplicas), RevisionLabels: target.Status.RevisionLabels,
		Reverts: spec.ExternalChanges == scalebridgev1.ExternalChangesRevert, Component: spec.Component,
	}
	bridged.Limits.DenyScaleDown = spec.ScaleDown == scalebridgev1.ScaleDownDeny
	facts.Bridged = bridged

	var base scalebridgev1.Mapping
	for _, profile := range s.cluster.Profiles {
		if profile.Name == spec.Profile {
			base = profile.Spec.Mapping
		}
	}
	effective := mapping.Override(base, spec.Mapping)
	if effective.ReplicasExpression != "" {
		bridged.ReadOnly = "its count is computed by replicasExpression"
	}
	kind := s.served(schema.FromAPIVersionAndKind(spec.TargetRef.APIVersion, "").Group, spec.TargetRef.Kind)
	if kind == nil {
		return
	}
	// If the workload is missing, the ScaleTarget's Scale says so.
	workload, err := s.object(ctx, kind, target.Namespace, spec.TargetRef.Name)
	if err != nil {
		return
	}
	facts.Workload = workload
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
