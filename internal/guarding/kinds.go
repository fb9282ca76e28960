package guarding

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/subject"
	"scalebridge.dev/scalebridge/internal/targetstatus"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	appsclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/apps/v1"
	scalebridgeclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
	appsinformers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/apps/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
)

// Kind says where the objects of one kind are, and how the guard's status is stored in them.
type Kind struct {
	kind     schema.GroupVersionKind
	informer cache.SharedIndexInformer
	// store may change obj. It conflicts unless that is the latest version.
	store func(ctx context.Context, obj runtime.Object, s status) error
	// Scales finds the resource through which the guard changes a count itself. Without it, it never does.
	Scales func(context.Context, *subject.Subject) (dynamic.NamespaceableResourceInterface, error)
}

// Through lets the guard change the counts of one of the server's own kinds over loopback.
func (k Kind) Through(loopback dynamic.Interface) Kind {
	resource, _ := meta.UnsafeGuessKindToResource(k.kind)
	k.Scales = func(context.Context, *subject.Subject) (dynamic.NamespaceableResourceInterface, error) {
		return loopback.Resource(resource), nil
	}
	return k
}

var updateOptions = metav1.UpdateOptions{FieldManager: FieldManager}

// DeploymentConfigs returns that Kind.
func DeploymentConfigs(informer appsinformers.DeploymentConfigInformer, client appsclient.DeploymentConfigsGetter) Kind {
	return Kind{kind: subject.DeploymentConfig, informer: informer.Informer(), store: func(ctx context.Context, obj runtime.Object, s status) error {
		config := obj.(*appsv1.DeploymentConfig)
		config.Status.Rollout = s.window
		if c := s.condition; c != nil {
			conditions := &config.Status.Conditions
			at := slices.IndexFunc(*conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentGuarding })
			if at < 0 {
				at, *conditions = len(*conditions), append(*conditions, appsv1.DeploymentCondition{})
			}
			if old := &(*conditions)[at]; old.Reason != c.Reason || old.Message != c.Message {
				*old = appsv1.DeploymentCondition{
					Type: appsv1.DeploymentGuarding, Status: corev1.ConditionStatus(c.Status),
					Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime, LastUpdateTime: metav1.Now(),
				}
			}
		}
		_, err := client.DeploymentConfigs(config.Namespace).UpdateStatus(ctx, config, updateOptions)
		return err
	}}
}

// ScaleTargets returns that Kind.
func ScaleTargets(informer informers.ScaleTargetInformer, writer targetstatus.Writer) Kind {
	return Kind{kind: subject.ScaleTarget, informer: informer.Informer(), store: func(ctx context.Context, obj runtime.Object, s status) error {
		target := obj.(*scalebridgev1.ScaleTarget)
		s.copyTo(&target.Status.Rollout, &target.Status.Conditions)
		return writer.Replace(ctx, target)
	}}
}

// ScaleGroups returns that Kind.
func ScaleGroups(informer informers.ScaleGroupInformer, client scalebridgeclient.ScaleGroupsGetter) Kind {
	return Kind{kind: subject.ScaleGroup, informer: informer.Informer(), store: func(ctx context.Context, obj runtime.Object, s status) error {
		group := obj.(*scalebridgev1.ScaleGroup)
		s.copyTo(&group.Status.Rollout, &group.Status.Conditions)
		_, err := client.ScaleGroups(group.Namespace).UpdateStatus(ctx, group, updateOptions)
		return err
	}}
}

func (s status) copyTo(window **scalebridgev1.RolloutWindow, conditions *[]metav1.Condition) {
	*window = s.window
	if s.condition != nil {
		meta.SetStatusCondition(conditions, *s.condition)
	}
}
