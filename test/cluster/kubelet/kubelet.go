// Package kubelet stands in for the nodes of a cluster: it writes the status
// that pods would have if something ran them.
//
// Pods stay unscheduled, so they vanish as soon as they are deleted. Give one a
// finalizer to keep it terminating.
package kubelet

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const workers = 8

// A Rule chooses a pod's Behavior, or returns "" to leave the choice to the pod.
type Rule func(*corev1.Pod) Behavior

// Kubelet simulates every node of one cluster.
type Kubelet struct {
	client kubernetes.Interface
	pods   corelisters.PodLister
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]

	mu    sync.Mutex
	rules map[string]Rule
}

// New returns a Kubelet for the informer's pods.
func New(client kubernetes.Interface, pods coreinformers.PodInformer) (*Kubelet, error) {
	k := &Kubelet{
		client: client,
		pods:   pods.Lister(),
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[cache.ObjectName]()),
		rules:  map[string]Rule{},
	}
	enqueue := func(obj any) {
		if name, err := cache.ObjectToName(obj); err == nil {
			k.queue.Add(name)
		}
	}
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, obj any) { enqueue(obj) },
	})
	return k, err
}

// SetRule applies a rule to the present and future pods of a namespace, in
// place of the previous one. Use it to release Held pods or to break Ready ones.
func (k *Kubelet) SetRule(namespace string, rule Rule) {
	k.mu.Lock()
	k.rules[namespace] = rule
	k.mu.Unlock()
	pods, _ := k.pods.Pods(namespace).List(labels.Everything()) // A lister cannot fail to list.
	for _, pod := range pods {
		k.queue.Add(cache.MetaObjectToName(pod))
	}
}

// Run reports the status of pods until the context ends.
func (k *Kubelet) Run(ctx context.Context) {
	context.AfterFunc(ctx, k.queue.ShutDown)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for k.next(ctx) {
			}
		})
	}
	wg.Wait()
}

func (k *Kubelet) next(ctx context.Context) bool {
	name, shutdown := k.queue.Get()
	if shutdown {
		return false
	}
	defer k.queue.Done(name)
	if pod, err := k.pods.Pods(name.Namespace).Get(name.Name); err == nil && k.report(ctx, pod) != nil {
		k.queue.AddRateLimited(name)
	} else {
		k.queue.Forget(name)
	}
	return true
}

func (k *Kubelet) report(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	updated := *pod
	updated.Status = status(pod, k.behavior(pod), metav1.Now())
	if equality.Semantic.DeepEqual(updated.Status, pod.Status) {
		return nil
	}
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &updated, metav1.UpdateOptions{FieldManager: "kubelet"})
	return err
}

func (k *Kubelet) behavior(pod *corev1.Pod) Behavior {
	k.mu.Lock()
	rule := k.rules[pod.Namespace]
	k.mu.Unlock()
	if rule != nil {
		if b := rule(pod); b != "" {
			return b
		}
	}
	return declaredBehavior(pod)
}
