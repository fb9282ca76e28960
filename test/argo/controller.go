package argo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"scalebridge.dev/scalebridge/internal/kube/loop"
)

const hashLabel = "rollouts-pod-template-hash"

// Controller runs the Rollouts of one namespace.
type Controller struct {
	rollouts    dynamic.ResourceInterface
	replicaSets appsclient.ReplicaSetInterface

	knownRollouts    cache.GenericNamespaceLister
	knownReplicaSets appslisters.ReplicaSetNamespaceLister
}

// Start runs a Controller until ctx ends. The kind must be installed.
func Start(ctx context.Context, config *rest.Config, namespace string) (*Controller, error) {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	foreign, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	rolloutInformer := dynamicinformer.NewFilteredDynamicInformer(foreign, rollouts, namespace, 0, cache.Indexers{}, nil)
	setInformer := informers.NewSharedInformerFactoryWithOptions(kube, 0, informers.WithNamespace(namespace)).Apps().V1().ReplicaSets()
	c := &Controller{
		rollouts:         foreign.Resource(rollouts).Namespace(namespace),
		replicaSets:      kube.AppsV1().ReplicaSets(namespace),
		knownRollouts:    rolloutInformer.Lister().ByNamespace(namespace),
		knownReplicaSets: setInformer.Lister().ReplicaSets(namespace),
	}

	work := loop.New("argo", 1, c.sync)
	queueOwner := func(obj any) {
		if owner := metav1.GetControllerOf(obj.(*appsv1.ReplicaSet)); owner != nil && owner.Kind == Kind {
			work.Add(cache.NewObjectName(namespace, owner.Name))
		}
	}
	for informer, handler := range map[cache.SharedIndexInformer]cache.ResourceEventHandler{
		rolloutInformer.Informer(): work.Handler(),
		setInformer.Informer():     cache.ResourceEventHandlerFuncs{AddFunc: queueOwner, UpdateFunc: func(_, obj any) { queueOwner(obj) }},
	} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return nil, err
		}
		go informer.RunWithContext(ctx)
	}
	go work.Run(ctx)
	return c, nil
}

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) error {
	cached, err := c.knownRollouts.Get(name.Name)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	object := cached.(*unstructured.Unstructured).DeepCopy()
	var r rollout
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &r); err != nil {
		return err
	}
	next, err := c.resize(ctx, &r)
	if err != nil || next == r.Status {
		return err
	}
	if object.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&next); err != nil {
		return err
	}
	_, err = c.rollouts.UpdateStatus(ctx, object, metav1.UpdateOptions{})
	return err
}

// resize sizes the Rollout's ReplicaSets, and returns its status.
func (c *Controller) resize(ctx context.Context, r *rollout) (status, error) {
	template, err := json.Marshal(r.Spec.Template)
	if err != nil {
		return status{}, err
	}
	selector := labels.SelectorFromSet(r.Spec.Selector.MatchLabels)
	next := status{Selector: selector.String(), CurrentPodHash: fmt.Sprintf("%08x", crc32.ChecksumIEEE(template)), PromoteFull: r.Status.PromoteFull}
	next.StableRS = cmp.Or(r.Status.StableRS, next.CurrentPodHash)

	weight := int32(100)
	if steps := r.Spec.Strategy.Canary.Steps; len(steps) > 0 && !next.PromoteFull {
		weight = steps[0].SetWeight
	}
	sizes := map[string]int32{next.CurrentPodHash: (r.Spec.Replicas*weight + 99) / 100}
	sizes[next.StableRS] = r.Spec.Replicas

	sets, err := c.knownReplicaSets.List(selector)
	if err != nil {
		return status{}, err
	}
	var hasCurrent bool
	for _, set := range sets {
		hash := set.Labels[hashLabel]
		next.HPAReplicas += set.Status.Replicas
		if hash == next.CurrentPodHash {
			hasCurrent = true
			if next.PromoteFull && set.Status.ReadyReplicas >= r.Spec.Replicas {
				next.StableRS, next.PromoteFull = hash, false
			}
		}
		if *set.Spec.Replicas != sizes[hash] {
			set = set.DeepCopy()
			*set.Spec.Replicas = sizes[hash]
			if _, err := c.replicaSets.Update(ctx, set, metav1.UpdateOptions{}); err != nil {
				return status{}, err
			}
		}
	}
	if !hasCurrent {
		_, err := c.replicaSets.Create(ctx, replicaSetOf(r, next.CurrentPodHash, sizes[next.CurrentPodHash]), metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return status{}, err
		}
	}
	return next, nil
}

func replicaSetOf(r *rollout, hash string, replicas int32) *appsv1.ReplicaSet {
	template := r.Spec.Template.DeepCopy()
	template.Labels[hashLabel] = hash
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Name:            r.Name + "-" + hash,
			Labels:          template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(r, r.GroupVersionKind())},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: maps.Clone(template.Labels)},
			Template: *template,
		},
	}
}
