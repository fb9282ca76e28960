package guarding

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/scaling/guard"
)

// kind is all that differs between the kinds.
type kind struct {
	schema.GroupKind
	informer cache.SharedIndexInformer
	// get reads from the informer.
	get func(cache.ObjectName) (workload, error)
}

// workload is one version of an object of any kind.
type workload struct {
	uid      types.UID
	mode     scalebridgev1.RolloutGuardMode
	replicas int32
	// selector is nil until the object has one.
	selector labels.Selector
	// rolling tells from the selected pods whether a rollout is in progress.
	rolling func([]*corev1.Pod) bool
	status  status
	// store fails with a conflict if this version is not the latest.
	store func(context.Context, status) error
}

var updateOptions = metav1.UpdateOptions{FieldManager: "scalebridge-guard"}

func deploymentConfigs(c Config) kind {
	informer := c.Informers.Apps().V1().DeploymentConfigs()
	get := func(name cache.ObjectName) (workload, error) {
		config, err := informer.Lister().DeploymentConfigs(name.Namespace).Get(name.Name)
		if err != nil {
			return workload{}, err
		}
		w := workload{
			uid: config.UID, mode: config.Spec.RolloutGuard, replicas: ptr.Deref(config.Spec.Replicas, 0),
			selector: labels.SelectorFromValidatedSet(labels.Set{appsv1.ConfigPodLabel: config.Name}),
			rolling:  func(pods []*corev1.Pod) bool { return guard.InRollout(pods, []string{appsv1.RevisionPodLabel}) },
			status:   status{window: config.Status.Rollout},
		}
		at := slices.IndexFunc(config.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentGuarding })
		if at >= 0 {
			w.status.condition = fromDeploymentCondition(config.Status.Conditions[at])
		}
		w.store = func(ctx context.Context, s status) error {
			next := config.DeepCopy()
			next.Status.Rollout = s.window
			switch {
			case s.condition == w.status.condition:
			case at >= 0:
				next.Status.Conditions[at] = toDeploymentCondition(s.condition)
			default:
				next.Status.Conditions = append(next.Status.Conditions, toDeploymentCondition(s.condition))
			}
			_, err := c.Client.AppsV1().DeploymentConfigs(name.Namespace).UpdateStatus(ctx, next, updateOptions)
			return err
		}
		return w, nil
	}
	return kind{appsv1.SchemeGroupVersion.WithKind("DeploymentConfig").GroupKind(), informer.Informer(), get}
}

func fromDeploymentCondition(c appsv1.DeploymentCondition) *metav1.Condition {
	return &metav1.Condition{
		Type: string(c.Type), Status: metav1.ConditionStatus(c.Status),
		Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
	}
}

func toDeploymentCondition(c *metav1.Condition) appsv1.DeploymentCondition {
	return appsv1.DeploymentCondition{
		Type: appsv1.DeploymentGuarding, Status: corev1.ConditionStatus(c.Status),
		Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime, LastUpdateTime: metav1.Now(),
	}
}

func scaleTargets(c Config) kind {
	informer := c.Informers.Scalebridge().V1().ScaleTargets()
	get := func(name cache.ObjectName) (workload, error) {
		target, err := informer.Lister().ScaleTargets(name.Namespace).Get(name.Name)
		if err != nil {
			return workload{}, err
		}
		return workload{
			uid: target.UID, mode: target.Spec.RolloutGuard, replicas: ptr.Deref(target.Status.DesiredReplicas, 0),
			selector: parseSelector(target.Status.Selector),
			rolling:  func(pods []*corev1.Pod) bool { return guard.InRollout(pods, target.Status.RevisionLabels) },
			status:   statusOf(target.Status.Rollout, target.Status.Conditions),
			store: func(ctx context.Context, s status) error {
				next := target.DeepCopy()
				s.copyTo(&next.Status.Rollout, &next.Status.Conditions)
				_, err := c.Client.ScalebridgeV1().ScaleTargets(name.Namespace).UpdateStatus(ctx, next, updateOptions)
				return err
			},
		}, nil
	}
	return kind{scalebridgev1.SchemeGroupVersion.WithKind("ScaleTarget").GroupKind(), informer.Informer(), get}
}

func scaleGroups(c Config) kind {
	informer := c.Informers.Scalebridge().V1().ScaleGroups()
	get := func(name cache.ObjectName) (workload, error) {
		group, err := informer.Lister().ScaleGroups(name.Namespace).Get(name.Name)
		if err != nil {
			return workload{}, err
		}
		return workload{
			uid: group.UID, mode: group.Spec.RolloutGuard, replicas: ptr.Deref(group.Spec.Replicas, 0),
			selector: parseSelector(group.Status.Selector),
			rolling: func(pods []*corev1.Pod) bool {
				return slices.ContainsFunc(group.Status.Members, isSurging) ||
					group.Spec.Replicas != nil && guard.HasExtraPods(pods, *group.Spec.Replicas)
			},
			status: statusOf(group.Status.Rollout, group.Status.Conditions),
			store: func(ctx context.Context, s status) error {
				next := group.DeepCopy()
				s.copyTo(&next.Status.Rollout, &next.Status.Conditions)
				_, err := c.Client.ScalebridgeV1().ScaleGroups(name.Namespace).UpdateStatus(ctx, next, updateOptions)
				return err
			},
		}, nil
	}
	return kind{scalebridgev1.SchemeGroupVersion.WithKind("ScaleGroup").GroupKind(), informer.Informer(), get}
}

func isSurging(m scalebridgev1.GroupMemberStatus) bool {
	return m.Replicas != nil && m.DesiredReplicas != nil && *m.Replicas > *m.DesiredReplicas
}

func parseSelector(text string) labels.Selector {
	if selector, err := labels.Parse(text); err == nil && !selector.Empty() {
		return selector
	}
	return nil
}

func statusOf(window *scalebridgev1.RolloutWindow, conditions []metav1.Condition) status {
	return status{window: window, condition: meta.FindStatusCondition(conditions, scalebridgev1.ConditionGuarding)}
}

func (s status) copyTo(window **scalebridgev1.RolloutWindow, conditions *[]metav1.Condition) {
	*window = s.window
	if s.condition != nil {
		meta.SetStatusCondition(conditions, *s.condition)
	}
}
