package guard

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

	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	appsclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/apps/v1"
	scalebridgeclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
	appsinformers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/apps/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
)

// Kind says where the guard finds the subjects of one kind, and keeps what it remembers of them.
type Kind struct {
	kind     schema.GroupVersionKind
	informer cache.SharedIndexInformer
	// load returns a nil subject for a name that has none. The reviews are those about to be published.
	load func(ctx context.Context, name cache.ObjectName, reviews []Review) (*subject.Subject, saveFunc, error)
	// scale changes a count, and returns 0 if it is no longer from. Without it, the guard never does so itself.
	scale func(ctx context.Context, s *subject.Subject, from, to int32) (stored int32, err error)
}

// saveFunc conflicts unless what was loaded is the latest version.
type saveFunc func(context.Context, status) error

// ownKind is a kind that has the guard's status in its own. store may change obj.
func ownKind(kind schema.GroupVersionKind, informer cache.SharedIndexInformer, store func(ctx context.Context, obj runtime.Object, s status) error) Kind {
	return Kind{kind: kind, informer: informer, load: func(_ context.Context, name cache.ObjectName, _ []Review) (*subject.Subject, saveFunc, error) {
		obj, exists, err := informer.GetStore().GetByKey(name.String())
		if !exists {
			return nil, nil, err
		}
		s := subject.Of(obj.(runtime.Object))
		stored := statusOf(s)
		return s, func(ctx context.Context, next status) error {
			if next == stored {
				return nil
			}
			return store(ctx, obj.(runtime.Object).DeepCopyObject(), next)
		}, nil
	}}
}

// Through lets the guard change the counts of one of the server's own kinds over loopback.
func (k Kind) Through(loopback dynamic.Interface) Kind {
	resource, _ := meta.UnsafeGuessKindToResource(k.kind)
	k.scale = func(ctx context.Context, s *subject.Subject, from, to int32) (int32, error) {
		return rescale(ctx, loopback.Resource(resource), s, to, FieldManager, func(live *subject.Subject) bool { return live.Replicas == from })
	}
	return k
}

var updateOptions = metav1.UpdateOptions{FieldManager: FieldManager}

// DeploymentConfigs returns that Kind.
func DeploymentConfigs(informer appsinformers.DeploymentConfigInformer, client appsclient.DeploymentConfigsGetter) Kind {
	return ownKind(subject.DeploymentConfig, informer.Informer(), func(ctx context.Context, obj runtime.Object, s status) error {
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
	})
}

// ScaleTargets returns that Kind.
func ScaleTargets(informer informers.ScaleTargetInformer, writer targetstatus.Writer) Kind {
	return ownKind(subject.ScaleTarget, informer.Informer(), func(ctx context.Context, obj runtime.Object, s status) error {
		target := obj.(*scalebridgev1.ScaleTarget)
		s.copyTo(&target.Status.Rollout, &target.Status.Conditions)
		return writer.Replace(ctx, target)
	})
}

// ScaleGroups returns that Kind.
func ScaleGroups(informer informers.ScaleGroupInformer, client scalebridgeclient.ScaleGroupsGetter) Kind {
	return ownKind(subject.ScaleGroup, informer.Informer(), func(ctx context.Context, obj runtime.Object, s status) error {
		group := obj.(*scalebridgev1.ScaleGroup)
		s.copyTo(&group.Status.Rollout, &group.Status.Conditions)
		_, err := client.ScaleGroups(group.Namespace).UpdateStatus(ctx, group, updateOptions)
		return err
	})
}

func (s status) copyTo(window **scalebridgev1.RolloutWindow, conditions *[]metav1.Condition) {
	*window = s.window
	if s.condition != nil {
		meta.SetStatusCondition(conditions, *s.condition)
	}
}
