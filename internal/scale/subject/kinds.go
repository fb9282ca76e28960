package subject

import (
	"cmp"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/bounds"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// The kinds that the server stores.
var (
	DeploymentConfig = appsv1.SchemeGroupVersion.WithKind("DeploymentConfig")
	ScaleTarget      = scalebridgev1.SchemeGroupVersion.WithKind("ScaleTarget")
	ScaleGroup       = scalebridgev1.SchemeGroupVersion.WithKind("ScaleGroup")
)

// IsOwn reports whether a kind is one of those.
func IsOwn(kind schema.GroupKind) bool {
	return kind == DeploymentConfig.GroupKind() || kind == ScaleTarget.GroupKind() || kind == ScaleGroup.GroupKind()
}

// Of adapts an object of one of the server's kinds, in its internal or its stored version. For any
// other it returns nil. A count that is not known yet is 0, so whoever serves a Scale checks first.
func Of(obj runtime.Object) *Subject {
	var s *Subject
	obj = internal(obj)
	switch obj := obj.(type) {
	case *apps.DeploymentConfig:
		s = ofConfig(obj)
	case *scalebridge.ScaleTarget:
		s = ofTarget(obj)
	case *scalebridge.ScaleGroup:
		s = ofGroup(obj)
	default:
		return nil
	}
	s.Version, s.Limits = s.Object.ResourceVersion, Limits(obj)
	return s
}

// OfScale adapts anything else, of which nothing but its Scale is known.
func OfScale(kind schema.GroupVersionKind, scale *autoscalingv1.Scale) *Subject {
	return &Subject{
		Kind: kind, Object: &scale.ObjectMeta, Version: scale.ResourceVersion,
		Replicas: scale.Spec.Replicas, StatusReplicas: scale.Status.Replicas, Selector: parseSelector(scale.Status.Selector),
		Rollout: Rollout{RevisionLabels: pods.DefaultRevisionLabels(), Workloads: []Workload{{kind.GroupKind(), scale.Name}}},
	}
}

// Limits returns the bounds in the spec of an object of one of the server's kinds.
func Limits(obj runtime.Object) (limits bounds.Limits) {
	switch obj := internal(obj).(type) {
	case *apps.DeploymentConfig:
		limits = bounds.FromSpec(obj.Spec.MinReplicas, obj.Spec.MaxReplicas)
	case *scalebridge.ScaleGroup:
		limits = bounds.FromSpec(obj.Spec.MinReplicas, obj.Spec.MaxReplicas)
	case *scalebridge.ScaleTarget:
		limits = bounds.FromSpec(obj.Spec.MinReplicas, obj.Spec.MaxReplicas)
		limits.DenyScaleDown = obj.Spec.ScaleDown == scalebridge.ScaleDownDeny
	}
	return limits
}

// internal converts without copying. The versions have the same fields, so that cannot fail.
func internal(obj runtime.Object) runtime.Object {
	switch in := obj.(type) {
	case *appsv1.DeploymentConfig:
		obj = &apps.DeploymentConfig{}
		utilruntime.Must(appsv1.Convert_v1_DeploymentConfig_To_apps_DeploymentConfig(in, obj.(*apps.DeploymentConfig), nil))
	case *scalebridgev1.ScaleTarget:
		obj = &scalebridge.ScaleTarget{}
		utilruntime.Must(scalebridgev1.Convert_v1_ScaleTarget_To_scalebridge_ScaleTarget(in, obj.(*scalebridge.ScaleTarget), nil))
	case *scalebridgev1.ScaleGroup:
		obj = &scalebridge.ScaleGroup{}
		utilruntime.Must(scalebridgev1.Convert_v1_ScaleGroup_To_scalebridge_ScaleGroup(in, obj.(*scalebridge.ScaleGroup), nil))
	}
	return obj
}

func ofConfig(config *apps.DeploymentConfig) *Subject {
	status := &config.Status
	s := &Subject{
		Kind: DeploymentConfig, Object: &config.ObjectMeta, CountChangedAfter: status.CountChangedAfter, History: status.History,
		Replicas: ptr.Deref(config.Spec.Replicas, 0), StatusReplicas: status.Replicas,
		Selector: labels.SelectorFromValidatedSet(labels.Set{appsv1.ConfigPodLabel: config.Name}),
		Rollout:  Rollout{Mode: config.Spec.RolloutGuard, RevisionLabels: []string{appsv1.RevisionPodLabel}, Window: status.Rollout},
	}
	s.Rollout.Workloads = []Workload{{DeploymentConfig.GroupKind(), config.Name}}
	if i := slices.IndexFunc(status.Conditions, func(c apps.DeploymentCondition) bool { return c.Type == scalebridgev1.ConditionGuarding }); i >= 0 {
		c := status.Conditions[i]
		s.Rollout.Condition = &metav1.Condition{
			Type: string(c.Type), Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		}
	}
	return s
}

// ofTarget has the counts that were last seen. The scale handler replaces them with the target's.
func ofTarget(target *scalebridge.ScaleTarget) *Subject {
	status := &target.Status
	return &Subject{
		Kind: ScaleTarget, Object: &target.ObjectMeta, History: status.History, PodsPerReplica: status.PodsPerReplica,
		Replicas: ptr.Deref(status.DesiredReplicas, 0), StatusReplicas: ptr.Deref(status.Replicas, 0), Selector: parseSelector(status.Selector),
		Rollout: Rollout{
			Mode: target.Spec.RolloutGuard, RevisionLabels: status.RevisionLabels, Workloads: []Workload{workloadOf(target.Spec.TargetRef)},
			Window: status.Rollout, Condition: meta.FindStatusCondition(status.Conditions, scalebridgev1.ConditionGuarding),
		},
	}
}

func ofGroup(group *scalebridge.ScaleGroup) *Subject {
	status := &group.Status
	s := &Subject{
		Kind: ScaleGroup, Object: &group.ObjectMeta, CountChangedAfter: status.CountChangedAfter, History: status.History,
		// A group that only observes has no total of its own.
		Replicas: ptr.Deref(cmp.Or(group.Spec.Replicas, status.DesiredReplicas), 0), StatusReplicas: ptr.Deref(status.Replicas, 0),
		Selector: parseSelector(status.Selector),
		Rollout: Rollout{
			Mode: group.Spec.RolloutGuard, RevisionLabels: pods.DefaultRevisionLabels(),
			Window: status.Rollout, Condition: meta.FindStatusCondition(status.Conditions, scalebridgev1.ConditionGuarding),
		},
	}
	for _, member := range group.Spec.Members {
		s.Rollout.Workloads = append(s.Rollout.Workloads, workloadOf(member.TargetRef))
	}
	for _, member := range status.Members {
		desired := ptr.Deref(member.DesiredReplicas, 0)
		s.Rollout.Members = append(s.Rollout.Members, Member{Selector: parseSelector(member.Selector), Replicas: max(desired-member.WaitingReplicas, 0), Waiting: member.WaitingReplicas})
		s.Rollout.Surging = s.Rollout.Surging || ptr.Deref(member.Replicas, 0) > desired
	}
	return s
}

func workloadOf(ref scalebridge.TargetReference) Workload {
	return Workload{schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), ref.Name}
}

func parseSelector(text string) labels.Selector {
	if selector, err := labels.Parse(text); err == nil && !selector.Empty() {
		return selector
	}
	return nil
}
