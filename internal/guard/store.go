package guard

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/guard/rules"
	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	appsclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/apps/v1"
	scalebridgeclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
	appsinformers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/apps/v1"
	informers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/scalebridge/v1"
)

// A Store is where the guard's state outlasts a write and a restart.
type Store interface {
	// Load returns a workload with its state, or nil if the store has none. A store that is apart from
	// the workloads knows them only by their writes, and takes reviewed, if that is set, as the latest news.
	Load(ctx context.Context, target autoscalers.Target, reviewed *subject.Subject) (*subject.Subject, error)
	// Recall adds its state to a workload that came without. It makes no request.
	Recall(s *subject.Subject)
	// Save conflicts unless s is the latest that Load could return.
	Save(ctx context.Context, s *subject.Subject, state rules.State) error
	// List returns the workloads that Load knows, and Watch tells of each change to one.
	List() []autoscalers.Target
	Watch(changed func(autoscalers.Target)) error
}

var errCacheBehind = errors.New("the server's cache is not up to date")

// statusStore is the Store of a kind that has the state in its own status.
type statusStore struct {
	kind     schema.GroupVersionKind
	informer cache.SharedIndexInformer
	// update may change obj.
	update func(ctx context.Context, obj runtime.Object, state rules.State) error
}

func (st statusStore) get(name cache.ObjectName) runtime.Object {
	obj, _, _ := st.informer.GetStore().GetByKey(name.String()) // A cache cannot fail.
	found, _ := obj.(runtime.Object)
	return found
}

func (st statusStore) Load(_ context.Context, target autoscalers.Target, _ *subject.Subject) (*subject.Subject, error) {
	// Before the first list, a review would be dropped as that of a deleted object.
	if !st.informer.HasSynced() {
		return nil, apierrors.NewConflict(schema.GroupResource{}, target.Name, errCacheBehind)
	}
	return subject.Of(st.get(target.ObjectName)), nil
}

func (statusStore) Recall(*subject.Subject) {}

func (st statusStore) Save(ctx context.Context, s *subject.Subject, state rules.State) error {
	if state == rules.StateOf(s) {
		return nil
	}
	obj := st.get(s.Target().ObjectName)
	if obj == nil || obj.(metav1.Object).GetResourceVersion() != s.Version {
		return apierrors.NewConflict(schema.GroupResource{}, s.Object.Name, errCacheBehind)
	}
	return st.update(ctx, obj.DeepCopyObject(), state)
}

func (st statusStore) List() []autoscalers.Target { return targetsIn(st.informer, st.targetOf) }

func (st statusStore) Watch(changed func(autoscalers.Target)) error {
	return watchTargets(st.informer, st.targetOf, changed)
}

func (st statusStore) targetOf(obj any) autoscalers.Target {
	return autoscalers.Target{GroupKind: st.kind.GroupKind(), ObjectName: cache.MetaObjectToName(obj.(metav1.Object))}
}

func targetsIn(informer cache.SharedIndexInformer, targetOf func(any) autoscalers.Target) (all []autoscalers.Target) {
	for _, obj := range informer.GetStore().List() {
		all = append(all, targetOf(obj))
	}
	return all
}

func watchTargets(informer cache.SharedIndexInformer, targetOf func(any) autoscalers.Target, changed func(autoscalers.Target)) error {
	tell := func(obj any) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		changed(targetOf(obj))
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: tell, UpdateFunc: func(_, obj any) { tell(obj) }, DeleteFunc: tell})
	return err
}

var updateOptions = metav1.UpdateOptions{FieldManager: pipeline.GuardManager}

// DeploymentConfigs returns the Store of that kind.
func DeploymentConfigs(informer appsinformers.DeploymentConfigInformer, client appsclient.DeploymentConfigsGetter) Store {
	return &statusStore{subject.DeploymentConfig, informer.Informer(), func(ctx context.Context, obj runtime.Object, state rules.State) error {
		config := obj.(*appsv1.DeploymentConfig)
		config.Status.Rollout = state.Window
		if c := state.Condition; c != nil {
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

// ScaleTargets returns the Store of that kind.
func ScaleTargets(informer informers.ScaleTargetInformer, replaceStatus func(context.Context, *scalebridgev1.ScaleTarget) error) Store {
	return &statusStore{subject.ScaleTarget, informer.Informer(), func(ctx context.Context, obj runtime.Object, state rules.State) error {
		target := obj.(*scalebridgev1.ScaleTarget)
		copyState(state, &target.Status.Rollout, &target.Status.Conditions)
		return replaceStatus(ctx, target)
	}}
}

// ScaleGroups returns the Store of that kind.
func ScaleGroups(informer informers.ScaleGroupInformer, client scalebridgeclient.ScaleGroupsGetter) Store {
	return &statusStore{subject.ScaleGroup, informer.Informer(), func(ctx context.Context, obj runtime.Object, state rules.State) error {
		group := obj.(*scalebridgev1.ScaleGroup)
		copyState(state, &group.Status.Rollout, &group.Status.Conditions)
		_, err := client.ScaleGroups(group.Namespace).UpdateStatus(ctx, group, updateOptions)
		return err
	}}
}

func copyState(state rules.State, window **scalebridgev1.RolloutWindow, conditions *[]metav1.Condition) {
	*window = state.Window
	if state.Condition != nil {
		meta.SetStatusCondition(conditions, *state.Condition)
	}
}
