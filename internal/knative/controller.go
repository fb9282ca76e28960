// Package knative retires Knative Revisions that are superseded and failing, and restores them when
// they are wanted again. Knative leaves such a Revision its pods until its progress deadline, or with
// the HPA class for as long as it exists.
//
// The pods and namespaces that the server caches anyway say where to look. Knative is asked nothing
// until a labelled namespace has a Revision with no ready pod, so its CRDs may come at any time.
package knative

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	autoscalinglisters "k8s.io/client-go/listers/autoscaling/v2"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	eventrecord "k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const workers = 4

// Controller needs its exported fields, and then a call of Start.
type Controller struct {
	Host     kubernetes.Interface
	Dynamic  dynamic.Interface
	Pods     *pods.Cache
	HPAs     autoscalinglisters.HorizontalPodAutoscalerLister
	Recorder eventrecord.EventRecorder
	// Namespace is the server's own.
	Namespace string

	namespaces corelisters.NamespaceLister
	records    records
	loop       *loop.Loop

	mu sync.Mutex
	// recorded has the records' ConfigMaps. It is nil while another replica holds the Lease.
	recorded cache.Store
	// watches are by namespace.
	watches map[string]watch
}

// A watch follows the Revisions of one labelled namespace.
type watch struct {
	revisions cache.Store
	stop      context.CancelFunc
}

// Start listens to an informer that has not started yet.
func (c *Controller) Start(namespaces coreinformers.NamespaceInformer) error {
	c.namespaces, c.records, c.watches = namespaces.Lister(), records{c.Host.CoreV1().ConfigMaps(c.Namespace)}, map[string]watch{}
	c.loop = loop.New("knative", workers, c.sync)
	c.Pods.OnChange(c.queuePod)
	_, err := namespaces.Informer().AddEventHandler(onChange(func(old, namespace *corev1.Namespace) {
		if isLabelled(old) == isLabelled(namespace) {
			return
		}
		if isLabelled(old) {
			c.unwatch(old.Name)
		}
		c.queueNamespace(cmp.Or(namespace, old).Name)
	}))
	return err
}

// Run works for one term of the Lease.
func (c *Controller) Run(ctx context.Context) {
	informer := coreinformers.NewFilteredConfigMapInformer(c.Host, c.Namespace, 0, nil, func(options *metav1.ListOptions) { options.LabelSelector = recordLabel })
	_, err := informer.AddEventHandler(onChange(func(old, configMap *corev1.ConfigMap) { c.loop.Add(revisionOf(cmp.Or(configMap, old))) }))
	utilruntime.Must(err) // It has not stopped.
	go informer.RunWithContext(ctx)

	c.setTerm(informer.GetStore())
	defer c.setTerm(nil)
	namespaces, _ := c.namespaces.List(labels.SelectorFromSet(labels.Set{scalebridgev1.KnativeLabel: scalebridgev1.LabelRetire})) // A cache cannot fail.
	for _, namespace := range namespaces {
		c.queueNamespace(namespace.Name)
	}
	c.loop.Run(ctx)
}

// setTerm forgets the watches, which end with their term's context.
func (c *Controller) setTerm(recorded cache.Store) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recorded = recorded
	clear(c.watches)
}

// caches returns nil for one that is not running.
func (c *Controller) caches(namespace string) (recorded, revisions cache.Store) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.recorded, c.watches[namespace].revisions
}

func isLabelled(namespace *corev1.Namespace) bool {
	return namespace != nil && namespace.Labels[scalebridgev1.KnativeLabel] == scalebridgev1.LabelRetire
}

func (c *Controller) labelled(name string) bool {
	namespace, _ := c.namespaces.Get(name) // It is nil if there is none.
	return isLabelled(namespace)
}

func (c *Controller) queuePod(pod *corev1.Pod) {
	if name := pod.Labels[revisionLabel]; name != "" && c.labelled(pod.Namespace) {
		if recorded, _ := c.caches(pod.Namespace); recorded != nil {
			c.loop.Add(cache.NewObjectName(pod.Namespace, name))
		}
	}
}

// queueNamespace queues the Revisions that have a pod or a record.
func (c *Controller) queueNamespace(namespace string) {
	recorded, _ := c.caches(namespace)
	if recorded == nil {
		return
	}
	all, _ := c.Pods.Select(pods.NoWait(context.Background()), namespace, labels.Everything()) // Pods that are listed later are queued then.
	for _, pod := range all {
		c.queuePod(pod)
	}
	for _, configMap := range recorded.List() {
		if name := revisionOf(configMap.(*corev1.ConfigMap)); name.Namespace == namespace {
			c.loop.Add(name)
		}
	}
}

// worthReading keeps healthy Revisions, and those that are starting to serve, from costing a request.
func (c *Controller) worthReading(ctx context.Context, name cache.ObjectName) bool {
	recorded, revisions := c.caches(name.Namespace)
	if _, exists, _ := recorded.GetByKey(c.Namespace + "/" + recordName(name)); exists {
		return true
	}
	if revisions != nil {
		if r, exists, _ := revisions.GetByKey(name.String()); exists && !r.(*revision).reserve {
			return false
		}
	}
	own, _ := c.Pods.Select(ctx, name.Namespace, labels.SelectorFromValidatedSet(labels.Set{revisionLabel: name.Name}))
	own = slices.DeleteFunc(own, func(pod *corev1.Pod) bool { return !pods.Live(pod) })
	return c.labelled(name.Namespace) && len(own) > 0 && !slices.ContainsFunc(own, pods.Ready)
}

// watch returns the Revisions of a labelled namespace, and follows them from the first call on. Those
// that it does not have yet queue the ones that they supersede as they come.
func (c *Controller) watch(ctx context.Context, namespace string) []any {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w, exists := c.watches[namespace]; exists {
		return w.revisions.List()
	}
	// Under the lock, a label that goes now is followed by unwatch.
	if !c.labelled(namespace) {
		return nil
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(c.Dynamic, revisions, namespace, 0, nil, nil).Informer()
	utilruntime.Must(informer.SetTransform(func(obj any) (any, error) { // It has not started.
		if u, ok := obj.(*unstructured.Unstructured); ok {
			return newRevision(u), nil
		}
		return obj, nil
	}))
	_, err := informer.AddEventHandler(onChange(func(old, r *revision) {
		switch {
		case r == nil:
			c.loop.Add(cache.MetaObjectToName(old))
		case old == nil || old.UID != r.UID || old.revisionState != r.revisionState:
			for _, obj := range informer.GetStore().List() {
				if other := obj.(*revision); other.Name == r.Name || other.reserve && r.supersedes(other) {
					c.loop.Add(cache.MetaObjectToName(other))
				}
			}
		}
	}))
	utilruntime.Must(err)
	ctx, stop := context.WithCancel(ctx)
	c.watches[namespace] = watch{informer.GetStore(), stop}
	go informer.RunWithContext(ctx)
	return nil
}

func (c *Controller) unwatch(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w, exists := c.watches[namespace]; exists {
		w.stop()
		delete(c.watches, namespace)
	}
}

// onChange calls changed with an object as it was and as it is, either of which may be nil.
func onChange[T any](changed func(old, obj *T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(nil, obj.(*T)) },
		UpdateFunc: func(old, obj any) { changed(old.(*T), obj.(*T)) },
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if old, ok := obj.(*T); ok {
				changed(old, nil)
			}
		},
	}
}
